# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Compare the stock provider and ours in cycles, instructions and memory.

Needs no device. Exits with status 1 if ours misses a goal, which a row of
cycles can do on a busy host. Each call is measured with one QP and with eight
taking turns, and shows whichever is worse for ours. Instructions are counted
from the provider's entry to its return, with its calls into libc. Stock has
its valgrind annotations, as in Debian's package.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ..comparison import MODES, Comparison, Cost, Pair
from . import cycles, memory

HERE = Path(__file__).resolve().parent
MODE_ARGUMENTS = dict(zip(MODES, ("memfree", "tavor")))
QP_COUNTS = (1, 8)
# Every ring wraps, even with eight QPs.
COUNTED_ROUNDS = 64
MOST_TAVOR_WRITES = 1.1

# How many times fewer instructions ours must take. These lie just below what
# it does, so that a test notices a step back. The first match applies.
INSTRUCTION_GOALS = [
    (r"send|RDMA write|receive", 1.35),
    (r"UD send|SRQ receive", 1.2),
    (r"poll one.*", 1.7),
    (r"poll 16 .*", 1.3),
    (r"empty poll", 4),
    (r"arm", 0.95),
    (r".*", 0.85),
]


def rows(*argv: object) -> list[list[str]]:
    output = subprocess.check_output([str(arg) for arg in argv], text=True)
    return [line.split("\t") for line in output.splitlines()]


def count(program: Path, mode: str, qps: int) -> dict[str, Cost]:
    command = program, "count", mode, qps, COUNTED_ROUNDS
    costs = {}
    with tempfile.TemporaryDirectory() as scratch:
        rows("valgrind", "-q", "--tool=callgrind", "--collect-bus=yes",
             "--toggle-collect=meter_enter",
             f"--callgrind-out-file={scratch}/out", *command)
        for part, (case, calls, mmio, fences) in enumerate(rows(*command), 1):
            dump = Path(scratch, f"out.{part}").read_text()
            totals = [*map(int, dump.rpartition("totals:")[2].split()), 0]
            # One instruction of each call is the meter's own jump.
            costs[case] = Cost(totals[0] / int(calls) - 1,
                               totals[1] / int(calls), float(mmio),
                               float(fences))
    return costs


def compare_counts(stock: Path, ours: Path) -> Comparison:
    comparison = Comparison(INSTRUCTION_GOALS)
    for mode, argument in MODE_ARGUMENTS.items():
        runs = [(count(stock, argument, qps), count(ours, argument, qps))
                for qps in QP_COUNTS]
        for case in runs[0][0]:
            comparison.add(case, mode, (Pair(theirs[case], mine[case])
                                        for theirs, mine in runs))
    return comparison


def compare_cycles(stock: Path, ours: Path) -> cycles.Races:
    races: cycles.Races = {}
    for mode, argument in MODE_ARGUMENTS.items():
        runs = [cycles.race(stock, ours, argument, qps) for qps in QP_COUNTS]
        for case in runs[0]:
            races.setdefault(case, {})[mode] = min(
                (run[case] for run in runs), key=lambda race: race.ratio)
    return races


def text_kib(folder: Path) -> float:
    return int(rows("size", "--totals", *folder.glob("*.o"))[-1][0]) / 1024


def at_most(what: str, stock: float, ours: float, goal: float) -> list[str]:
    print(f"{what}: stock {stock:.3g}, ours {ours:.3g}, goal at most {goal}")
    return [what] * (ours > goal)


def benchmark_cycles(stock: Path, ours: Path) -> list[str]:
    """Prints the results, and returns the goals that were missed."""
    races = compare_cycles(stock, ours)
    print(cycles.table(races))
    (ours.parent / "provider.svg").write_text(subprocess.check_output(
        ["gnuplot"], input=cycles.chart(races), text=True))
    return cycles.missed(races)


def benchmark_counts(stock: Path, ours: Path) -> list[str]:
    counts = compare_counts(stock, ours)
    print(counts.table())
    print(f"KiB of text: stock {text_kib(ours.parent / 'stock'):.0f}, "
          f"ours {text_kib(ours.parent / 'provider'):.0f}")

    send, poll = (counts.cases[case]["Tavor"]
                  for case in ("send", "poll one send"))
    return [
        *counts.missed(),
        *at_most("Bus writes for a send and its poll in Tavor mode",
                 send.stock.mmio + poll.stock.mmio,
                 send.ours.mmio + poll.ours.mmio, MOST_TAVOR_WRITES)]


def benchmark_memory(stock: Path, ours: Path) -> list[str]:
    table, missed = memory.compare(stock, ours, MODE_ARGUMENTS)
    print(f"\n{table}")
    return missed


PARTS = {"cycles": benchmark_cycles, "instructions": benchmark_counts,
         "memory": benchmark_memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, metavar="DIR",
                        default=HERE.parent.parent / "build/bench",
                        help="for the programs and provider.svg")
    parser.add_argument("--only", choices=PARTS)
    chosen = parser.parse_args()
    out = chosen.out.resolve()
    for tool in ("make", "valgrind", "gnuplot"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is not installed; qemu/enter has it")

    try:
        subprocess.run(["make", "-s", "-j2", "-C", HERE,
                        f"O={os.path.relpath(out, HERE)}"], check=True)
        programs = out / "datapath-stock", out / "datapath-ng"
        missed = [goal for name, part in PARTS.items()
                  if chosen.only in (None, name) for goal in part(*programs)]
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
    if missed:
        sys.exit("Missed the goal: " + ", ".join(missed))
