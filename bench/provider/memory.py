# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The resident memory of QPs under each provider, and its goals."""

import subprocess
from pathlib import Path

from ..comparison import markdown

QPS, DEPTH = 500, 1024
MOST_OF_STOCKS = 1.1
MOST_LEFT = 0.05    # of what the QPs took


def weigh(program: Path, mode: str) -> list[float]:
    output = subprocess.check_output(
        [str(program), "memory", mode, str(QPS), str(DEPTH)], text=True)
    return [int(kib) / 1024 for kib in output.split()]


def compare(stock: Path, ours: Path,
            modes: dict[str, str]) -> tuple[str, list[str]]:
    """The table, and the goals that were missed."""
    near = f"{MOST_OF_STOCKS} of stock's"
    rows = [["New", near], ["With every slot used", near],
            ["All but the last destroyed", f"{MOST_LEFT:.0%} of new"]]
    missed = []
    for mode, argument in modes.items():
        theirs, mine = weigh(stock, argument), weigh(ours, argument)
        limits = (MOST_OF_STOCKS * theirs[0], MOST_OF_STOCKS * theirs[1],
                  MOST_LEFT * mine[0])
        for row, rival, mib, limit in zip(rows, theirs, mine, limits):
            row.append(f"{rival:.1f}/{mib:.1f}")
            if not 0 < mib <= limit:
                missed.append(f"memory of QPs: {row[0].lower()} ({mode})")
    title = f"MiB for {QPS} QPs of depth {DEPTH:,}, stock/ours"
    return markdown([[title, "At most", *modes], *rows]), missed
