# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measure the stock kernel driver and ours in guests, and compare.

Writes build/bench/kernel.svg. Exits with status 1 if ours misses a goal.
"""

import argparse
import subprocess
import sys

from launcher import TOP, options, sandbox

from ..comparison import MODES
from . import guest, paths, report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_version(parser)
    parser.parse_args()
    cards = dict(zip(MODES, ("arbel", "tavor")))
    runs = {mode: (guest.measure(card, "stock"), guest.measure(card, "ng"))
            for mode, card in cards.items()}
    data_path = report.data_path(runs)
    resources, missed = report.resources(runs)
    features, slower = paths.table({
        mode: (paths.measure(card, "stock"), paths.measure(card, "ng"))
        for mode, card in cards.items()})
    print(data_path.table(), resources, features, sep="\n")

    plot = TOP / "build/bench/kernel.svg"
    plot.parent.mkdir(parents=True, exist_ok=True)
    plot.write_text(subprocess.check_output(
        sandbox.command(["gnuplot"]), input=data_path.plot(), text=True))

    if missed := data_path.missed() + missed + slower:
        print("Missed the goal:", "; ".join(missed), file=sys.stderr)
    return int(bool(missed))
