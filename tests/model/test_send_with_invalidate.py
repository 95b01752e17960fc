# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The card has no send with invalidate, and tells a peer that tries one."""

import struct

import pytest

import cable
from bare_card import BUFFER, CQ_RING, LID, OUTBOX, QPN, RC, UC, BareCard

FIRST, ONLY, ACKNOWLEDGE = 0x00, 0x04, 0x11
RESYNC, LAST_INVALIDATE, ONLY_INVALIDATE = 0x15, 0x16, 0x17
ACK, NAK_SEQUENCE, NAK_INVALID_REQUEST = 0x1f, 0x60, 0x61
INVALID_REQUEST_EVENT, FLUSHED = 0x10, 0x05
RTS, ERR = 3, 6
MTU = 256
PROBE = bytes.fromhex("ff000004 00000001")
ECHO = bytes.fromhex("ff000005 00000001")


@pytest.fixture(params=[False, True], ids=["tavor", "memfree"])
def card(request):
    with BareCard(request.param) as card:
        card.open()
        card.activate_port()
        yield card
        assert card.violations() == []


def listen(card, transport=RC):
    card.connect(transport, LID + 1)
    card.post_first_receive()


def answers(card, opcode, psn, body):
    """Sends a request. Returns the syndrome and PSN of each answer."""
    header = struct.pack(">BBHII", opcode, 0x40, 0xffff, QPN, 1 << 31 | psn)
    card.send_frame(cable.frame(header + body, LID, LID + 1))
    card.send_frame(PROBE)
    packets = [frame[cable.LRH:] for frame in iter(card.receive_frame, ECHO)]
    assert all(packet[0] == ACKNOWLEDGE for packet in packets)
    return [(packet[cable.BTH], int.from_bytes(packet[9:cable.BTH], "big"))
            for packet in packets]


def invalidating(card):
    return struct.pack(">I", card.key) + b"too late"


def outcome(card):
    """The QP's state, and how often an invalid request was reported."""
    reports = card.events().count(INVALID_REQUEST_EVENT)
    card.command("TO_RST", 0, QPN, 2, OUTBOX)
    return card.load(OUTBOX + 8) >> 28, reports


@pytest.mark.parametrize("opcode, psn", [(ONLY_INVALIDATE, 0),
                                         (LAST_INVALIDATE, 1)])
def test_it_is_an_invalid_request(card, opcode, psn):
    listen(card)
    if opcode == LAST_INVALIDATE:
        assert answers(card, FIRST, 0, bytes(MTU)) == [(ACK, 0)]
    assert answers(card, opcode, psn, invalidating(card)) == [
        (NAK_INVALID_REQUEST, psn)]
    card.wait(100)
    assert (card.cq_producer(), card.load(CQ_RING + 0x10) >> 24) == (
        1, FLUSHED)
    assert not any(card.read(BUFFER + 4096, 2 * MTU))
    assert card.get("regions") == 1
    assert outcome(card) == (ERR, 1)


def test_out_of_sequence_it_leaves_the_qp_alone(card):
    listen(card)
    body = invalidating(card)
    assert answers(card, ONLY_INVALIDATE, 1, body) == [(NAK_SEQUENCE, 0)]
    assert answers(card, ONLY, 0, b"fine") == [(ACK, 0)]
    assert answers(card, ONLY_INVALIDATE, 0, body) == []
    assert outcome(card) == (RTS, 0)


@pytest.mark.parametrize("transport, opcode, size", [
    (RC, ONLY_INVALIDATE, 0), (RC, RESYNC, 0), (UC, ONLY_INVALIDATE, 4)])
def test_malformed_relatives_are_dropped(card, transport, opcode, size):
    listen(card, transport)
    assert answers(card, transport << 5 | opcode, 0, bytes(size)) == []
    assert (card.cq_producer(), outcome(card)) == (0, (RTS, 0))
