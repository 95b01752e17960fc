# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The card's peer dies, and its netdev connects to another."""

import socket

from bare_card import LID, OUTBOX, SEND, UC, BareCard
from bare_fabric import POLLING, TRAINED, signal

DOWN, INITIALIZE = 1, 2


def port_state(card):
    card.command("MAD_IFC", {0: 0x01010101, 0x10: 0x15 << 16}, 1, 3, OUTBOX)
    return card.load(OUTBOX + 0x60) >> 24 & 15


def plug(card, listener):
    card.cable = card.enter_context(listener.accept()[0])
    card.cable.settimeout(20)


def test_link_falls_and_trains_again_with_nothing_stale(tmp_path):
    """The card's clock stands still, so no timer has a part in this."""
    netdev = "reconnect-ms=1,addr.type=unix,addr.path=/out/s"
    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX) \
            as listener, BareCard(memfree=False, folders={"/out": tmp_path},
                                  netdev=netdev) as card:
        card.open()
        plug(card, listener)
        card.activate_port()
        card.connect(UC, LID + 1)
        card.post_first_send(SEND, card.data(600_000))
        card.receive_frame()
        assert card.cq_producer() == 0, "the socket should be full"
        card.cable.close()
        plug(card, listener)
        assert card.receive_frame()[:4] == signal(POLLING)[:4]
        assert port_state(card) == DOWN
        card.send_frame(signal(TRAINED))
        card.sync()
        assert port_state(card) == INITIALIZE
        assert card.violations() == []
