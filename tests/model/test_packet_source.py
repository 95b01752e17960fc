# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A connected QP takes packets from its peer, and from nobody else."""

import struct

import pytest

import cable
from bare_card import BUFFER, LID, QPN, RC, UC, BareCard

WRITE_ONLY = 0x0a
PEER_GID = bytes(range(1, 17))
GUID = 0x1234


@pytest.mark.parametrize("transport", [RC, UC], ids=["RC", "UC"])
@pytest.mark.parametrize("slid, sgid, arrives", [
    (LID + 1, PEER_GID, True), (LID + 2, PEER_GID, False),
    (LID + 1, PEER_GID[:-1] + b"\0", False)],
    ids=["peer", "other-lid", "other-gid"])
def test_source(transport, slid, sgid, arrives):
    path = {0x24: 1 << 23 | LID + 1,
            **dict(zip(range(0x30, 0x40, 4), struct.unpack(">4I", PEER_GID)))}
    with BareCard(False, [f"port1-guid={GUID}"]) as card:
        card.open()
        card.activate_port()
        card.connect(transport, changes=path)
        write = struct.pack(">BBHIIQII4s", transport << 5 | WRITE_ONLY, 0x40,
                            0xffff, QPN, 0, BUFFER, card.key, 4, b"data")
        card.send_frame(cable.frame(write, LID, slid,
                                    gids=sgid + GUID.to_bytes(16, "big")))
        card.sync()
        assert (card.read(BUFFER, 4) == b"data") == arrives
