# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The folder of --keep, whose disks outlive the run and the cache.

Version 1 has keep.json, which says what the disks were made from; root.qcow2,
and layer.qcow2 if there were packages; nodeN.qcow2 for each node so far; and
blank.qcow2, of which a new node's is a copy.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import Failure, builds, disks, space
from .config import Config

FORMAT, VERSION = "mthca-ng kept disks", 1
RECORD = "keep.json"
PARTIAL = ".partial"


def place(folder: Path) -> space.Place:
    return space.Place(folder, "the kept disks")


def _kernel(disk: Path) -> str:
    return (disk / "kernel").read_text().strip()


def _copy(source: Path, target: Path) -> None:
    partial = target.with_name(PARTIAL)
    with place(target.parent).writing():
        shutil.copyfile(source, partial)
        with open(partial) as written:
            os.fsync(written.fileno())
    partial.rename(target)


class Disks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._record: dict[str, Any] = {}

    def _read(self) -> None:
        path = self._folder / RECORD
        try:
            self._record = record = json.loads(path.read_bytes())
            if record["format"] != FORMAT or record["version"] < VERSION:
                raise ValueError("it has another format")
            if record["version"] > VERSION:
                raise Failure(f"{path} has version {record['version']}, from "
                              f"a newer mthca-ng; this one reads {VERSION}")
            for name in "kernel", "driver", "provider", "packages", "complete":
                record[name]
        except (ValueError, KeyError, TypeError) as error:
            raise Failure(f"{path} is damaged: {error}")

    def _write(self, **changes: object) -> None:
        self._record |= changes
        with place(self._folder).writing():
            with open(self._folder / PARTIAL, "w") as file:
                print(json.dumps(self._record, indent=1), file=file,
                      flush=True)
                os.fsync(file.fileno())
        (self._folder / PARTIAL).rename(self._folder / RECORD)

    def check(self, config: Config) -> None:
        """Before anything is built or written."""
        if not (self._folder / RECORD).exists():
            if set(os.listdir(self._folder)) - {PARTIAL, "lost+found"}:
                raise Failure(f"{self._folder} has other files and no "
                              f"{RECORD}; give --keep a folder of its own")
            return
        self._read()
        if not self._record["complete"]:
            return
        for half in "driver", "provider":
            if (had := self._record[half]) != getattr(config, half):
                raise Failure(f"the disks in {self._folder} were made with "
                              f"--{half} {had}; give that, or another folder")
        had = self._record["packages"]
        if config.packages and builds.identities(config.packages) != had:
            raise Failure(f"the disks in {self._folder} were made with other "
                          f"packages ({', '.join(had) or 'none'}); leave out "
                          "--package, or give another folder")
        for name in ["root.qcow2", *["layer.qcow2"] * bool(had)]:
            if not (self._folder / name).exists():
                raise Failure(f"{self._folder} has lost {name}, on which its "
                              "other disks lie")

    def are_made(self) -> bool:
        return bool(self._record.get("complete"))

    def have_modules_of(self, disk: Path) -> bool:
        """The kernel is the cache's, and that may be newer by now."""
        return not self.are_made() or self._record["kernel"] == _kernel(disk)

    def make(self, config: Config, parts: Mapping[str, Path]) -> None:
        if not self.are_made():
            self._write(format=FORMAT, version=VERSION, complete=False,
                        kernel=_kernel(parts["in/disk"]),
                        driver=config.driver, provider=config.provider,
                        packages=builds.identities(config.packages))
            for point, name in disks.BASES.items():
                if point in parts:
                    _copy(parts[point] / name, self._folder / name)
            _copy(disks.blank(parts), self._folder / "blank.qcow2")
            self._write(complete=True)

    def of(self, node: int) -> str:
        if not (file := self._folder / f"node{node}.qcow2").exists():
            _copy(self._folder / "blank.qcow2", file)
        return f"file=in/kept/{file.name},format=qcow2,cache=writeback"


@contextmanager
def opened(config: Config) -> Iterator[Disks]:
    assert config.keep
    with place(config.keep).writing():
        config.keep.mkdir(parents=True, exist_ok=True)
    lock = os.open(config.keep, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"another run is using the disks in {config.keep}")
        kept = Disks(config.keep)
        kept.check(config)
        yield kept
    finally:
        os.close(lock)
