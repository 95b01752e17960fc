# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Why requests have failed and packets were dropped, as cards and switches
tell it. Each remembers its latest reasons, and with --explain logs all."""

from collections.abc import Iterable
from pathlib import Path

from .logs import Follower
from .streams import OUTPUTS

LOG = "reasons.log"
SHOWN = 6


def _printable(line: str) -> str:
    """A switch's name is the user's text."""
    return "".join(char if char.isprintable() else "?" for char in line)


def latest(lists: Iterable[str], since: float) -> list[str]:
    """Each line of `lists` begins with time.monotonic() in microseconds."""
    timed = sorted((int(time) / 1e6, text) for lines in lists
                   for time, _, text in (line.partition(" ") for line in
                                         lines.split("\n") if line))
    return [_printable(text) for time, text in timed if time >= since][-SHOWN:]


class Relay:
    """From the log to standard error."""

    def __init__(self, work: Path) -> None:
        self._log = Follower(work / LOG)

    def pass_on(self) -> None:
        if lines := [f"{_printable(line)}\n"
                     for line in self._log.read().split("\n") if line]:
            OUTPUTS["stderr"].put("".join(lines).encode())
