# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Two guests behind a switch, driven as a user would drive any commit's."""

import os
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from launcher import Failure

PATIENCE_SECONDS = 300


@dataclass
class Running:
    top: Path
    card: str

    @property
    def name(self) -> str:
        return f"bench-{os.getpid()}-{id(self):x}"

    def run(self, node: int, script: str) -> str:
        result = subprocess.run(
            [self.top / "qemu/ctl", "--name", self.name, "exec", str(node),
             "--", "timeout", str(PATIENCE_SECONDS), "bash", "-ec", script],
            stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if result.returncode:
            raise Failure(f"`{script}` failed with {self.card} in {self.top}:"
                          f"\n{result.stdout}{result.stderr}")
        return result.stdout

    def on_both(self, script: str) -> str:
        """Returns what node 1 prints."""
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.run, (0, 1), [script] * 2))[1]


@contextmanager
def running(top: Path, card: str, share: Path) -> Iterator[Running]:
    cluster = Running(top, card)
    with subprocess.Popen(
            [top / "qemu/run", "--name", cluster.name, "--nodes", "2",
             "--switch", "--cpus", "1", "--card", card, "--share", share,
             "--", "sh", "-c", "echo; exec sleep inf"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as launcher:
        assert launcher.stdout
        try:
            if not launcher.stdout.readline():
                raise Failure(f"{top}/qemu/run failed")
            yield cluster
        finally:
            launcher.terminate()
