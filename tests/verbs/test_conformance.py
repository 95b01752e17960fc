# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The conformance suite, held to the lists in expected/."""

import pytest

from conformance import CHECKSUMS, run, run_on
from halves import PAIR

pytestmark = pytest.mark.ib_cluster()
full = pytest.mark.full

STOCK_LACKS = {
    "driver": {"memory windows", "re-registration", "dma-buf regions",
               "importing"},
    "provider": {"memory windows", "re-registration", "dma-buf regions",
                 "extended QPs", "extended CQs of this kind",
                 "thread domains", "importing"},
}
RXE_LACKS = {"an InfiniBand link", "a second P_Key table entry", CHECKSUMS,
             "thread domains", "re-registration", "dma-buf regions",
             "importing"}


@pytest.mark.parametrize("card", [
    pytest.param("arbel", marks=pytest.mark.quick), "tavor",
    pytest.param("arbel-compat", marks=full),
    pytest.param("sinai", marks=full)])
def test_our_halves(node, card):
    results = run_on(node, "ng", "ng")
    assert results.failures == {}
    assert results.lacks == {CHECKSUMS}


@pytest.mark.ib_cluster(card_options=("checksum-offload=on",))
def test_checksum_offload(node):
    results = run(node, "datagram")
    assert (results.failures, results.lacks) == ({}, set())


each_mix = pytest.mark.parametrize("driver, provider", [("stock", "ng"),
                                                        ("ng", "stock")])


def check_mix(node, driver, provider):
    half = "driver" if driver == "stock" else "provider"
    results = run_on(node, driver, provider)
    results.check_against(f"stock-{half}")
    assert results.lacks == STOCK_LACKS[half] | {CHECKSUMS}


@pytest.mark.ib_cluster(**PAIR)
@each_mix
def test_one_stock_half(nodes, driver, provider):
    for node in nodes:
        check_mix(node, driver, provider)
    for output in nodes.run("guest-pair mthca-wire --rounds 1"):
        assert output.count(": ok") == 5


@pytest.mark.ib_cluster(**PAIR)
def test_two_cabled_hosts_do_not_hear_each_others_multicasts(nodes):
    nodes.run("for _ in $(seq 10); do mthca-conformance "
              "'multicast.reaches*' 'multicast.attaching*' || exit; done")


@full
@pytest.mark.parametrize("card", ["arbel-compat", "sinai"])
@each_mix
def test_one_stock_half_on_the_other_cards(node, card, driver, provider):
    check_mix(node, driver, provider)


@full
@pytest.mark.ib_cluster(card="rxe")
def test_rxe(node):
    # Each thing that rxe never does costs one whole wait, and the longest
    # runs cost minutes.
    results = run(node, "--wait 4 -x 'ring.*counter_wrap' -x 'ring.deepest*'")
    results.check_against("rxe")
    assert results.lacks == RXE_LACKS
