# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A card keeps to the credit that it is given. The test is the switch."""

import pytest

from bare_card import LID, QPN, SEND, SQ, UC, BareCard
from bare_fabric import CREDIT, ECHO, PROBE, signal

PACKETS, PACKET_SIZE, TURN = 200, 282, 16


@pytest.fixture
def card():
    with BareCard(memfree=False) as card:
        card.open()
        card.activate_port()
        card.send_frame(signal(CREDIT, 0))
        card.sync()
        card.connect(UC, LID + 1)
        card.post_first_send(SEND, card.data(256 * PACKETS))
        yield card
        assert card.violations() == []


def frames_until_idle(card):
    card.cable.settimeout(1)
    frames = []
    with pytest.raises(TimeoutError):
        while True:
            frames.append(card.receive_frame())
    return frames


def test_qp_waits_for_credit_however_long(card):
    card.send_frame(signal(CREDIT, (2 * TURN - 1) * PACKET_SIZE))
    frames = [card.receive_frame() for _ in range(2 * TURN)]
    card.wait(60_000)
    assert (frames_until_idle(card), card.cq_producer()) == ([], 0)
    card.send_frame(signal(CREDIT, 1 << 20))
    frames += [card.receive_frame() for _ in range(PACKETS - len(frames))]
    assert [int.from_bytes(frame[17:20]) for frame in frames] == list(
        range(PACKETS))
    assert card.cq_producer() == 1


def test_probes_are_not_echoed_before_a_waiting_qp_has_had_its_turn(card):
    card.send_frame(signal(PROBE, 2))
    card.send_frame(signal(PROBE, 3))
    # Other QPs that come and go do not take that turn.
    card.command("RST2INIT", card.qp_context(), QPN + 1)
    card.ring(0x10, SQ | SEND, QPN + 1 << 8 | 2)
    card.command("TO_RST", 0, QPN + 1, 3)
    card.wait(60_000)
    assert not frames_until_idle(card)
    card.cable.settimeout(60)
    card.send_frame(signal(CREDIT, 1 << 20))
    frames = [card.receive_frame() for _ in range(2 * TURN + 2)]
    assert (frames[TURN], frames[-1]) == (signal(ECHO, 2), signal(ECHO, 3))


def test_card_that_has_died_echoes_without_its_turns(card):
    card.send_frame(signal(PROBE, 2))
    assert not frames_until_idle(card)
    card.set("catastrophic-error", 5)
    card.wait(500)
    assert card.receive_frame() == signal(ECHO, 2)
