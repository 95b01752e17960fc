# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Why requests have failed and packets were dropped, as cards and switches
tell it. Each remembers its latest reasons, and with --explain logs all."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from . import asking
from .logs import Follower
from .streams import OUTPUTS

LOG = "reasons.log"
SHOWN = 6
ANSWER_SECONDS = 3.0
# The driver's self-tests end with flushes, and Linux sends to the subnet
# manager too early. Neither is the user's doing.
OF_BOOT = re.compile(": flushes |the port is not active$")


def _printable(line: str) -> str:
    """A switch's name is the user's text."""
    return "".join(char if char.isprintable() else "?" for char in line)


def gather(sources: Iterable[Callable[[], str]]) -> list[str]:
    return asking.at_once(sources, ANSWER_SECONDS)


def latest(lists: Iterable[str], since: float) -> list[str]:
    """Each line of `lists` begins with time.monotonic() in microseconds."""
    timed = sorted((int(when) / 1e6, text) for lines in lists
                   for when, _, text in (line.partition(" ") for line in
                                         lines.split("\n") if line))
    return [_printable(text) for when, text in timed if when >= since][-SHOWN:]


class Relay:
    """From the log to standard error."""

    def __init__(self, work: Path) -> None:
        self._log = Follower(work / LOG)
        self.booting = True

    def pass_on(self) -> None:
        if lines := [f"{_printable(line)}\n"
                     for line in self._log.read().split("\n")
                     if line and not (self.booting and OF_BOOT.search(line))]:
            OUTPUTS["stderr"].put("".join(lines).encode())
