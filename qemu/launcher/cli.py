# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What every entry point does about signals and failures."""

import signal
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from . import Failure, streams

FAILED = 125

# The time.monotonic() at which a timeout or a signal ends all waiting.
deadline = float("inf")
_finishing = False


def finish() -> None:
    """The work is over. From now on a signal only ends the wait for our
    readers, so that it cannot cut the clean-up short or hide a failure."""
    global _finishing
    _finishing = True


def _on_signal(number: int, _: object) -> None:
    global deadline
    deadline = 0
    if not _finishing:
        finish()
        # Exit by exception, so that guests stop and partial builds go.
        sys.exit(128 + number)


def run(main: Callable[[], int]) -> NoReturn:
    streams.occupy_closed()
    endings: list[int] = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:     # as by nohup
        endings.append(signal.SIGHUP)
    for number in endings:
        signal.signal(number, _on_signal)
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        finish()
        streams.say(f"error: {failure}")
        while not streams.drain(0) and time.monotonic() < deadline:
            pass
        sys.exit(FAILED)
