# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The list of departures from stock, and holding a comparison to it."""

import re
from configparser import ConfigParser
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from launcher import TOP, Failure

from .compare import Difference
from .decode import MEMFREE
from .workload import CARDS, SETUPS

LIST = "tests/tracing/departures.ini"
MODES = {"tavor-mode": tuple(card for card in CARDS if card not in MEMFREE),
         "mem-free": MEMFREE}
SCOPES = {"all": CARDS, **MODES, **{card: (card,) for card in CARDS}}


class Pattern(NamedTuple):
    line: str
    cards: tuple[str, ...]
    setups: tuple[str, ...]
    text: str
    by_chance: bool     # it need not occur, and may have wildcards

    def matches(self, difference: Difference) -> bool:
        if self.by_chance:
            return fnmatchcase(str(difference), self.text)
        return str(difference) == self.text


@dataclass
class Departure:
    title: str
    reason: str
    evidence: dict[str, str]    # by mode
    patterns: list[Pattern]


def _expand(line: str) -> list[str]:
    """`a{b,c}` stands for ab and ac, as in a shell."""
    if not (braces := re.search(r"\{(.*?)\}", line)):
        return [line]
    return [expanded for choice in braces[1].split(",") for expanded in
            _expand(line[:braces.start()] + choice + line[braces.end():])]


def _pattern(line: str, by_chance: bool) -> Pattern:
    scope, _, text = " ".join(line.split()).partition(" ")
    cards, _, setup = scope.partition("/")
    if cards not in SCOPES or setup not in ("", *SETUPS):
        raise Failure(f"{LIST}: {line!r} does not begin with one of "
                      f"{', '.join(SCOPES)}, alone or with /"
                      + " or /".join(SETUPS))
    return Pattern(line, SCOPES[cards], (setup,) if setup else tuple(SETUPS),
                   text, by_chance)


def _departure(title: str, keys: dict[str, str]) -> Departure:
    patterns = [_pattern(expanded, by_chance=key == "may-show")
                for key in ("shows", "may-show")
                for line in keys.get(key, "").splitlines() if line
                for expanded in _expand(line)]
    cards = {card for pattern in patterns for card in pattern.cards}
    needed = ["reason", "shows" if patterns else "unseen",
              *(mode for mode in MODES if cards & set(MODES[mode]))]
    if missing := [key for key in needed if not keys.get(key)]:
        raise Failure(f"{LIST}: [{title}] lacks {', '.join(missing)}")
    text = {key: " ".join(value.split()) for key, value in keys.items()}
    return Departure(title, text["reason"],
                     {mode: text.get(mode, "") for mode in MODES}, patterns)


def read(text: str | None = None) -> list[Departure]:
    parser = ConfigParser(interpolation=None)
    parser.read_string((TOP / LIST).read_text() if text is None else text)
    return [_departure(title, dict(parser[title]))
            for title in parser.sections()]


def complaints(listed: list[Departure], found: dict[Difference, list[str]],
               setup: str) -> str:
    """What to do about each disagreement; empty if there is none."""
    unlisted = {difference: set(cards) for difference, cards in found.items()}
    gone = []
    for departure in listed:
        for pattern in departure.patterns:
            if setup not in pattern.setups:
                continue
            absent = set(pattern.cards)
            for difference, cards in found.items():
                if pattern.matches(difference):
                    unlisted[difference] -= set(pattern.cards)
                    absent -= set(cards)
            if absent and not pattern.by_chance:
                gone.append(f"  [{departure.title}] {pattern.line}    "
                            f"(not on {', '.join(sorted(absent))})")
    new = [f"  {scope_of(cards)} {difference}"
           for difference, cards in unlisted.items() if cards]
    if new:
        new = [f"In the {setup} setup we tell the card what stock does not "
               "(CARDS STEP MESSAGE.FIELD STOCK -> OURS):", *new,
               "Do as stock does. If users gain from the difference, add "
               f"these lines to {LIST}, with the reason and the evidence."]
    if gone:
        gone = [f"In the {setup} setup these listed departures do not occur:",
                *gone, f"Remove them from {LIST}, or narrow them."]
    if new or gone:
        gone.append("Then run `tests/trace table` to update the manual.")
    return "\n".join(new + gone)


def scope_of(cards: set[str]) -> str:
    return next((scope for scope in SCOPES if set(SCOPES[scope]) == cards),
                ",".join(sorted(cards)))


def table(listed: list[Departure]) -> str:
    """As it stands in the manual."""
    return "| Departure | Why |\n|---|---|\n" + "".join(
        f"| {each.title} | {each.reason} |\n" for each in listed)
