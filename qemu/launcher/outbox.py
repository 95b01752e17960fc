# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Delivery to the guest agent, which qemu/agent/inbox.c receives.

As a guest falls asleep, Linux drops the bytes that the agent has yet to read.
So each message is framed with its number, and is kept until it has arrived.
"""

import socket
import struct
import threading
from collections import deque
from contextlib import suppress

MARK = struct.Struct("<II")     # one of the two below, and the number
BEGINS, ENDS = 0xd1c5a7e3, 0x9b3ef28d
NUMBERS = 2**32


class Outbox:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._sending = threading.Lock()
        self._sent = self._arrived = 0
        self._kept: deque[bytes] = deque()
        self._last_report: tuple[int, int] | None = None

    def _write(self, frame: bytes) -> None:
        # Whoever waits for the job finds out why QEMU has gone.
        with suppress(OSError):
            self._channel.sendall(frame)

    def send(self, header: bytes, data: bytes) -> None:
        with self._sending:
            begins, ends = (MARK.pack(word, self._sent % NUMBERS)
                            for word in (BEGINS, ENDS))
            frame = b"".join([begins, header, begins, data, ends])
            self._sent += 1
            self._kept.append(frame)
            self._write(frame)

    def hear(self, awaited: int, partial_bytes: int) -> None:
        """Send again if the agent has got no further since its last report."""
        while self._kept and (awaited - self._arrived) % NUMBERS:
            self._kept.popleft()
            self._arrived += 1
        report = awaited, partial_bytes
        if report == self._last_report:
            with self._sending:
                self._write(b"".join(self._kept))
            self._last_report = None
        else:
            self._last_report = report if self._kept else None

    def restart(self) -> None:
        with self._sending:
            self._sent = self._arrived = 0
            self._kept.clear()
            self._last_report = None
