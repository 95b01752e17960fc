# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""RC tells loss from a slow host. The test is the peer, and owns the clock."""

import pytest

import cable
from bare_card import CQ_RING, LID, QPN, SEND, UC, BareCard
from bare_fabric import DOWN, ECHO, POLLING, PROBE, signal

TIMEOUT_MS, ATTEMPTS = 68, 8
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
    assert card.receive_frame() == signal(PROBE, 1)
    card.send_frame(signal(ECHO, 1))
    card.sync()
    card.wait(2)
    assert card.receive_frame() == request


def test_stalled_peer_costs_no_retry(card):
    card.wait(60_000)
    assert (card.get("retries"), syndrome(card)) == (0, 0)
    card.send_frame(cable.frame(cable.acknowledgement(QPN, 0), LID, LID + 1))
    card.sync()
    assert (card.cq_producer(), syndrome(card)) == (1, 0)


def close_the_socket(card):
    card.cable.close()
    # By its second answer, QEMU has been round its main loop.
    card.get("retries")
    card.get("retries")


def take_the_far_port_down(card):
    card.send_frame(signal(DOWN))
    card.get("retries")
    card.get("retries")


def pull_the_cable(card):
    card.set("link1-up", False)


ENDINGS = [close_the_socket, take_the_far_port_down, pull_the_cable]


@pytest.mark.parametrize("end", ENDINGS)
def test_peer_that_has_gone_fails_the_request(card, end):
    card.wait(1000)
    end(card)
    card.wait(2000)
    assert card.get("retries") == ATTEMPTS
    assert syndrome(card) == RETRIES_EXCEEDED


def test_probe_that_a_retrained_link_has_lost_is_not_awaited(card):
    card.wait(1000)
    card.send_frame(signal(DOWN))
    card.send_frame(signal(POLLING))
    card.sync()
    card.wait(2)
    assert card.get("retries") == 1


def test_closed_port_still_echoes(card):
    card.command("CLOSE_IB", 0, 1)
    card.sync()


def test_timeout_outlasts_a_pause_in_bus_mastering(card):
    card.write_config(4, 2)
    card.wait(2 * TIMEOUT_MS)
    card.configure()
    pull_the_cable(card)
    card.wait(5000)
    assert syndrome(card) == RETRIES_EXCEEDED


def test_full_socket_holds_packets_back_and_loses_none(card):
    card.command("TO_RST", 0, QPN, 3)
    card.receive_frame()
    card.connect(UC, LID + 1)
    card.post_first_send(SEND, card.data(256 * 2000))
    card.wait(60_000)
    assert card.cq_producer() == 0
    psns = [int.from_bytes(card.receive_frame()[17:20]) for _ in range(2000)]
    assert psns == list(range(2000))
    assert card.cq_producer() == 1


@pytest.mark.parametrize("end", ENDINGS)
def test_full_socket_holds_a_qp_only_while_the_link_is_up(card, end):
    card.command("TO_RST", 0, QPN, 3)
    card.connect(dlid=LID + 1, changes={8: 0x9f000000, 0x28: 14 << 27})
    card.post_first_send(SEND, card.data(512 * 1024))
    card.wait(10_000)
    assert card.cq_producer() == 0
    end(card)
    for _ in range(20):
        card.wait(100)
    assert syndrome(card) == RETRIES_EXCEEDED


def test_stopping_the_machine_loses_nothing_that_awaits_the_socket(card):
    card.command("TO_RST", 0, QPN, 3)
    card.receive_frame()
    card.connect(UC, LID + 1)
    card.post_first_send(SEND, card.data(256 * 2000))
    card.qmp("stop")
    card.qmp("cont")
    for psn in range(2000):
        assert int.from_bytes(card.receive_frame()[17:20]) == psn
