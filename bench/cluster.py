# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measure how long clusters take to start on this host, and their memory."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from launcher import TOP

from .fat_tree import fat_tree
from .startup import Start, measure

RUNS = 5
# Leaves, hosts on each, and spines
TREES = (36, 18, 18), (8, 8, 4)


def report(what: str, starts: list[Start]) -> None:
    seconds = [start.seconds for start in starts]
    sizes = {name: statistics.median(start.mib[name] for start in starts)
             for name in ("qemu", "fabric", "opensm") if name in starts[0].mib}
    print(f"{what}: {statistics.median(seconds):.1f} s",
          *[f"({min(seconds):.1f} to {max(seconds):.1f})"] * (len(starts) > 1),
          *(f"| {name} {mib:.0f} MiB" for name, mib in sizes.items()),
          flush=True)


def one_node(checkouts: dict[str, Path]) -> None:
    """In turns, after a first round that builds what is missing."""
    rounds = [[measure(top) for top in checkouts.values()]
              for _ in range(RUNS + 1)]
    for name, starts in zip(checkouts, zip(*rounds[1:])):
        report(f"1 node, {name}", list(starts))


def large_fabrics(scratch: Path) -> None:
    for leaves, hosts, spines in TREES:
        (scratch / "tree").write_text(fat_tree(leaves, hosts, spines))
        report(f"2 nodes among {leaves * hosts} adapters", [measure(
            TOP, ["--nodes", "2", "--topology", str(scratch / "tree")],
            active_ports=2 * leaves * (hosts + spines))])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", metavar="COMMIT",
                        help="measure one node of that commit too")
    commit = parser.parse_args().beside
    checkouts = {"this checkout": TOP}
    with tempfile.TemporaryDirectory(prefix="mthca-ng-") as scratch:
        if commit:
            archive = subprocess.run(["git", "archive", "--end-of-options",
                                      commit], cwd=TOP,
                                     stdout=subprocess.PIPE)
            if archive.returncode:
                return archive.returncode
            subprocess.run(["tar", "-x"], cwd=scratch, input=archive.stdout,
                           check=True)
            checkouts[commit] = Path(scratch)
        one_node(checkouts)
        report("8 nodes", [measure(TOP, ["--nodes", "8"])])
        large_fabrics(Path(scratch))
    return 0
