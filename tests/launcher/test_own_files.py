# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The launcher removes only what it wrote."""

import subprocess
import sys
from pathlib import Path

import pytest

from fabric import eventually
from launcher import TOP, Failure, export_folder
from launcher.outputs import Outputs

pytestmark = pytest.mark.host

USUAL = ("launch", "ctl", "qemu/run", "runtime/lib/libc.so.6",
         "parts/kernel-0123abcd/vmlinuz")
EXTRAS = "parts/kernel-89abcdef/vmlinuz", "parts/layer-01234567/layer.ext4"
USERS = dict.fromkeys((
    "notes.txt", "results/1.log", "qemu/my script", "runtime/lib/mine.so",
    "parts/my-disk/root.ext4", "parts/layer-01234567/why"), "the user's")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def content(folder):
    return {str(path.relative_to(folder)): path.read_text()
            for path in folder.rglob("*")
            if path.is_file() and path.name != export_folder.LIST}


def export(folder, names, text):
    files = dict.fromkeys(names, text)
    with export_folder.replacing(folder) as partial:
        write(partial, files)
    return files


def test_a_strangers_folder_is_refused(tmp_path):
    files = dict.fromkeys(("launch", "root.ext4", "parts/list", "notes"), "")
    write(tmp_path, files)
    result = subprocess.run([TOP / "qemu/export", tmp_path], text=True,
                            capture_output=True)
    assert result.returncode == 125 and "something other" in result.stderr
    assert content(tmp_path) == files


def test_an_export_spares_what_was_added_to_the_last(tmp_path):
    export(tmp_path, USUAL + EXTRAS, "first")
    write(tmp_path, USERS)
    for text in "second", "third":
        files = export(tmp_path, USUAL, text)
        assert content(tmp_path) == files | USERS
    assert not (tmp_path / EXTRAS[0]).parent.exists()


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt/1", "results"])
def test_nor_does_it_write_over_them(tmp_path, name):
    files = export(tmp_path, USUAL, "first")
    write(tmp_path, USERS)
    with pytest.raises(Failure, match="is in the image's way"):
        export(tmp_path, (*USUAL, name), "second")
    assert content(tmp_path) == files | USERS


def test_a_damaged_list_reaches_nothing_outside(tmp_path):
    write(tmp_path, {"outside/file": "kept"})
    export(tmp_path / "image", USUAL, "first")
    (tmp_path / "image/link").symlink_to("../outside")
    with open(tmp_path / "image" / export_folder.LIST, "a") as names:
        names.write(f"../outside/file\nlink/file\n{tmp_path}/outside/file\n")
    export(tmp_path / "image", USUAL, "second")
    assert content(tmp_path / "outside") == {"file": "kept"}


@pytest.mark.parametrize("earlier", [(), USUAL + EXTRAS])
@pytest.mark.parametrize("moves", range(len(USUAL) + 2))
def test_an_interrupted_export_is_finished_by_the_next(tmp_path, monkeypatch,
                                                       earlier, moves):
    if earlier:
        export(tmp_path, earlier, "first")
    steps = iter([Path.replace] * moves)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(Path, "replace", lambda *paths: next(steps, 0)(*paths))
        export(tmp_path, USUAL, "second")
    write(tmp_path / export_folder.SCRATCH, {"left": "by SIGKILL"})
    assert export(tmp_path, USUAL, "third") == content(tmp_path)


@pytest.mark.parametrize("asked", [True, False])
def test_logs_replace_only_logs(tmp_path, monkeypatch, asked):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = tmp_path / "mthca-ng/last-failure"
    write(folder, {"console0.log": "old", "console1.log": "old", **USERS,
                   "mine.log": "kept"})
    write(tmp_path / "work", {"console0.log": "new"})
    outputs = Outputs(tmp_path / "work", folder if asked else None, None)
    with pytest.raises(Failure, match="logs are in"), outputs.keeping_logs():
        raise Failure("planted")
    assert content(folder) == {
        "console0.log": "new", "mine.log": "kept", **USERS,
        **({"console1.log": "old"} if asked else {})}


@pytest.mark.parametrize("option", ["--topology", "--card-from"])
def test_a_capture_does_not_replace_an_input(tmp_path, option):
    write(tmp_path, {"file": 'Ca 2 "a"\n[1] "b"[1]\nCa 2 "b"\n'})
    result = subprocess.run(
        [TOP / "qemu/run", option, "file", "--capture", "./file", "--",
         "true"], cwd=tmp_path, text=True, capture_output=True)
    assert result.returncode == 2 and "would overwrite file" in result.stderr


def test_logs_can_be_followed(tmp_path):
    """The command ends only once its line has been seen on the host."""
    write(tmp_path, {"qemu0.log": "an earlier run's, which was longer\n"})
    log = tmp_path / "qemu0.log"
    with subprocess.Popen(
            [sys.executable, TOP / "tests/support/guestless_run.py", "--logs",
             tmp_path, "--", "sh", "-c", "tee -a /out/qemu0.log"],
            stdin=subprocess.PIPE, bufsize=0) as launcher:
        launcher.stdin.write(b"first\n")
        eventually(lambda: log.read_text() == "first\n", 30)
        launcher.stdin.write(b"last\n")
    assert log.read_text() == "first\nlast\n" and launcher.returncode == 0
