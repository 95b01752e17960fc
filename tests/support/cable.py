# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The far end of a card's cable, for a test that plays the other port."""

import select
import socket
import struct
import time
import zlib

POLLING = bytes.fromhex("ff000001 00000000")
TRAINED = bytes.fromhex("ff000002 00000000")
LRH, GRH, BTH, DETH, CRCS = 8, 40, 12, 8, 6
RC_ACK, UD_SEND = 0x11, 0x64
GSI_QKEY = 0x80010000


def vcrc(data):
    crc = 0xffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xd008 * (crc & 1)
    return crc ^ 0xffff


def frame(transport, dlid, slid, vl=0, sl=0, gids=b""):
    """Adds the routing headers, with a GRH for `gids`, and both CRCs."""
    length = len(transport) + 4
    grh = struct.pack(">IHBB", 6 << 28, length, 0x1b, 1) + gids
    words = (LRH + GRH * bool(gids) + length) // 4
    lrh = struct.pack(">BBHHH", vl << 4, sl << 4 | 2 + bool(gids), dlid, words,
                      slid)
    if gids:
        routing = lrh + grh
        masked = (b"\xff" * LRH + b"\x6f\xff\xff\xff" + grh[4:7] + b"\xff"
                  + gids)
    else:
        routing, masked = lrh, b"\xf0" + lrh[1:]
    icrc = zlib.crc32(masked + transport[:4] + b"\xff" + transport[5:])
    packet = routing + transport + struct.pack("<I", icrc)
    return packet + struct.pack("<H", vcrc(packet))


def datagram(payload, qpn, source_qpn, pkey=0xffff, qkey=GSI_QKEY):
    return struct.pack(">BBHIIII", UD_SEND, 0, pkey, qpn, 0, qkey,
                       source_qpn) + payload


def acknowledgement(qpn, psn):
    return struct.pack(">BBHIII", RC_ACK, 0, 0xffff, qpn, psn, 0x1f << 24)


class Cable:
    def __init__(self, end):
        self._end = end

    def send(self, data):
        self._end.sendall(struct.pack(">I", len(data)) + data)

    def payloads(self, seconds):
        """What the card's datagrams carry. Also trains the link."""
        deadline = time.monotonic() + seconds
        while select.select([self._end], [], [],
                            max(0, deadline - time.monotonic()))[0]:
            [size] = struct.unpack(">I", self._end.recv(4, socket.MSG_WAITALL))
            data = self._end.recv(size, socket.MSG_WAITALL)
            if data[:4] == POLLING[:4]:
                self.send(TRAINED)
            elif size > len(POLLING):
                yield data[LRH + GRH * (data[1] & 1) + BTH + DETH:-CRCS]
