# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Stock's and our cycles per call, from runs that take turns."""

import math
import os
import re
import statistics
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path

from ..comparison import MODES, markdown, plot

# A run is the best of its tries: a neighbour on the core only ever adds time.
RUNS, TRIES, ROUNDS = 5, 16, 125
# Moving a routine in memory changes a call by up to this many cycles.
RESOLUTION = 1
EXTENDED = "extended turn"
# How many times fewer cycles ours must take. The first match applies.
GOALS = [
    (r"poll one.*", 2.5),
    (r"poll 16 .*", 3),
    (r"turn", 1.8),
    (EXTENDED, 1),
    (r".*", 0.91),      # no more than a tenth above stock
]


@dataclass
class Race:
    """The cycles of each run."""
    rival: list[float]
    ours: list[float]

    @property
    def ratio(self) -> float:
        return statistics.median(self.rival) / statistics.median(self.ours)

    def meets(self, goal: float) -> bool:
        excess = statistics.median(self.ours) - statistics.median(self.rival)
        return self.ratio >= goal or (goal <= 1 and excess <= RESOLUTION)

    def cells(self) -> list[str]:
        return [*(f"{statistics.median(runs):.0f} "
                  f"({min(runs):.0f}-{max(runs):.0f})"
                  for runs in (self.rival, self.ours)), f"{self.ratio:.2f}"]


Races = dict[str, dict[str, Race]]      # by case, and then by mode


def goal_of(case: str) -> float:
    return next(goal for names, goal in GOALS if re.fullmatch(names, case))


def race(stock: Path, ours: Path, mode: str, qps: int) -> dict[str, Race]:
    races: dict[str, Race] = defaultdict(
        lambda: Race([math.inf] * RUNS, [math.inf] * RUNS))
    # Left to the scheduler, one program might always get the busier CPU.
    cpus = islice(cycle(os.sched_getaffinity(0)), TRIES)
    for cpu, run, program in product(cpus, range(RUNS), (stock, ours)):
        for line in subprocess.check_output(
                ["taskset", "--cpu-list", str(cpu), program, "time", mode,
                 str(qps), str(ROUNDS)], text=True).splitlines():
            case, cycles = line.split("\t")
            runs = races[case].ours if program is ours else races[case].rival
            runs[run] = min(runs[run], float(cycles))
    # Stock lacks those calls, so they compete with our classic ones.
    races[EXTENDED].rival = races["turn"].ours
    return races


def worst(case: str, races: list[Race]) -> Race:
    return min(races, key=lambda each: (each.meets(goal_of(case)), each.ratio))


def missed(races: Races) -> list[str]:
    return [f"cycles of {case} ({mode})" for case, modes in races.items()
            for mode, each in modes.items() if not each.meets(goal_of(case))]


def table(races: Races) -> str:
    rows = [["Cycles, median (spread)", "Goal"]]
    for mode in MODES:
        rows[0] += [f"Stock, {mode}", "Ours", "Ratio"]
    for case, modes in races.items():
        rows.append([case + ", against our turn" * (case == EXTENDED),
                     str(goal_of(case) or ""),
                     *(cell for mode in MODES
                       for cell in modes[mode].cells())])
    return markdown(rows)


def chart(races: Races) -> str:
    return plot("cycles", {
        case: (goal_of(case), *(modes[mode].ratio for mode in MODES))
        for case, modes in races.items() if case != EXTENDED})
