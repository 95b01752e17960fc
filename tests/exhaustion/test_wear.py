# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Long use must leave nothing behind.

Each kind of object is made and destroyed 10,000 times, and each table, shrunk
by the module's parameters, is filled.
"""

import pytest

import leaks
from raw import (BOTH_MODES, BOTH_MODES_DEBUG, SMALL_TABLES, each_card, raw,
                 reload_driver)
from sources import DRIVER

pytestmark = pytest.mark.ib_cluster(**BOTH_MODES)

# Deregistering forgets a region's pages and translation.
LEAK = (f"{DRIVER}/verbs/mr.c",
        "\tmthca_mapping_free(hca, &mr->mapping);\n", "")


@pytest.mark.full
@each_card
def test_ten_thousand_of_each_object_in_turn(node, index):
    leaks.watch_iommu(node)
    reload_driver(node)
    with leaks.nothing_leaked(node, index):
        node.run(raw("cycle 10000", index), timeout=3600)


@pytest.mark.parametrize("index", [
    0, pytest.param(1, marks=pytest.mark.full)], ids=["arbel", "tavor"])
def test_each_table_fills_and_empties(node, index):
    leaks.watch_iommu(node)
    reload_driver(node, SMALL_TABLES)
    with leaks.nothing_leaked(node, index):
        report = node.run(raw("exhaust", index), timeout=1800).stdout
    print(report)
    counts = dict(map(str.split, report.splitlines()))
    # Firmware and the kernel have the rest, with a 64th in reserve. Regions
    # run out of MTT segments, and windows of keys. Half of the multicast table
    # is hash buckets.
    least = {"context": 2040, "pd": 32750 - 512, "mr": 8100 - 128,
             "mw": 16300 - 255, "cq": 8060 - 126, "srq": 960 - 15,
             "qp": 3068 - 47, "group": 33}
    assert all(int(counts[kind]) >= least[kind] for kind in least)
    # Unloading warns of any number that is still taken.
    node.run("modprobe -r ib_mthca")


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(
    **BOTH_MODES_DEBUG | dict(cpus=1, driver_edits=(LEAK,)))
def test_a_planted_leak_is_found(node, monkeypatch):
    monkeypatch.setattr(leaks, "SETTLE_SECONDS", 0)
    reload_driver(node, SMALL_TABLES)
    with pytest.raises(AssertionError, match=r"leaked: .*\d+ pinned-pages, "
                       r"\d+ dma-mappings"), leaks.nothing_leaked(node):
        node.run(raw("cycle 5"))
    with pytest.raises(AssertionError, match="(?s)kmemleak:.*ib_umem_get"):
        leaks.assert_checkers_silent(node)
    node.complaints()
