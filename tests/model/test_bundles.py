# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Frames share a write to the socket, if the peer has offered that."""

import struct

import cable
from bare_card import BUFFER, LID, QPN, RC, SEND, UC, BareCard
from bare_fabric import OFFER_BUNDLES, bundle, damaged

PACKETS = 100
RC_WRITE_ONLY = 0x0a


def test_a_bundle_holds_the_frames_that_would_have_come_singly():
    def sent(offer, writes):
        with BareCard(memfree=False) as card:
            card.open()
            card.activate_port(offer)
            card.connect(UC, LID + 1)
            card.post_first_send(SEND, card.data(256 * PACKETS))
            return [card.receive_frame() for _ in range(writes)]

    assert sent(OFFER_BUNDLES, 1) == [bundle(*sent(0, PACKETS))]


def write(card, psn, text):
    return cable.frame(struct.pack(
        ">BBHIIQII", RC_WRITE_ONLY, 0x40, 0xffff, QPN, 1 << 31 | psn,
        BUFFER + 4 * psn, card.key, len(text)) + text, LID, LID + 1)


def test_each_packet_of_a_bundle_is_checked():
    with BareCard(memfree=False) as card:
        card.open()
        card.activate_port()
        card.connect(RC, LID + 1)
        bad = write(card, 1, b"evil")
        card.send_frame(bundle(write(card, 0, b"one "), damaged(bad, -1),
                               damaged(bad, -8), write(card, 1, b"two "),
                               write(card, 2, b"half"))[:-1])
        card.sync()
        assert card.read(BUFFER, 12) == b"one two " + bytes(4)
