# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Putting an image in a folder, which may hold an earlier one and its user's
own files. A list in the folder says which files are the image's."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import Failure

LIST = ".mthca-ng-files"
SCRATCH = ".mthca-ng-partial"


def _names(folder: Path) -> set[str]:
    """Of all files and folders below it. Links are not followed."""
    return {os.path.relpath(os.path.join(parent, name), folder)
            for parent, folders, files in os.walk(folder)
            for name in folders + files}


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def check(folder: Path) -> None:
    if (folder / LIST).is_file() or not folder.exists():
        return
    if set(os.listdir(folder)) - {SCRATCH}:
        raise Failure(f"{folder} holds something other than an image of this "
                      "release: name a new or empty folder")


def _earlier(folder: Path) -> set[str]:
    """What an earlier export wrote there."""
    if not (folder / LIST).exists():
        return set()
    return _names(folder) & set(os.fsdecode(
        (folder / LIST).read_bytes()).split("\n"))


def _record(folder: Path, names: set[str]) -> None:
    draft = folder / SCRATCH / LIST
    draft.write_bytes(os.fsencode("\n".join(sorted(names)) + "\n"))
    draft.replace(folder / LIST)


def _move_in(folder: Path) -> None:
    """The list is true at every step, so an interruption loses nothing."""
    scratch = folder / SCRATCH
    new = _names(scratch)
    old = _earlier(folder)
    for name in sorted(new):
        there = folder / name
        if os.path.lexists(there) and not (
                _is_folder(there) if _is_folder(scratch / name)
                else name in old and not _is_folder(there)):
            raise Failure(f"{there} is in the image's way, and no export "
                          "wrote it")
    _record(folder, old | new)
    for name in sorted(old - new, reverse=True):
        if not _is_folder(folder / name):
            (folder / name).unlink()
        elif not os.listdir(folder / name):
            (folder / name).rmdir()
    for name in sorted(new):
        if _is_folder(scratch / name):
            (folder / name).mkdir(exist_ok=True)
        else:
            (scratch / name).replace(folder / name)
    _record(folder, new)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder, whose files then replace the earlier image."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        lock = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, lock)
        # NFS cannot lock a folder.
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        check(folder)
        # A killed export has left one.
        shutil.rmtree(folder / SCRATCH, ignore_errors=True)
        (folder / SCRATCH).mkdir()
        stack.callback(shutil.rmtree, folder / SCRATCH, ignore_errors=True)
        yield folder / SCRATCH
        _move_in(folder)
