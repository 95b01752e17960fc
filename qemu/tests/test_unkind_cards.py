# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Whatever stock survives on an unkind card, our two halves must."""

import pytest

from conformance import CHECKSUMS, run_on
from fabric import copy_over_ipoib, ipoib, loopback_traffic
from halves import driver_in_use

CARDS = "arbel", "tavor", "arbel-compat", "sinai"
UNKINDNESS = {"stock": "all", "ng": "all/atomic-length"}
QUICK = []


def setting(half, card, seed):
    guests = pytest.mark.guests(
        nodes=2, card=card, driver=half, provider=half,
        card_options=(f"unkind={UNKINDNESS[half]}", f"seed={seed}"))
    full = [pytest.mark.full] * ((half, card, seed) not in QUICK)
    return pytest.param(half, id=f"{half}-{card}-{seed}",
                        marks=[guests, *full])


pytestmark = pytest.mark.parametrize("half", [
    setting(half, card, seed)
    for seed in range(1, 6) for card in CARDS for half in UNKINDNESS])


def test_conformance(nodes, half):
    results = run_on(nodes[1], half, half)
    memfree = nodes.config.card in ("arbel", "sinai")
    assert bool(nodes[1].get("dropped-doorbells")) == memfree
    if half == "ng":
        assert (results.failures, results.lacks) == ({}, {CHECKSUMS})
        return
    defects = {case for part in ("driver", "provider", "pair")
               for case in results.listed(f"stock-{part}")[1]}
    assert {case: cause for case, cause in results.failures.items()
            if case not in defects} == {}


def test_ipoib(nodes, half):
    for mode in "datagram", "connected":
        ipoib(nodes, mode)
        copy_over_ipoib(nodes)


@pytest.mark.spoils
def test_load_cycles(nodes, half):
    for _ in range(3):
        nodes[1].run("modprobe -r ib_mthca && rdma-up")
        assert driver_in_use(nodes[1]) == half
        loopback_traffic(nodes[1])
    assert nodes[1].get("resets") == 4
