# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The files that a run writes on the host: room for them, and keeping logs."""

import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import Failure, cache, space

CHECK_SECONDS = 1
COPY_SECONDS = 0.2
OUR_LOG = re.compile(r"(console\d+|qemu\d+|fabric|kvm|reasons)\.log")
CAPTURE_FAILED = re.compile("cannot write the capture: (.*)")


class Outputs:
    def __init__(self, work: Path, logs: Path | None,
                 capture: Path | None) -> None:
        """Fails now, and not after the run, if they cannot be written."""
        self._work = work
        self._logs = logs
        self._capture = capture
        self._checked = 0.0
        self._copied: dict[Path, int] = {}      # bytes, by the copy's path
        if logs:
            self._prepare(logs)
        # It may be a pipe, or free its own room when it is emptied.
        if capture and not capture.exists():
            space.Place(capture.absolute().parent, "the capture").check()

    def watch(self) -> None:
        if time.monotonic() > self._checked + CHECK_SECONDS:
            self.check()

    def check(self) -> None:
        """QEMU drops what does not fit in a log, and that may be a warning."""
        self._checked = time.monotonic()
        space.temporary().check()
        if self._capture and (failed := CAPTURE_FAILED.search(
                (self._work / "fabric.log").read_text(errors="replace"))):
            raise Failure("cannot write the capture to "
                          f"{self._capture.absolute()}: {failed[1]}")

    @contextmanager
    def keeping_logs(self) -> Iterator[None]:
        """If they were asked for, or if the block raises Failure."""
        try:
            with self._copying_meanwhile():
                yield
        except Failure as failure:
            raise Failure(f"{failure}\n{self._keep_for_failure()}") from None
        except BaseException:
            self._keep(self._logs)
            raise
        self._keep(self._logs)

    @contextmanager
    def _copying_meanwhile(self) -> Iterator[None]:
        """So that they can be followed. The last copy reports any error."""
        ended = threading.Event()

        def copy() -> None:
            while self._logs and not ended.wait(COPY_SECONDS):
                with suppress(OSError):
                    self._copy_news(self._logs)

        copier = threading.Thread(target=copy, daemon=True)
        copier.start()
        try:
            yield
        finally:
            ended.set()
            copier.join()

    def _keep_for_failure(self) -> str:
        folder = self._logs or cache.location() / "last-failure"
        try:
            if not self._logs:
                # An earlier run may have had more nodes.
                for log in folder.glob("*.log"):
                    if OUR_LOG.fullmatch(log.name):
                        log.unlink(missing_ok=True)
            self._keep(folder)
        except (Failure, OSError) as error:
            return f"The logs could not be kept: {error}"
        return f"The logs are in {folder}"

    def _prepare(self, folder: Path) -> space.Place:
        place = space.Place(folder.absolute(), "the logs")
        with place.writing():
            folder.mkdir(parents=True, exist_ok=True)
        place.check()
        return place

    def _keep(self, folder: Path | None) -> None:
        if folder:
            with self._prepare(folder).writing():
                self._copy_news(folder)

    def _copy_news(self, folder: Path) -> None:
        for log in self._work.glob("*.log"):
            copy = folder / log.name
            # Someone may have emptied or removed the copy.
            done = self._copied.get(copy, 0)
            if not (done and copy.exists() and copy.stat().st_size == done):
                done = 0
            elif log.stat().st_size == done:
                continue
            with open(log, "rb") as old, open(copy, "ab") as new:
                new.truncate(done)
                old.seek(done)
                shutil.copyfileobj(old, new)
                self._copied[copy] = old.tell()
