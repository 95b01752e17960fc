# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Holding the guests' figures against their goals."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..comparison import Comparison, Pair, markdown
from .guest import (CARDS, HANDLES, HUGE_MIB, OBJECT_COUNTS, REPEATED_GIB,
                    Figures)

KINDS = ("QP", "CQ", "MR")
MOST_GROWTH = 1.5
RESET_SECONDS = 1   # A quicker probe has not waited for the chip's reset.

Runs = dict[str, tuple[Figures, Figures]]   # stock's and ours, by mode


@dataclass
class Row:
    name: str
    goal: str
    stock: str
    ours: str
    holds: bool = True


def _probe_rows(stock: Figures, ours: Figures) -> Iterator[Row]:
    def growth(figures: Figures) -> float:
        return figures.probe_seconds[CARDS] / figures.probe_seconds[1]

    commands = ours.probe_commands - ours.self_test_commands
    yield Row("Firmware commands to probe", "a third",
              str(stock.probe_commands), str(commands),
              0 < 3 * commands <= stock.probe_commands)
    yield Row("Further commands for self-tests", "", "-",
              str(ours.self_test_commands))
    yield Row("Seconds to probe one card", f"{RESET_SECONDS} or more",
              f"{stock.probe_seconds[1]:.2f}", f"{ours.probe_seconds[1]:.2f}",
              ours.probe_seconds[1] >= RESET_SECONDS)
    yield Row(f"{CARDS} cards against one", f"under {MOST_GROWTH}",
              f"{growth(stock):.2f}", f"{growth(ours):.2f}",
              growth(ours) < MOST_GROWTH)
    yield Row("Names in PCI order", "yes",
              "yes" if stock.names_in_order else "no",
              "yes" if ours.names_in_order else "no", ours.names_in_order)


def _memory_rows(stock: Figures, ours: Figures) -> Iterator[Row]:
    huge_pages, small_pages = HUGE_MIB // 2, HUGE_MIB * 256

    yield Row("Idle host memory, MiB", "no more", f"{stock.idle_mib:.1f}",
              f"{ours.idle_mib:.1f}", 0 < ours.idle_mib <= stock.idle_mib)
    yield Row(f"MTT entries, {HUGE_MIB} MiB of 2 MiB pages",
              f"{huge_pages} at most", str(stock.huge_entries),
              str(ours.huge_entries), 0 < ours.huge_entries <= huge_pages)
    yield Row("The same with `large_pages=0`", str(small_pages), "-",
              str(ours.small_entries), ours.small_entries == small_pages)
    if ours.registered_gib is not None:
        yield Row(f"GiB registered, of {REPEATED_GIB} tried", "all",
                  f"{stock.registered_gib:g}", f"{ours.registered_gib:g}",
                  ours.registered_gib >= REPEATED_GIB)


def _object_rows(stock: Figures, ours: Figures) -> Iterator[Row]:
    few, many = OBJECT_COUNTS

    def cost(figures: Figures, kind: str, count: int) -> float:
        return figures.costs[kind][count].instructions / count

    for kind in KINDS:
        theirs, mine = cost(stock, kind, few), cost(ours, kind, few)
        yield Row(f"Instructions per {kind}, at {few:,}",
                  "no more", f"{theirs:.0f}", f"{mine:.0f}", mine <= theirs)
        growth = [cost(figures, kind, many) / cost(figures, kind, few)
                  for figures in (stock, ours)]
        yield Row(f"Per {kind} at {many:,}, against that",
                  f"{MOST_GROWTH} at most", f"{growth[0]:.2f}",
                  f"{growth[1]:.2f}", growth[1] <= MOST_GROWTH)
    yield Row(f"Commands for {HANDLES} address handles with a static rate",
              "0", str(stock.handle_commands), str(ours.handle_commands),
              ours.handle_commands == 0)


def resources(runs: Runs) -> tuple[str, list[str]]:
    """The table, and the goals that were missed."""
    table: dict[str, list[str]] = {}
    missed = []
    for column, (mode, pair) in enumerate(runs.items(), 2):
        for row in (*_probe_rows(*pair), *_memory_rows(*pair),
                    *_object_rows(*pair)):
            cells = [row.name, row.goal, *[""] * len(runs)]
            cells = table.setdefault(row.name, cells)
            cells[column] = f"{row.stock}/{row.ours}"
            if not row.holds:
                missed.append(f"{row.name} ({mode})")
    return markdown([["Stock/ours", "Goal", *runs], *table.values()]), missed


def data_path(runs: Runs) -> Comparison:
    # Arming is neither post nor poll, and ours must look for a dead card.
    comparison = Comparison([("arm", 0), (".*", 1.0)])
    for mode, (stock, ours) in runs.items():
        for case, costs in stock.costs.items():
            if case not in KINDS:
                comparison.add(case, mode, (Pair(cost, ours.costs[case][qps])
                                            for qps, cost in costs.items()))
    return comparison
