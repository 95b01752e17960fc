# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Build results, stored under a hash of what they were made from."""

import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from . import TOP, Failure
from .streams import say

PROGRESS_SECONDS = 15
UNUSED_SECONDS = 30 * 24 * 3600
BUILD_PRODUCTS = (".*", "*.o", "*.ko", "*.mod", "*.mod.c", "modules.order")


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
def locked(name: str) -> Iterator[None]:
    with open(directory() / f"{name}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another build of {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def entry(name: str, key: str,
          command: Callable[[Path], list[str]]) -> Path:
    """Return the entry, first running command(folder) to fill it if need be.

    The folder takes its final name only once it is complete.
    """
    final = directory() / f"{name}-{key}"
    if not final.exists():
        with locked(name):
            if not final.exists():
                _prune(name)
                _build(name, final, command)
    final.touch()
    return final


def _prune(name: str) -> None:
    for old in directory().glob(f"{name}-{'?' * 16}"):
        if time.time() - old.stat().st_mtime > UNUSED_SECONDS:
            shutil.rmtree(old.rename(old.with_suffix(".old")))


def _build(name: str, final: Path,
           command: Callable[[Path], list[str]]) -> None:
    partial = final.with_name(f"{name}.partial")
    log = final.with_name(f"{name}.log")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        argv = command(partial)
        say(f"building {name}")
        if _run(name, argv, log):
            raise Failure(f"building {name} failed:\n{_tail(log, 40)}\n"
                          f"The whole log is {log}")
        partial.rename(final)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _run(name: str, argv: list[str], log: Path) -> int:
    started = time.monotonic()
    with open(log, "w") as output, subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            start_new_session=True, umask=0o022) as build:
        try:
            while True:
                try:
                    return build.wait(PROGRESS_SECONDS)
                except subprocess.TimeoutExpired:
                    seconds = time.monotonic() - started
                    say(f"{name}, {seconds:.0f} s: {_tail(log, 1)[:70]}")
        finally:
            if build.poll() is None:
                os.killpg(build.pid, signal.SIGTERM)
                build.wait()


def _tail(log: Path, lines: int) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])
