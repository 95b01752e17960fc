# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Build results, stored under a hash of what they were made from."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from . import TOP, Failure, space
from .streams import say as say     # the pytest plugin puts its own here

KEEPER = Path(__file__).with_name("keeper.py")
PROGRESS_SECONDS = 15
UNUSED_SECONDS = 30 * 24 * 3600
IN_USE_SECONDS = 600
KEY = "[0-9a-f]" * 16
BUILD_PRODUCTS = (".*", "*.o", "*.ko", "*.mod", "*.mod.c", "modules.order",
                  "*.pyc")


def location() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(base).absolute() / "mthca-ng"


def directory() -> Path:
    location().mkdir(parents=True, exist_ok=True)
    return location()


def digest(sources: Sequence[str], facts: Sequence[str]) -> str:
    """Hash `facts` and the files at or below `sources` in the checkout."""
    state = hashlib.sha256(repr(list(facts)).encode())
    for source in sources:
        for path in sorted([TOP / source, *(TOP / source).rglob("*")]):
            if path.is_file() and not any(
                    fnmatch(path.name, name) for name in BUILD_PRODUCTS):
                state.update(bytes(path.relative_to(TOP)) + b"\0")
                state.update(hashlib.sha256(path.read_bytes()).digest())
    return state.hexdigest()[:16]


@contextmanager
def locked(name: str) -> Iterator[int]:
    with open(directory() / f"{name}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another build of {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


def entry(name: str, key: str,
          command: Callable[[Path], list[str]]) -> Path:
    """Return the entry, first running command(folder) to fill it if need be.
    """
    return filled(name, key, lambda folder, lock: _build(
        name, command(folder), lock))


def filled(name: str, key: str, fill: Callable[[Path, int], None]) -> Path:
    """The folder takes its final name only once fill(folder, lock) is done."""
    final = directory() / f"{name}-{key}"
    if not final.exists():
        with place().writing(), locked(name) as lock:
            if not final.exists():
                _fill(name, final, fill, lock)
    final.touch()
    return final


def _remove(folder: Path) -> None:
    """Even if a build has made a part of it read-only."""
    for parent, children, _ in os.walk(folder):
        for child in children:
            if not (path := Path(parent, child)).is_symlink():
                path.chmod(0o700)
    if folder.exists():
        shutil.rmtree(folder)


def _prune(name: str, partial: Path) -> None:
    for old in directory().glob(f"{name}-{KEY}"):
        if time.time() - old.stat().st_mtime > UNUSED_SECONDS:
            _remove(old.rename(partial))


def trim(ending: str, most_bytes: int) -> None:
    """Remove the entries with such names that were used longest ago."""
    with locked(f"{ending}.trim"):
        held = 0
        for old in sorted(directory().glob(f"*{ending}-{KEY}"), reverse=True,
                          key=lambda path: path.stat().st_mtime):
            held += sum(file.stat().st_blocks * 512 for file in old.iterdir())
            if (held > most_bytes
                    and time.time() - old.stat().st_mtime > IN_USE_SECONDS):
                trash = old.with_name(f"{ending}.trash")
                _remove(trash)
                _remove(old.rename(trash))


def _fill(name: str, final: Path, fill: Callable[[Path, int], None],
          lock: int) -> None:
    partial = final.with_name(f"{name}.partial")
    _remove(partial)
    _prune(name, partial)
    partial.mkdir()
    try:
        try:
            fill(partial, lock)
        finally:
            # On a full disk no log says so, and a result may be cut short.
            place().check()
        partial.rename(final)
    finally:
        _remove(partial)


def _build(name: str, argv: list[str], lock: int) -> None:
    log = directory() / f"{name}.log"
    say(f"building {name}")
    if _run(name, argv, log, lock):
        raise _failure(name, log)


def place() -> space.Place:
    return space.Place(directory(), "the cache (XDG_CACHE_HOME chooses "
                                    "another)")


def _failure(name: str, log: Path) -> Failure:
    lines = [f"building {name} failed:", _tail(log, 40),
             f"The whole log is {log}"]
    # The recipe may have removed what filled the disk.
    if space.is_blamed(log.read_text(errors="replace")):
        lines += ["The host ran out of space.", place().free(),
                  space.temporary().free()]
    return Failure("\n".join(lines))


def _run(name: str, argv: list[str], log: Path, lock: int) -> int:
    """Leaving closes the keeper's input, which ends the build. The keeper
    shares the lock, so the next build waits until this one has gone."""
    started = time.monotonic()
    with open(log, "w") as output, subprocess.Popen(
            [sys.executable, "-I", KEEPER, *argv], stdin=subprocess.PIPE,
            stdout=output, stderr=output, pass_fds=[lock],
            start_new_session=True, umask=0o022) as keeper:
        while True:
            try:
                return keeper.wait(PROGRESS_SECONDS)
            except subprocess.TimeoutExpired:
                seconds = time.monotonic() - started
                say(f"{name}, {seconds:.0f} s: {_tail(log, 1)[:70]}")


def _tail(log: Path, lines: int) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
