# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Stock's and our cycles per call, from runs that take turns."""

import os
import re
import statistics
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path

from ..comparison import MODES, markdown, plot

RUNS, TRIES, ROUNDS = 5, 16, 125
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

    def cells(self) -> list[str]:
        return [*(f"{statistics.median(runs):.1f} "
                  f"({min(runs):.1f}-{max(runs):.1f})"
                  for runs in (self.rival, self.ours)), f"{self.ratio:.2f}"]


Races = dict[str, dict[str, Race]]      # by case, and then by mode


def goal_of(case: str) -> float:
    return next(goal for names, goal in GOALS if re.fullmatch(names, case))


def runs_of(tries: list[float]) -> list[float]:
    """The lower quartile of each run's tries. Other work on the core only adds
    time, but the very best try is often a rare state of the branch predictor.
    """
    return [statistics.quantiles(tries[run::RUNS], n=4)[0]
            for run in range(RUNS)]


def race(stock: Path, ours: Path, mode: str, qps: int) -> dict[str, Race]:
    tries: dict[Path, dict[str, list[float]]] = {
        program: defaultdict(list) for program in (stock, ours)}
    # Left to the scheduler, one program might always get the busier CPU.
    cpus = islice(cycle(os.sched_getaffinity(0)), TRIES)
    for cpu, _, program in product(cpus, range(RUNS), tries):
        for line in subprocess.check_output(
                ["taskset", "--cpu-list", str(cpu), program, "time", mode,
                 str(qps), str(ROUNDS)], text=True).splitlines():
            case, figure = line.split("\t")
            tries[program][case].append(float(figure))
    # Stock lacks those calls, so they compete with our classic ones.
    tries[stock][EXTENDED] = tries[ours]["turn"]
    return {case: Race(runs_of(tries[stock][case]), runs_of(cycles))
            for case, cycles in tries[ours].items()}


def missed(races: Races) -> list[str]:
    return [f"cycles of {case} ({mode})" for case, modes in races.items()
            for mode, each in modes.items() if each.ratio < goal_of(case)]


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
