# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The differences between two traces."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import NamedTuple

from . import relations
from .decode import MEMFREE, Message, Trace, decode

# The workload repeats these until it gets the answer that it waits for.
POLLS = ("QUERY_QP",)
# Timing moves a pool's counts, but not by this factor and this many more.
POOL_FACTOR, POOL_MARGIN = 4, 16

Pair = tuple[Message | None, Message | None]


class Difference(NamedTuple):
    step: str
    subject: str    # MESSAGE or MESSAGE.FIELD
    # `OLD -> NEW`, `added N`, `dropped N`, `moved N`, or a broken relation
    change: str

    def __str__(self) -> str:
        return " ".join(self)


def _unequal(old: Message, new: Message) -> list[str]:
    return sorted({name for name, _ in
                   old.fields.items() ^ new.fields.items()})


def _without_repeated_polls(messages: list[Message]) -> list[Message]:
    return [kept for message, run in groupby(messages)
            for kept in ([message] if message.name in POLLS else run)]


def _align(old: list[Message], new: list[Message]) -> Iterator[Pair]:
    """Pair as many messages of one name as their order allows, and among such
    pairings choose the one with the fewest unequal fields."""
    if [each.name for each in old] == [each.name for each in new]:
        yield from zip(old, new)
        return

    def gain(i: int, j: int) -> int:
        if old[i].name != new[j].name:
            return -1
        return 1000 - len(_unequal(old[i], new[j])) + best[i + 1][j + 1]

    best = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            best[i][j] = max(gain(i, j), best[i + 1][j], best[i][j + 1])
    i = j = 0
    while i < len(old) and j < len(new):
        if best[i][j] == gain(i, j):
            yield old[i], new[j]
            i, j = i + 1, j + 1
        elif best[i][j] == best[i + 1][j]:
            yield old[i], None
            i += 1
        else:
            yield None, new[j]
            j += 1
    yield from zip_longest(old[i:], new[j:])


def _in_order(step: str, old: list[Message],
              new: list[Message]) -> Iterator[Difference]:
    pairs = []
    strays: dict[str, tuple[list[Message], list[Message]]] = defaultdict(
        lambda: ([], []))
    for before, after in _align(*map(_without_repeated_polls, (old, new))):
        if before and after:
            pairs.append((before, after))
        elif before:
            strays[before.name][0].append(before)
        elif after:
            strays[after.name][1].append(after)

    for name, (dropped, added) in strays.items():
        verdicts: Counter[str] = Counter()
        for before, after in _align(dropped, added):
            if before and after:
                pairs.append((before, after))
            verdicts["dropped" if not after else
                     "moved" if before else "added"] += 1
        for verdict, count in verdicts.items():
            yield Difference(step, name, f"{verdict} {count}")

    for before, after in pairs:
        for name in _unequal(before, after):
            yield Difference(step, f"{before.name}.{name}",
                             f"{before.fields.get(name, 0)} -> "
                             f"{after.fields.get(name, 0)}")


def _values(messages: list[Message], field: str) -> str:
    return ",".join(sorted({each.fields.get(field, "0") for each in messages}))


def _in_any_order(step: str, old: list[Message],
                  new: list[Message]) -> Iterator[Difference]:
    for name in sorted({message.name for message in old + new}):
        before, after = ([message for message in side if message.name == name]
                         for side in (old, new))
        if not before or not after:
            yield Difference(step, name,
                             "dropped all" if before else "added all")
            continue
        fewer, more = sorted([len(before), len(after)])
        if more > POOL_FACTOR * fewer + POOL_MARGIN:
            yield Difference(step, name, "added many" if len(after) == more
                             else "dropped most")
        for field in sorted({field for message in before + after
                             for field in message.fields}):
            if (was := _values(before, field)) != (
                    now := _values(after, field)):
                yield Difference(step, f"{name}.{field}", f"{was} -> {now}")


def _of_card(card: str, old: Trace, new: Trace) -> Iterator[Difference]:
    for side, trace in ("old", old), ("new", new):
        for step, subject, fault in relations.broken(trace.messages,
                                                     card in MEMFREE):
            yield Difference(step, subject, f"{fault}, in the {side} trace")
    for key in old.sequences | new.sequences:
        yield from _in_order(key[0], old.sequences[key], new.sequences[key])
    for step in old.pools | new.pools:
        yield from _in_any_order(step, old.pools[step], new.pools[step])


def differences(old: str, new: str) -> dict[Difference, list[str]]:
    """Each difference between two records, with the cards that show it."""
    before, after = decode(old), decode(new)
    found = defaultdict(list)
    for card in before | after:
        for difference in dict.fromkeys(_of_card(
                card, before.get(card, Trace()), after.get(card, Trace()))):
            found[difference].append(card)
    return dict(found)
