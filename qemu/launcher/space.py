# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Naming the folder on the host whose disk is full."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import Failure

FULL = errno.ENOSPC, errno.EDQUOT
LEAST_BYTES = 64 << 10


def is_blamed(messages: str) -> bool:
    return any(os.strerror(number) in messages for number in FULL)


@dataclass(frozen=True)
class Place:
    folder: Path
    purpose: str

    def __str__(self) -> str:
        return f"{self.folder}, which is for {self.purpose}"

    def full(self) -> Failure:
        return Failure(f"the host has no space left in {self}")

    def free(self) -> str:
        return (f"{shutil.disk_usage(self.folder).free >> 20} MiB are free "
                f"in {self}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A failed write does not say which file it was for."""
        try:
            yield
        except OSError as error:
            raise self.full() if error.errno in FULL else error

    def check(self) -> None:
        """Only a trial allows for quotas, inodes and root's reserve."""
        try:
            with tempfile.TemporaryFile(dir=self.folder) as trial:
                os.posix_fallocate(trial.fileno(), 0, LEAST_BYTES)
        except OSError as error:
            if error.errno in FULL:
                raise self.full() from None


def temporary() -> Place:
    return Place(Path(tempfile.gettempdir()), "the guests' disks and logs and "
                 "for temporary files (TMPDIR chooses another)")
