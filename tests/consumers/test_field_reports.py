# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Faults that owners of these cards once reported, each as it was met.

Others are in test_memcheck.py, test_mpi_windows.py and test_kernel_bytes.py.
"""

import re
from dataclasses import replace

import pytest

from bench.variant import Variant
from fabric import guid, lid

pytestmark = [pytest.mark.ib_cluster(nodes=2),
              pytest.mark.parametrize("card", ["arbel", "tavor"])]


@pytest.mark.parametrize("debug", ["-d", "-dddd"])
def test_smpquery_resolves_a_guid(nodes, card, debug):
    for wanted in map(guid, nodes):
        answer = nodes[1].run(f"smpquery {debug} -G nodeinfo 0x{wanted}")
        assert re.search(rf"^PortGuid:\.+0x{wanted}$", answer.stdout, re.M)


@pytest.mark.parametrize("table,records", [("port", [1]),
                                           ("guid", [0, 1, 2, 3])])
def test_sa_table_matches_the_ports(nodes, card, table, records):
    """Eight GUIDInfo records span three packets."""
    assert sorted(nodes[1].run(["sa-table", table]).stdout.splitlines()) == \
        sorted(f"lid {lid(node)} record {record}"
               for node in nodes for record in records)


def osmtest(node, flow):
    job = node.run(f"osmtest -g 0x{guid(node)} -t 4000 -f {flow}", timeout=600)
    assert re.search(r'OSMTEST: TEST ".*" PASS', job.stdout), job.stdout


@pytest.mark.full
@pytest.mark.spoils
def test_osmtest(nodes, card):
    for flow in "cva":
        osmtest(nodes[1], flow)


@pytest.mark.full
def test_an_inventory_from_stock_validates_on_ours(guests, card):
    pair = Variant(card, nodes=2, cpus=1)
    stock = guests.provide(replace(pair, driver="stock", provider="stock"))[1]
    osmtest(stock, "c")
    inventory = stock.run("cat osmtest.dat").stdout
    assert inventory.count("DEFINE_PORT") == 2

    ours = guests.provide(pair)[1]
    ours.run(["sh", "-c", 'printf %s "$0" >osmtest.dat', inventory])
    osmtest(ours, "v")
    guests.stop()
