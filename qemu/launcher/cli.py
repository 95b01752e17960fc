# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What every entry point does about signals and failures."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from . import Failure, cache

FAILED = 125


def run(main: Callable[[], int]) -> NoReturn:
    # Exit by exception, so that guests stop and partial builds are removed.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        cache.say(f"error: {failure}")
        sys.exit(FAILED)
