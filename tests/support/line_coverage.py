# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""gcov line coverage of the driver and the provider.

Each run leaves a record in a folder: for each source file, its hash and
whether each line ran. The report joins the records of today's sources.
"""

import base64
import hashlib
import json
import os
import subprocess
import sys
import uuid
from collections import defaultdict
from functools import cache
from pathlib import Path

from launcher import TOP, builds, sandbox

GOAL = 90
PARTS = {"driver": "drivers/", "provider": "userspace/provider/"}

# The files' size reads as 0, which tar would believe and cp does not.
FETCH_COUNTERS = """set -e
cd /sys/kernel/debug/gcov/tmp/build 2>/dev/null || exit 0
mkdir -p /tmp/gcov
find drivers -name '*.gcda' -exec cp --sparse=never --parents -t /tmp/gcov {} +
tar -C /tmp/gcov -c . | base64"""
GCOV = "find . -name '*.gcda' -exec gcov --json-format --stdout {} +"
DRIVER = f"""cp -r /in/notes /tmp/build && cd /tmp/build
tar -xof - && {GCOV}"""
PROVIDER = f"""make -s -j2 -C userspace/tests/unit O=/tmp/build \
    CFLAGS='-Og --coverage' check >&2 && cd /tmp/build/provider && {GCOV}"""


@cache
def source_hashes():
    """As at the first call, which must come before anything is built."""
    return {str(path.relative_to(TOP)):
            hashlib.sha256(path.read_bytes()).hexdigest()
            for part in PARTS.values()
            for path in (TOP / part).rglob("*.[ch]")}


def _save(folder, part, script, counters=b"", read={}):
    argv = sandbox.command(["bash", "-ec", script], read=read)
    result = subprocess.run(argv, input=counters, capture_output=True)
    assert not result.returncode, result.stderr.decode()
    ran = defaultdict(dict)
    for unit in map(json.loads, result.stdout.splitlines()):
        for source in unit["files"]:
            path = Path(unit["current_working_directory"], source["file"])
            name = os.path.normpath(path).removeprefix("/tmp/build/")
            lines = ran[name.removeprefix("/src/")]
            for line in source["lines"]:
                number = line["line_number"]
                lines[number] = lines.get(number) or line["count"] > 0

    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{uuid.uuid4()}.json").write_text(json.dumps({
        name: {"hash": source_hashes()[name], "lines": lines}
        for name, lines in ran.items() if name.startswith(PARTS[part])}))


def save_driver(node, folder):
    """What has run since the debug kernel booted, through any unloading."""
    if counters := base64.b64decode(node.run(FETCH_COUNTERS).stdout):
        _save(folder, "driver", DRIVER, counters,
              {"/in/notes": builds.driver("debug", ()) / "gcov"})


def save_provider(folder):
    _save(folder, "provider", PROVIDER)


def _joined(folder):
    ran = defaultdict(lambda: defaultdict(bool))
    for record in folder.glob("*.json"):
        for name, source in json.loads(record.read_text()).items():
            if source["hash"] == source_hashes().get(name):
                for number, did in source["lines"].items():
                    ran[name][int(number)] |= did
    return ran


def report(folder):
    """Prints the lines that never ran; returns each part's percentage."""
    ran, percentages = _joined(folder), {}
    for part, prefix in PARTS.items():
        files = {name: lines for name, lines in sorted(ran.items())
                 if name.startswith(prefix)}
        for name, lines in files.items():
            if missed := sorted(n for n, did in lines.items() if not did):
                print(f"{name}: not run:", *missed)
        missing = [name for name in source_hashes() if name.startswith(prefix)
                   and name.endswith(".c") and name not in files]
        print("no lines counted in:", *missing)
        done = sum(sum(lines.values()) for lines in files.values())
        total = sum(map(len, files.values()))
        percentages[part] = 100 * done / max(total, 1)
        print(f"{part}: {done} of {total} lines, {percentages[part]:.1f}%")
    return percentages


if __name__ == "__main__":
    save_provider(Path(sys.argv[1]))
    if min(report(Path(sys.argv[1])).values()) < GOAL:
        sys.exit(f"error: line coverage is below {GOAL}%")
