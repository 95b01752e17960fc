# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Line coverage of the driver and the provider, by gcovr.

Each debug guest leaves a tracefile, named after the build of the driver that
it ran. The report joins those of today's build.
"""

import base64
import subprocess
import sys
import uuid
from pathlib import Path

from launcher import builds, sandbox

GOAL = 90

# The files' size reads as 0, which tar would believe and cp does not.
FETCH_COUNTERS = """set -e
cd /sys/kernel/debug/gcov/tmp/build 2>/dev/null || exit 0
mkdir -p /tmp/gcov
find drivers -name '*.gcda' -exec cp --sparse=never --parents -t /tmp/gcov {} +
tar -C /tmp/gcov -c . | base64"""
# gcov misses the kernel's headers here, which do not count anyway. Counters
# are not atomic, so two CPUs can make a count negative.
TRACE_DRIVER = """cp -r /in/notes /tmp/build && cd /tmp/build
cp -r /src/{drivers,compat,include} . && tar -xof -
gcovr --filter drivers/ --exclude '.*/tests/' --merge-mode-functions separate \
    --gcov-ignore-errors all \
    --gcov-ignore-parse-errors negative_hits.warn_once_per_file --json """
REPORT = f"gcovr --merge-mode-functions separate --fail-under-line {GOAL}"
# gcov writes beside the sources, and /src is read-only.
REPORT_PROVIDER = f"""cp -r userspace drivers include /tmp
cd /tmp/userspace/tests/unit
make -s -j2 O=out CFLAGS='-Og --coverage' check
{REPORT} --root /tmp --filter /tmp/userspace/provider/ out/provider"""


def _run(script, folder, counters=b"", read={}):
    folder.mkdir(parents=True, exist_ok=True)
    return subprocess.run(
        sandbox.command(["bash", "-ec", script], read=read,
                        write={"/out": folder.resolve()}),
        input=counters).returncode


def _build():
    return builds.driver("debug", ())


def save_driver(node, folder):
    """What has run since the debug kernel booted, through any unloading."""
    if counters := base64.b64decode(node.run(FETCH_COUNTERS).stdout):
        assert not _run(
            f"{TRACE_DRIVER} /out/{_build().name}-{uuid.uuid4()}.json",
            folder, counters, {"/in/notes": _build() / "gcov"})


def report(folder):
    """Prints the lines that never ran. True if both parts reach the goal."""
    return not any([
        _run(f"{REPORT} --add-tracefile '/out/{_build().name}-*'", folder),
        _run(REPORT_PROVIDER, folder)])


if __name__ == "__main__":
    sys.exit(not report(Path(sys.argv[1])))
