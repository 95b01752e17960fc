# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What every entry point does about signals and failures."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from . import Failure, streams

FAILED = 125

# The time.monotonic() at which the user's timeout ends all waiting.
deadline = float("inf")


def run(main: Callable[[], int]) -> NoReturn:
    streams.occupy_closed()
    endings: list[int] = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:     # as by nohup
        endings.append(signal.SIGHUP)
    # Exit by exception, so that guests stop and partial builds are removed.
    for number in endings:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        streams.say(f"error: {failure}")
        streams.drain(deadline)
        sys.exit(FAILED)
