# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Whatever stock survives on an unkind card, our driver and provider must."""

import pytest

import conformance
from conformance import CHECKSUMS
from fabric import copy_over_ipoib, ipoib, loopback_traffic
from halves import driver_in_use
from raw import SHORT_QUEUES

# Node 0 has a mem-free card, and node 1 a card in Tavor mode.
PAIRS = ("arbel", "tavor"), ("sinai", "arbel-compat")
UNKINDNESS = {"stock": "all", "ng": "all/atomic-length"}


def setting(software, cards, seed):
    guests = pytest.mark.ib_cluster(
        nodes=2, card=cards[0], peer_card=cards[1], driver=software,
        provider=software, kernel_options=SHORT_QUEUES,
        card_options=(f"unkind={UNKINDNESS[software]}", f"seed={seed}"))
    # Stock only shows that the model is fair, so CI gives it one pair.
    in_ci = seed == 1 and (software == "ng" or cards == PAIRS[0])
    return pytest.param(software, id="-".join([software, *cards, f"{seed}"]),
                        marks=[guests, *[pytest.mark.full] * (not in_ci)])


each_setting = pytest.mark.parametrize("software", [
    setting(software, cards, seed)
    for seed in range(1, 6) for cards in PAIRS for software in UNKINDNESS])


@each_setting
@pytest.mark.parametrize("number", [0, 1], ids=["mem-free", "tavor-mode"])
def test_conformance(nodes, software, number):
    results = conformance.run_on(nodes[number], software, software)
    assert bool(nodes[number].get("dropped-doorbells")) == (number == 0)
    if software == "ng":
        assert (results.failures, results.lacks) == ({}, {CHECKSUMS})
        return
    defects = {case for part in ("driver", "provider", "pair")
               for case in results.listed(f"stock-{part}")[1]}
    assert {case: cause for case, cause in results.failures.items()
            if case not in defects} == {}


@each_setting
def test_ipoib(nodes, software):
    for mode in "datagram", "connected":
        ipoib(nodes, mode)
        copy_over_ipoib(nodes)
        copy_over_ipoib(nodes, sender=0)


@each_setting
@pytest.mark.spoils
def test_load_cycles(nodes, software):
    for _ in range(2):
        nodes.run("pkill -KILL opensm; while pkill -0 opensm; do :; done; "
                  "modprobe -r ib_mthca")
        nodes.bring_up()
    for node in nodes:
        assert driver_in_use(node) == software
        assert node.get("resets") == 3
        loopback_traffic(node)


def without(what, card, unkindness, cases, name, old, new=""):
    edit = f"userspace/provider/{name}", old, new
    guests = pytest.mark.ib_cluster(card=card, provider_edits=(edit,))
    return pytest.param(unkindness, cases, id=what, marks=guests)


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.parametrize("unkindness, cases", [
    without("last-slot-work-around", "arbel", "last-slot", "flush",
            "poll.c", "addr += mthca_wq_end(wq);", "addr += 0;"),
    without("send-record", "arbel", "drop-doorbells", "transfer",
            "send.h", "mthca_wq_update_record(sq);", "{}")])
def test_a_missing_precaution_is_found(node, unkindness, cases):
    node.set("unkind", unkindness)
    # A case fails by waiting in vain, which at the usual minute adds up.
    failures = conformance.run(node, f"--wait 3 {cases}").failures
    assert failures
    print(*failures.items(), sep="\n")
    node.complaints()
