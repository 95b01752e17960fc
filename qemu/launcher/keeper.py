# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Usage: python3 keeper.py COMMAND [ARG...]

Run a build, and end all that it has started when it exits or when our input
ends. The input is a pipe from the launcher, so it ends however that dies.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.02
# mmdebstrap must remove its own files, which may belong to other user IDs.
GRACE_SECONDS = 10


def _processes(whole_tree: bool) -> set[int]:
    """Our children, and if asked for theirs too."""
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            fields = (stat / "stat").read_bytes().rpartition(b")")[2].split()
            children[int(fields[1])].append(int(stat.name))
    found = children.pop(os.getpid(), [])
    for process in found if whole_tree else []:
        found += children.pop(process, [])
    return set(found)


def _any_left() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_all() -> None:
    """What is started after the first signal may be cleaning up, so it is
    left alone until it is orphaned or late."""
    deadline = time.monotonic() + GRACE_SECONDS
    told: set[int] = set()
    while _any_left():
        late = time.monotonic() > deadline
        for process in _processes(late or not told):
            with suppress(ProcessLookupError, PermissionError):
                if late or process not in told:
                    os.kill(process,
                            signal.SIGKILL if late else signal.SIGTERM)
            told.add(process)
        time.sleep(POLL_SECONDS)


def main() -> int:
    # Orphans become our children, even those that have left the session.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: os.dup2(
        os.open(os.devnull, os.O_RDONLY), 0))
    # It inherits the cache's lock, in case we are killed too.
    build = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL,
                             close_fds=False)
    while (status := build.poll()) is None:
        if select.select([0], [], [], POLL_SECONDS)[0]:
            break
    _end_all()
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main())
