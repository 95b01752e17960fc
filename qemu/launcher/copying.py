# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Copying between the host and a guest. A file goes to the target, or into it
if that is a folder. A folder's content goes into the target."""

import os
import stat
import subprocess
import tempfile
import threading
from pathlib import Path, PurePosixPath
from typing import IO, Any

from . import Failure
from .guest import Guest

__tracebackhide__ = True    # pytest then points at the test's own line

CHUNK_BYTES = 64 << 10
PERMISSIONS = 0o777
UNPACK = "-x", "--no-same-owner", "--no-same-permissions", "--no-overwrite-dir"

FileName = str | os.PathLike[str]


def _tar(*arguments: FileName, **streams: Any) -> None:
    result = subprocess.run(["tar", "-f", "-", *arguments],
                            stderr=subprocess.PIPE, **streams)
    if result.returncode:
        raise Failure(result.stderr.decode(errors="replace"))


def _feed(guest: Guest, file: IO[bytes], script: str,
          name: PurePosixPath) -> None:
    job = guest.start(["sh", "-c", script, str(name)], stdin=True)
    agent = guest.agent
    errors: list[Exception] = []

    def feed() -> None:
        try:
            while not job.ended.is_set() and (data := file.read(CHUNK_BYTES)):
                agent.feed(job, data)
        except (OSError, ValueError) as error:
            errors.append(error)
        agent.feed(job, b"")

    # Feeding would wait for ever on a guest that has crashed.
    threading.Thread(target=feed, daemon=True).start()
    guest.wait(job, float("inf"))
    for error in errors:
        raise error


def _drain(guest: Guest, file: IO[bytes], script: str,
           name: PurePosixPath) -> None:
    said = bytearray()
    errors: list[Exception] = []

    def take(stream: str, data: bytes) -> None:
        try:
            (said.extend if stream == "stderr" else file.write)(data)
        except (OSError, ValueError) as error:
            errors.append(error)

    job = guest.start(["sh", "-c", script, str(name)], sink=take)
    job.output["stderr"] = said
    guest.wait(job, float("inf"))
    for error in errors:
        raise error


def to_guest(guest: Guest, source: FileName, target: FileName) -> None:
    name, place = Path(source), PurePosixPath(target)
    if name.is_dir():
        with tempfile.TemporaryFile() as archive:
            _tar("-c", ".", cwd=name, stdout=archive)
            archive.seek(0)
            _feed(guest, archive, 'mkdir -p -- "$0" && cd -- "$0" && tar '
                  + " ".join(UNPACK), place)
        return
    with open(name, "rb") as file:
        if os.fspath(target).endswith("/") or not guest.run(
                ["test", "-d", str(place)], check=False).status:
            place /= name.name
        mode = name.stat().st_mode & PERMISSIONS
        _feed(guest, file, f'install -D -m {mode:o} -- /dev/stdin "$0"', place)


def from_guest(guest: Guest, source: FileName, target: FileName) -> None:
    name, place = PurePosixPath(source), Path(target)
    mode = int(guest.run(["stat", "-Lc%f", "--", str(name)]).stdout, 16)
    if stat.S_ISDIR(mode):
        with tempfile.TemporaryFile() as archive:
            # Status 1 says only that a file, such as a log, has grown.
            _drain(guest, archive,
                   'cd -- "$0" && { tar -c . || [ $? = 1 ]; }', name)
            archive.seek(0)
            place.mkdir(parents=True, exist_ok=True)
            _tar(*UNPACK, cwd=place, stdin=archive)
        return
    if os.fspath(target).endswith("/") or place.is_dir():
        place /= name.name
    place.parent.mkdir(parents=True, exist_ok=True)
    # A copy that fails leaves the old file as it was.
    with tempfile.TemporaryDirectory(dir=place.parent) as folder:
        with open(draft := Path(folder, "draft"), "wb") as file:
            _drain(guest, file, 'cat <"$0"', name)
        draft.chmod(mode & PERMISSIONS)
        draft.replace(place)
