# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measure the emulated cluster beside the release's, rxe and ibsim. The
figures are the emulator's on this host, which should be otherwise idle."""

import argparse
import math
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from launcher import TOP, Failure, options, streams

from ..checkout import RELEASE, unpacked
from ..comparison import markdown
from . import sweep, traffic
from .running import Running, running
from .traffic import Results, Row

# Each with its number of runs; those that have goals get a median.
MEASURES: dict[Callable[[Running], Results], int] = {
    traffic.large_messages: 3, traffic.small_messages: 7, traffic.ip: 1,
    traffic.mpi: 1, traffic.shared_folder: 1, traffic.control: 7}
# Leaves, hosts on each, and spines
TREE, LARGE_TREE = (36, 18, 18), (180, 36, 18)


def results_of(measure: Callable[[Running], Results],
               cluster: Running) -> Results:
    """What rxe cannot do is no fault of ours, and leaves a gap."""
    try:
        yield from measure(cluster)
    except Failure as failure:
        if cluster.card != "rxe":
            raise
        streams.say("\n".join(str(failure).splitlines()[:2]))


def in_turns(clusters: Sequence[Running]) -> dict[Row, list[float]]:
    """Each row's median, for each cluster"""
    samples: dict[Row, list[list[float]]] = {}
    for measure, runs in MEASURES.items():
        streams.say(f"measuring {measure.__name__.replace('_', ' ')}")
        for index, cluster in [*enumerate(clusters)] * runs:
            for row, value in results_of(measure, cluster):
                samples.setdefault(row, [[] for _ in clusters])
                samples[row][index].append(value)
    return {row: [statistics.median(values or [math.nan])
                  for values in columns]
            for row, columns in samples.items()}


def times_better(row: Row, ours: float, other: float) -> float:
    return ours / other if row.more_is_better else other / ours


def two_guests(folder: Path) -> list[str]:
    """Print the table, and return the rows that miss their goals."""
    subprocess.run([TOP / "qemu/enter", "--share", folder, "make", "-s", "-C",
                    "/src/bench/lab", "O=/share"], check=True)
    with ExitStack() as stack:
        release = stack.enter_context(unpacked(RELEASE))
        results = in_turns([
            stack.enter_context(running(top, card, folder)) for top, card in
            ((TOP, "arbel"), (release, "arbel"), (TOP, "rxe"))])
    table = markdown([
        ["Through a switch", "This checkout", RELEASE, "Ratio", "Goal", "rxe",
         "Ratio"],
        *([row.name, f"{ours:,.0f}", f"{old:,.0f}",
           f"{times_better(row, ours, old):.2f}", str(row.goal or ""),
           f"{rxe:,.0f}", f"{times_better(row, ours, rxe):.2f}"]
          for row, (ours, old, rxe) in results.items())])
    print(table.replace(" nan |", "   - |"), flush=True)
    return [row.name for row, (ours, old, _) in results.items()
            if times_better(row, ours, old) < row.goal]


def sweeps(folder: Path, trees: Sequence[tuple[int, int, int]]) -> None:
    print(markdown([
        ["OpenSM's first sweep, s", *sweep.COLUMNS],
        *([f"{tree[0] * tree[1]:,} adapters",
           *(f"{time:.1f}" for time in sweep.seconds(folder, tree))]
          for tree in trees)]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_version(parser)
    parser.add_argument("--large", action="store_true",
                        help="sweep 6,480 adapters too, which takes minutes")
    parser.add_argument("--only", choices=("traffic", "sweeps"))
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="mthca-ng-") as folder:
        missed = [] if chosen.only == "sweeps" else two_guests(Path(folder))
        if chosen.only != "traffic":
            sweeps(Path(folder), [TREE, *[LARGE_TREE] * chosen.large])
    for name in missed:
        print(f"Goal missed: {name}")
    return int(bool(missed))
