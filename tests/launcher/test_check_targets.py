# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The make targets that run the tests, tried on a tree of planted ones."""

import os
import re
import shutil
import subprocess

import pytest

from launcher import TOP

PLANTED = {
    "lint": "@pytest.mark.quick\ndef test_quick(): pass",
    "verbs": "def test_usual(): pass\n"
             "@pytest.mark.full\ndef test_long(): pass",
    "brand_new": "def test_new(): pass"}


@pytest.fixture
def tree(tmp_path):
    tree = tmp_path / "a tree"
    shutil.copytree(TOP / "qemu/launcher", tree / "qemu/launcher")
    (tree / "tests/support").mkdir(parents=True)
    (tree / "bench").mkdir()
    for name in ("Makefile", "setup.cfg", "tests/check", "tests/conftest.py",
                 "bench/variant.py", "VERSION"):
        shutil.copy(TOP / name, tree / name)
    (tree / "tests/support/line_coverage.py").touch()
    for name, text in PLANTED.items():
        plant(tree, name, text)
    return tree


def plant(tree, name, text):
    (tree / "tests" / name).mkdir(exist_ok=True)
    (tree / f"tests/{name}/test_{name}.py").write_text(
        f"import os, pytest\n{text}\n")


def make(tree, *argv):
    return subprocess.run(
        ["make", "--assume-old=host-tools", *argv], cwd=tree, text=True,
        env={"PATH": "/usr/bin:/bin"}, capture_output=True)


@pytest.mark.parametrize("argv, tests", [
    (["check-quick"], "quick"),
    (["check"], "new quick usual"),
    (["check-all"], "long new quick usual"),
    (["check-all", "AREA=brand_new"], "new"),
    (["check-all", "AREA=Verbs, lint"], "long quick usual")],
    ids=["quick", "check", "all", "one-area", "two-areas"])
def test_each_test_runs_once(tree, argv, tests):
    result = make(tree, *argv)
    assert result.returncode == 0, result.stdout + result.stderr
    assert sorted(re.findall(r"::test_(\w+) PASSED", result.stdout)) == \
        tests.split()
    assert result.stdout.endswith(f"\n{len(tests.split())} passed, 0 failed\n")


@pytest.mark.parametrize("target, name, text, cause", [
    ("check", "lint", "def test_it(): assert 0", ": test_lint test_it"),
    ("check", "abi", "def test_it(): assert 0", ": test_abi test_it"),
    ("check", "lint", "def test_it(): os._exit(1)", "ended with status 1"),
    ("check-all", "abi", "import no_such_module", "FAILED in abi")],
    ids=["host", "guests", "crash", "import"])
def test_a_failure_is_named_and_stops_no_other_part(tree, target, name, text,
                                                    cause):
    plant(tree, name, text)
    result = make(tree, target)
    assert result.returncode != 0
    assert cause in result.stdout and "test_usual PASSED" in result.stdout
    assert re.search(r"\n\d+ passed, [1-9] failed\n$", result.stdout)


def test_two_files_run_side_by_side(tree):
    for name, mode in ("verbs", "r"), ("brand_new", "w"):
        plant(tree, name, "import signal\ndef test_it():\n"
              f"    signal.alarm(200); open('pipe', '{mode}').close()")
    os.mkfifo(tree / "pipe")
    assert make(tree, "check").stdout.endswith("\n3 passed, 0 failed\n")


def test_unknown_area(tree):
    result = make(tree, "check-all", "AREA=it's")
    assert result.returncode != 0
    assert "not one of the areas: brand_new, lint, verbs" in result.stderr


def test_help_names_every_target(tree):
    phony = re.findall(r"^\.PHONY:(.*)", (tree / "Makefile").read_text(), re.M)
    assert sorted(re.findall(r"^  (\S+)", make(tree, "help").stdout, re.M)) \
        == sorted(" ".join(phony).split())
