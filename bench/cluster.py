# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measure how long clusters take to start on this host, and their memory."""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from launcher import TOP, options

from .checkout import RELEASE, unpacked
from .comparison import markdown
from .fat_tree import fat_tree
from .startup import STARTED, Start, measure, virtme_seconds

ONE_NODE_GOAL, EIGHT_NODES_GOAL = 2.5, 4
MOST_MIB_FOR_A_NODE = 120
LEAF_HOSTS = 8

# Each node exchanges checked traffic with one on another leaf, and then tells
# node 0 through the shared folder.
EXCHANGE = """
wire="mthca-wire --rounds 1 --max-size 4096 --wait 600"
if [ $((NODE % 2)) = 0 ]; then
    $wire
else
    until $wire 192.0.2.$NODE 2>/tmp/errors; do
        grep -qi connect /tmp/errors || { cat /tmp/errors >&2; exit 1; }
        sleep 1
    done
fi >/tmp/results
[ $(grep -c ': ok' /tmp/results) = 5 ]
touch passed$NODE
until [ $NODE != 0 ] || [ $(ls | grep -c passed) = $NODES ]; do sleep 1; done
""" + STARTED


def medians(checkouts: Sequence[Path], options: Sequence[str],
            runs: int) -> list[Start]:
    """In turns, so that a change in the host's load falls on each."""
    rounds = [[measure(top, options) for top in checkouts]
              for _ in range(runs)]
    return [Start(statistics.median(start.seconds for start in starts),
                  statistics.median(start.mib for start in starts))
            for starts in zip(*rounds)]


def fat_tree_exchange(guests: int) -> Start:
    with tempfile.TemporaryDirectory(prefix="mthca-ng-") as folder:
        tree = Path(folder, "tree")
        tree.write_text(fat_tree(-(-guests // LEAF_HOSTS), LEAF_HOSTS,
                                 LEAF_HOSTS // 2))
        return measure(TOP, ["--nodes", str(guests), "--topology", str(tree),
                             "--share", folder, "--timeout", "1800"], EXCHANGE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_version(parser)
    parser.add_argument("--beside", metavar="COMMIT", default=RELEASE,
                        help="the goals are for the default, %(default)s")
    parser.add_argument("--guests", type=int, choices=(16, 32, 64, 128),
                        default=64, help="in the fat tree; default: 64")
    chosen = parser.parse_args()
    with unpacked(chosen.beside) as other:
        # This builds what is missing.
        medians([other, TOP], ["--switch"], 1)
        one = medians([other, TOP], [], 5)
        eight = medians([other, TOP], ["--nodes", "8"], 3)
    added = [(many.mib - first.mib) / 7 for first, many in zip(one, eight)]
    rows = [["", chosen.beside, "This checkout", "Ratio", "Goal"]]
    missed = []
    for what, (old, new), goal in (("1 node", one, ONE_NODE_GOAL),
                                   ("8 nodes", eight, EIGHT_NODES_GOAL)):
        ratio = old.seconds / new.seconds
        rows.append([f"{what}, seconds", f"{old.seconds:.1f}",
                     f"{new.seconds:.1f}", f"{ratio:.1f}", str(goal)])
        missed += [what] * (ratio < goal)
    rows.append(["Each further node, MiB", *(f"{mib:.0f}" for mib in added),
                 f"{added[0] / added[1]:.1f}", f"{MOST_MIB_FOR_A_NODE} MiB"])
    missed += ["memory"] * (added[1] > MOST_MIB_FOR_A_NODE)
    print(markdown(rows), flush=True)

    print(f"virtme-ng, with no card: {virtme_seconds():.1f} s", flush=True)
    measure(TOP, ["--systemd"])
    systemd = measure(TOP, ["--systemd"])
    print(f"1 node with --systemd: {systemd.seconds:.1f} s", flush=True)
    tree = fat_tree_exchange(chosen.guests)
    print(f"{chosen.guests} guests behind a fat tree have exchanged checked "
          f"traffic after {tree.seconds:.0f} s, in {tree.mib:.0f} MiB")
    if missed and chosen.beside == RELEASE:
        print("Goals missed:", ", ".join(missed))
        return 1
    return 0
