# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Temporary folders. One whose launcher was killed goes with the next."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "mthca-ng-"
# It has this name only once its launcher holds its lock.
IN_USE = ".in-use"


def _remove_abandoned() -> None:
    for mark in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/{IN_USE}"):
        # The folder may be locked, another user's, or gone by now.
        with suppress(OSError):
            if mark.parent.lstat().st_uid == os.getuid():
                with open(mark) as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(mark.parent)


@contextmanager
def folder() -> Iterator[Path]:
    _remove_abandoned()
    with (tempfile.TemporaryDirectory(prefix=PREFIX) as name,
          open(Path(name, "lock"), "w") as lock):
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(name, "lock").rename(Path(name, IN_USE))
        yield Path(name)
