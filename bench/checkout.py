# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Another commit of the project, to measure beside this one."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from launcher import TOP, Failure

RELEASE = "d5072d5"


@contextmanager
def unpacked(commit: str) -> Iterator[Path]:
    archive = subprocess.run(["git", "archive", "--end-of-options", commit],
                             cwd=TOP, stdout=subprocess.PIPE)
    if archive.returncode:
        raise Failure(f"this clone does not have the commit {commit}")
    with tempfile.TemporaryDirectory(prefix="mthca-ng-") as folder:
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout,
                       check=True)
        yield Path(folder)
