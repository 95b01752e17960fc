# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""How long OpenSM takes to bring up a large subnet, ours or ibsim's."""

import subprocess
from pathlib import Path

from bench.variant import Variant
from launcher import TOP, Failure, cluster

from ..fat_tree import fat_tree

PACKAGE = "ibsim-utils"
PATIENCE_SECONDS = 3600
COLUMNS = "This checkout", "ibsim in the guest", "ibsim on the host"
CARD = """modprobe -a ib_mthca ib_umad
until grep -q INIT /sys/class/infiniband/*/ports/1/state; do sleep 0.1; done
"""
IBSIM = """ibsim -s -n -N 8000 -S 256 -P 40000 /share/tree >/dev/null 2>&1 &
simulator=$!
trap 'kill $simulator' EXIT
until grep -q @sim:ctl /proc/net/unix; do kill -0 $simulator; sleep 0.1; done
wrapper=ibsim-run
"""
# OpenSM takes seconds to end, so it is timed until it says that it is done.
SWEEP = """cd "$(mktemp -d)"
export OSM_TMP_DIR=. OSM_CACHE_DIR=. TIMEFORMAT=%R
exec 3< <(exec $wrapper opensm --timeout 2000 -d 2 -f stdout 2>&1)
{ time grep -q -m 1 'SUBNET UP' <&3; } 2>&1
kill -KILL $!
"""


def seconds(folder: Path, tree: tuple[int, int, int]) -> list[float]:
    """For each of COLUMNS"""
    (folder / "tree").write_text(fat_tree(*tree))
    config = Variant(topology=folder / "tree", share=folder, bring_up=False,
                     packages=(PACKAGE,))
    with cluster.boot(config) as nodes:
        times = [nodes[0].run(["bash", "-ec", setting_up + SWEEP],
                              PATIENCE_SECONDS).stdout
                 for setting_up in (CARD, IBSIM)]
    native = subprocess.run(
        [TOP / "qemu/enter", "--package", PACKAGE, "--share", folder,
         "timeout", str(PATIENCE_SECONDS), "bash", "-ec", IBSIM + SWEEP],
        stdout=subprocess.PIPE, text=True)
    if native.returncode:
        raise Failure("OpenSM has failed under ibsim on the host")
    return [float(time) for time in (*times, native.stdout)]
