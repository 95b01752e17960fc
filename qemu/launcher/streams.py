# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our standard streams, which may be closed, non-blocking, full or unread.

Each output is written by a thread of its own, so that a reader who has
stopped holds up neither a timeout nor a signal.
"""

import fcntl
import os
import queue
import select
import threading
import time
from concurrent import futures
from contextlib import suppress

# A reader who takes nothing for this long has stalled.
PATIENCE_SECONDS = 2


class Output:
    def __init__(self, descriptor: int, name: str) -> None:
        self.name = name
        self._descriptor = descriptor
        self._busy_since = float("inf")
        self._queue: queue.SimpleQueue[tuple[bytes, futures.Future[None]]] = \
            queue.SimpleQueue()
        self._unstarted = threading.Lock()

    def put(self, data: bytes) -> futures.Future[None]:
        """The result is ready once all is written, or holds the OSError."""
        # pytest imports this into every run, also of programs that fork.
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._serve, daemon=True).start()
        written: futures.Future[None] = futures.Future()
        self._queue.put((data, written))
        return written

    def stalled(self) -> bool:
        return time.monotonic() - self._busy_since > PATIENCE_SECONDS

    def _serve(self) -> None:
        while True:
            data, written = self._queue.get()
            self._busy_since = time.monotonic()
            try:
                self._write(data)
                written.set_result(None)
            except OSError as error:
                written.set_exception(error)
            self._busy_since = float("inf")

    def _write(self, data: bytes) -> None:
        while data:
            try:
                data = data[os.write(self._descriptor, data):]
            except BlockingIOError:
                select.select([], [self._descriptor], [])


OUTPUTS = {"stdout": Output(1, "standard output"),
           "stderr": Output(2, "standard error")}


def occupy_closed() -> None:
    """Otherwise the next file that we open would become that stream.

    Such an input is empty, and writing to such an output still fails.
    """
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def read_input(unwanted: threading.Event) -> bytes:
    """What comes once it is `unwanted` is left for the next reader."""
    # nohup leaves an input that is open only for writing.
    if fcntl.fcntl(0, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:
        return b""
    while not unwanted.is_set():
        if select.select([0], [], [], 0.1)[0] and not unwanted.is_set():
            with suppress(BlockingIOError):
                return os.read(0, 16384)
    return b""


def say(message: str) -> None:
    """A message that cannot be written stops nothing."""
    line = f"mthca-ng: {message}\n".encode(errors="surrogateescape")
    futures.wait([OUTPUTS["stderr"].put(line)], PATIENCE_SECONDS)


def stalled() -> list[str]:
    return [output.name for output in OUTPUTS.values() if output.stalled()]


def drain(deadline: float) -> bool:
    """Wait for the readers to take everything, at most until `deadline`."""
    ends = [output.put(b"") for output in OUTPUTS.values()]
    while futures.wait(ends, PATIENCE_SECONDS).not_done:
        if time.monotonic() > deadline:
            return False
    return True
