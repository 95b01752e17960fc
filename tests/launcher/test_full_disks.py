# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""When a disk of the host's fills, the message names the folder."""

import subprocess
import sys

import pytest

from launcher import TOP, builds

RUN = TOP / "qemu/run"
GUESTLESS = [sys.executable, TOP / "tests/support/guestless_run.py"]
BUILD = [sys.executable, "-c", """import sys
from launcher import cache, cli
cli.run(lambda: cache.entry("thing", "0" * 16, lambda out: [
    "sh", "-c", sys.argv[1], "sh", str(out)]) and 0)"""]
FILL = 'cat /dev/zero >"$0/filler" 2>/dev/null;'
host = pytest.mark.host


@pytest.fixture
def small(tmp_path):
    """Runs a launcher that fails, with a small file system at tmp_path."""
    def run(size, *argv, before=""):
        result = subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-c",
             f'mount -t tmpfs -o size={size} small "$0" || exit; {before} '
             'exec "$@"', tmp_path, *argv], cwd=TOP / "qemu",
            stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert result.returncode == 125, result.stderr
        assert "still running" not in result.stderr
        return result.stderr

    builds.agent()
    return run


def test_a_guests_disk(small, tmp_path):
    errors = small("60m", RUN, "--card", "rxe", "--cpus", "1", "--timeout",
                   "100", "--", "dd", "if=/dev/urandom", "of=/root/large",
                   "bs=1M", "count=100", "conv=fsync", before='TMPDIR="$0"')
    assert f"no space left in {tmp_path}, which is for the guests'" in errors
    assert "hangs" not in errors


@host
@pytest.mark.parametrize("then", ["sleep inf", "true"])
def test_a_console_that_may_have_lost_a_warning(small, tmp_path, then):
    errors = small("1m", *GUESTLESS, "--timeout", "60", "--", "sh", "-c",
                   f"yes >>/out/qemu0.log; {then}", before='TMPDIR="$0"')
    assert f"no space left in {tmp_path}, which is for the guests'" in errors


@host
def test_the_logs_before_the_run(small, tmp_path):
    errors = small("1m", *GUESTLESS, "--logs", tmp_path, "--", "true",
                   before=FILL)
    assert f"no space left in {tmp_path}, which is for the logs" in errors
    assert "booting" not in errors


@host
@pytest.mark.parametrize("line", ["", "[ 1.0] WARNING: planted"])
def test_the_logs_after_it_hide_no_report(small, tmp_path, line):
    errors = small("1m", *GUESTLESS, "--logs", tmp_path, "--", "sh", "-c",
                   f"seq 300000 >>/out/qemu0.log; echo '{line}' "
                   ">>/out/console0.log")
    assert f"no space left in {tmp_path}, which is for the logs" in errors
    assert ("the kernel warned" in errors) == bool(line)


def test_the_capture(small, tmp_path):
    errors = small("128k", RUN, "--cpus", "1", "--capture", tmp_path / "pcap",
                   "--timeout", "100", "--", "sh", "-c",
                   "while :; do smpquery -D nodeinfo 0,1; done")
    assert f"the capture to {tmp_path}/pcap: No space left" in errors


@host
@pytest.mark.parametrize("script, cause", [
    ('cat /dev/zero >"$1/large"', "no space left in"),
    ('cat /dev/zero >"$1/large"; true', "no space left in"),
    ('echo; cat /dev/zero >"$1/large"; rm "$1/large"; false',
     "MiB are free in")])
def test_the_cache_during_a_build(small, tmp_path, script, cause):
    errors = small("1m", *BUILD, script, before='XDG_CACHE_HOME="$0"')
    assert f"{cause} {tmp_path}/mthca-ng, which is for the cache" in errors


def test_an_export(small, tmp_path):
    errors = small("1m", TOP / "qemu/export", tmp_path)
    assert f"no space left in {tmp_path}, which is for the image" in errors
