# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""How long a cluster takes to start, and what it then holds of the host."""

import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from launcher import Failure

ALL_ACTIVE = """
until [ "$NODE" != 0 ] || [ "$(iblinkinfo -l | grep -c Active)" = "$1" ]; do
    sleep 1
done
[ "$NODE" != 0 ] || { grep VmRSS /proc/$(pidof opensm)/status; cat; }"""


@dataclass
class Start:
    seconds: float
    mib: dict[str, float]   # resident, by program


def resident_mib(ancestor: int) -> dict[str, float]:
    """Of a process and its descendants, by the first word of their names."""
    rows = [line.split(None, 3) for line in subprocess.check_output(
        ["ps", "-eo", "pid=,ppid=,rss=,comm="], text=True).splitlines()]
    family, totals = [str(ancestor)], Counter[str]()
    for member in family:
        for pid, parent, kib, name in rows:
            if parent == member:
                family.append(pid)
            if pid == member:
                totals[name.partition("-")[0]] += int(kib)
    return {name: kib / 1024 for name, kib in totals.items()}


def measure(top: Path, options: Sequence[str] = (),
            active_ports: int = 0) -> Start:
    """From starting that checkout's qemu/run until the command runs, or with
    `active_ports` until iblinkinfo shows so many."""
    script = ALL_ACTIVE if active_ports else \
        '[ "$NODE" != 0 ] || { echo; exec cat; }'
    started = time.monotonic()
    with subprocess.Popen(
            [top / "qemu/run", *options, "--", "sh", "-c", script, "sh",
             str(active_ports)], text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE) as launcher:
        assert launcher.stdout
        line = launcher.stdout.readline()
        start = Start(time.monotonic() - started, resident_mib(launcher.pid))
        if not line:
            raise Failure(f"{top}/qemu/run failed")
        if active_ports:
            start.mib["opensm"] = int(line.split()[1]) / 1024
    return start
