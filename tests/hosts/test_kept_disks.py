# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""--keep: disks that outlive the run, the cache and the release."""

import fcntl
import json
import os
import shutil
import subprocess

import pytest

from launcher import TOP

# What version 1 of the format has in keep.json
VERSION_1 = {"format": "mthca-ng kept disks", "version": 1, "complete": True,
             "kernel": "older than the cache's", "driver": "ng",
             "provider": "ng", "packages": []}


def run(folder, line, *options):
    return subprocess.run(
        [TOP / "qemu/run", "--keep", folder, "--cpus", "1", *options, "--",
         "sh", "-ec", line], input="", capture_output=True, text=True)


def test_they_outlive_the_run_and_the_cache(tmp_path):
    folder, moved = tmp_path / "my disks, $HOME", tmp_path / "moved"
    try:
        first = run(folder, "echo '192.0.2.99 mine' >>/etc/hosts; "
                    "cat /etc/machine-id")
        assert first.returncode == 0, first.stderr
        assert json.loads((folder / "keep.json").read_text()) | {
            "kernel": VERSION_1["kernel"]} == VERSION_1
        folder.rename(moved)
        (moved / "keep.json").write_text(json.dumps(VERSION_1))
        second = run(moved, "[ $NODE = 0 ] || exit 0; cat /etc/machine-id; "
                     "grep -c 'mine\\|node0' /etc/hosts; modinfo -n ib_mthca",
                     "--nodes", "2")
        assert second.stdout.startswith(f"{first.stdout}2\n"), second.stderr
        assert "/updates/" in second.stdout
    finally:
        shutil.rmtree(tmp_path)


@pytest.mark.host
@pytest.mark.parametrize("record, options, cause", [
    (None, [], "has other files and no keep.json"),
    ("{", [], "keep.json is damaged"),
    ("[]", [], "keep.json is damaged"),
    (VERSION_1 | {"version": 2}, [], "has version 2, from a newer mthca-ng"),
    (VERSION_1, ["--driver", "stock"], "were made with --driver ng"),
    (VERSION_1, ["--package", "hello"], "made with other packages (none)"),
    (VERSION_1, [], "has lost root.qcow2")])
def test_a_wrong_folder_is_left_as_it_is(tmp_path, record, options, cause):
    (tmp_path / "node0.qcow2").write_text("the user's")
    if record:
        (tmp_path / "keep.json").write_text(
            record if isinstance(record, str) else json.dumps(record))
    before = {file: file.read_text() for file in tmp_path.iterdir()}
    result = run(tmp_path, "true", *options)
    assert result.returncode == 125 and cause in result.stderr
    assert {file: file.read_text() for file in tmp_path.iterdir()} == before


@pytest.mark.host
def test_one_run_at_a_time(tmp_path):
    lock = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert "another run is using" in run(tmp_path, "true").stderr
    os.close(lock)
