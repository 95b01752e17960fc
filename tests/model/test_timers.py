# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""RC tells loss from a slow host. The test is the peer, and owns the clock."""

import pytest

from bare_card import CQ_RING, LID, QPN, SEND, UC, BareCard

TIMEOUT_MS, ATTEMPTS = 68, 8
PROBE, ECHO = bytes.fromhex("ff000004"), bytes.fromhex("ff000005")
RETRIES_EXCEEDED = 0x15


@pytest.fixture
def card():
    with BareCard(memfree=False) as card:
        card.open()
        card.activate_port()
        card.connect(dlid=LID + 1, changes={0x28: 14 << 27})
        card.post_first_send(SEND, card.data())
        yield card
        assert card.violations() == []


def syndrome(card):
    return card.load(CQ_RING + 0x10) >> 24


def test_loss_is_retried_after_one_timeout(card):
    request = card.receive_frame()
    card.wait(TIMEOUT_MS)
    probe = card.receive_frame()
    assert probe.startswith(PROBE)
    card.send_frame(ECHO + probe[4:])
    card.sync()
    card.wait(2)
    assert card.receive_frame() == request


def test_stalled_peer_costs_no_retry(card):
    card.wait(3900)
    assert (card.get("retries"), syndrome(card)) == (0, 0)


def test_dead_peer_fails_within_five_seconds(card):
    card.wait(5000)
    assert card.get("retries") == ATTEMPTS
    assert syndrome(card) == RETRIES_EXCEEDED


def test_timeout_outlasts_a_pause_in_bus_mastering(card):
    card.write_config(4, 2)
    card.wait(2 * TIMEOUT_MS)
    card.configure()
    card.wait(5000)
    assert syndrome(card) == RETRIES_EXCEEDED


def test_full_socket_holds_packets_back_and_loses_none(card):
    card.command("TO_RST", 0, QPN, 3)
    card.receive_frame()
    card.connect(UC, LID + 1)
    card.post_first_send(SEND, card.data(256 * 2000))
    assert card.cq_producer() == 0
    psns = [int.from_bytes(card.receive_frame()[17:20]) for _ in range(2000)]
    assert psns == list(range(2000))
    assert card.cq_producer() == 1


def test_peer_that_never_reads_does_not_hold_a_qp_for_ever(card):
    card.command("TO_RST", 0, QPN, 3)
    card.connect(dlid=LID + 1, changes={8: 0x9f000000, 0x28: 14 << 27})
    card.post_first_send(SEND, card.data(512 * 1024))
    for _ in range(100):
        card.wait(100)
    assert syndrome(card) == RETRIES_EXCEEDED
