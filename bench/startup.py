# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""How long a cluster takes to start, and what it then holds of the host."""

import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from launcher import Failure, builds, sandbox

# Node 0 prints a line when all is ready, and then waits for its input to end.
STARTED = '[ "$NODE" != 0 ] || { echo; exec cat; }'
VIRTME = "qemu-system-x86", "virtiofsd", "virtme-ng"
# virtiofsd insists on root's capabilities, which a namespace makes harmless.
CAPABLE = ["--unshare-user", "--cap-add", "ALL"]
# It insists on a terminal.
VIRTME_RUN = ("script -qec 'vng --run /boot/vmlinuz-* --disable-kvm --cpus 2 "
              "--memory 2G -- echo started' /dev/null")


@dataclass
class Start:
    seconds: float
    mib: float


def held_mib(ancestor: int, measure: str = "Pss") -> float:
    """By a process and its descendants. A page that they share counts once,
    unless the measure is Rss."""
    rows = [line.split() for line in subprocess.check_output(
        ["ps", "-eo", "pid=,ppid="], text=True).splitlines()]
    family = [str(ancestor)]
    for member in family:
        family += [pid for pid, parent in rows if parent == member]
    return sum(int(kib) for member in family for kib in re.findall(
        rf"^{measure}: +(\d+)",
        Path(f"/proc/{member}/smaps_rollup").read_text(), re.MULTILINE)) / 1024


def measure(top: Path, options: Sequence[str] = (),
            script: str = STARTED) -> Start:
    """From starting that checkout's qemu/run until the script prints."""
    started = time.monotonic()
    with subprocess.Popen(
            [top / "qemu/run", *options, "--", "sh", "-ec", script], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        assert launcher.stdout
        line = launcher.stdout.readline()
        seconds = time.monotonic() - started
        mib = held_mib(launcher.pid) if line else 0
    if launcher.returncode or not line:
        raise Failure(f"{top}/qemu/run {' '.join(options)} failed")
    return Start(seconds, mib)


def virtme_seconds() -> float:
    """Until a command runs, on the guests' kernel and root and with no card"""
    argv = sandbox.command(["sh", "-c", VIRTME_RUN],
                           base=builds.layer(VIRTME, "root") / "root")
    end = argv.index("--")
    started = time.monotonic()
    with subprocess.Popen([*argv[:end], *CAPABLE, *argv[end:]], text=True,
                          stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE) as virtme:
        assert virtme.stdout
        if "started" not in (line := virtme.stdout.readline()):
            raise Failure(f"virtme-ng did not run its command: {line.strip()}")
        return time.monotonic() - started
