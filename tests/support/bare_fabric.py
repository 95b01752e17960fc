# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The fabric's process under ASan, with the test in place of the guests."""

import socket
import struct
from contextlib import contextmanager

import cable
from bench.variant import Variant
from launcher.fabric import Fabric

SANITIZERS = ("-g", "-fsanitize=address,undefined",
              "-fno-sanitize-recover=all")
GET, SET, REPRESS, RESPONSE = 1, 2, 7, 0x81
NODE_INFO, SWITCH_INFO, PORT_INFO, PKEYS = 0x11, 0x12, 0x15, 0x16
LINEAR, MULTICAST = 0x19, 0x1b
POLLING, TRAINED, DOWN, PROBE, ECHO, CREDIT, BUNDLE = range(1, 8)
OFFER_BUNDLES = 1 << 31
PERMISSIVE = 0xffff
HEADERS = cable.LRH + cable.BTH + cable.DETH


@contextmanager
def bare_fabric(folder, topology, guests=1, flags=SANITIZERS, names=(),
                **settings):
    """Leaving requires that the process ends well, and has said nothing."""
    path = None if topology is None else folder / "a topology"
    if path:
        path.write_bytes(topology.encode() if isinstance(topology, str)
                         else topology)
    fabric = Fabric(Variant(nodes=guests, topology=path, guests=names,
                            **settings), folder, *flags)
    try:
        yield fabric
    finally:
        fabric.stop()
        for ends in fabric.ends:
            for end in ends.values():
                end.close()
    assert (fabric.process.returncode, fabric.complaints()) == (0, [])


def signal(kind, value=0):
    return struct.pack(">BxxBI", 0xff, kind, value)


def bundle(*frames):
    return signal(BUNDLE) + b"".join(struct.pack(">H", len(frame)) + frame
                                     for frame in frames)


def damaged(frame, at):
    return frame[:at] + bytes([frame[at] ^ 1]) + frame[at:][1:]


def smp(method, attribute, modifier=0, data=b"", path=None, key=0):
    """With `path`, directed, and as it is after leaving an adapter."""
    directed = path is not None
    return struct.pack(
        ">BBBBHBBQHxxIQHH28x64s64s64x", 1, 0x81 if directed else 1, 1, method,
        0, directed, len(path or ()), 1, attribute, modifier, key,
        PERMISSIVE * directed, PERMISSIVE * directed, data,
        bytes([0, *(path or ())]))


def smp_frame(mad, dlid=PERMISSIVE, slid=PERMISSIVE):
    return cable.frame(cable.datagram(mad, 0, 0), dlid, slid, vl=15)


def data_frame(dlid, slid, text=b"data", pkey=0xffff):
    return cable.frame(cable.datagram(text, 9, 9, pkey), dlid, slid)


class Host:
    """A guest's port 1. It counts its credit, but only `flood` heeds it."""

    def __init__(self, fabric, number, train=True):
        self.end = fabric.ends[number]["cable1"]
        self.end.settimeout(30)
        self._stream = self.end.makefile("rb")
        self.credit = 0
        if train:
            self.send(signal(POLLING))
            assert self.receive()[:4] == signal(TRAINED)[:4]

    def send(self, *frames):
        self.credit -= sum(map(len, frames))
        self.end.sendall(b"".join(struct.pack(">I", len(frame)) + frame
                                  for frame in frames))

    def receive_any(self):
        """A frame, or None if it was only credit."""
        [size] = struct.unpack(">I", self._stream.read(4))
        frame = self._stream.read(size)
        if frame[:4] != signal(CREDIT)[:4]:
            return frame
        self.credit += int.from_bytes(frame[4:])

    def receive(self):
        while not (frame := self.receive_any()):
            pass
        return frame

    def flood(self, frame):
        """Send it until the fabric gives no more credit; returns how often."""
        count = 0
        while self.credit > 0:
            batch = -(-self.credit // len(frame))
            self.send(*[frame] * batch)
            count += batch
            assert not self.drain()
            assert count * len(frame) < 4 << 20, "nothing holds it back"
        return count

    def leave(self):
        self.end.shutdown(socket.SHUT_RDWR)

    def drain(self):
        """All that has been sent to it in answer to what it has sent."""
        marker = smp(GET, 0xfffe, 0x6d61726b, path=[1])
        self.send(smp_frame(marker))
        frames = []
        while (frame := self.receive())[HEADERS + 16:HEADERS + 24] != \
                marker[16:24]:
            frames.append(frame)
        return frames

    def ask(self, method, attribute, modifier=0, data=b"", path=(1,)):
        self.send(smp_frame(smp(method, attribute, modifier, data, path)))
        mad = self.receive()[HEADERS:]
        assert mad[3:6] == bytes([RESPONSE, 0x80, 0]), mad[:8].hex()
        return bytearray(mad[64:128])

    def change(self, attribute, modifier, path, **at):
        """Set bytes, named as in at_16=b"..", and keep the others."""
        data = self.ask(GET, attribute, modifier, path=path)
        if attribute == PORT_INFO:
            data[32:34] = bytes([data[32] & 0xf0, data[33] & 0x0f])
        for name, value in at.items():
            offset = int(name.removeprefix("at_"))
            data[offset:offset + len(value)] = value
        self.ask(SET, attribute, modifier, data, path)

    def program(self, path, lid, routes, ports):
        """Give a switch a LID and a table from LID 1 on; activate `ports`."""
        self.change(PORT_INFO, 0, path, at_16=struct.pack(">H", lid))
        self.change(SWITCH_INFO, 0, path, at_6=struct.pack(">H", len(routes)))
        self.ask(SET, LINEAR, 0, bytes([255, *routes]), path)
        for port in ports:
            for state in 3, 4:
                self.change(PORT_INFO, port, path, at_32=bytes([state]))

    def counter(self, slid, lid, port, offset, size):
        request = struct.pack(">BBBB12xH46xxB190x", 1, 4, 1, GET, 0x12, port)
        self.send(cable.frame(cable.datagram(request, 1, 1), lid, slid))
        return int.from_bytes(self.receive()[HEADERS + 64 + offset:][:size])
