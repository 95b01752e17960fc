# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mthca-check's report as a stored format, and a model made from it."""

import re
import subprocess

import pytest

from launcher import TOP, Failure, report

VERSION_1 = TOP / "tests/expected/report-1.txt"
MAKE_REPORT = ("mthca-check --output /tmp/report "
               "transfer.empty_rdma_needs_no_key >&2 && cat /tmp/report")


def answers(text):
    return re.findall(r"^(?:pci-id|query-\S+) .*", text, re.MULTILINE)


def read(tmp_path, text):
    (tmp_path / "report").write_bytes(text.encode())
    return report.read(tmp_path / "report")


def report_of(*options):
    run = subprocess.run(
        [TOP / "qemu/run", *options, "--", "sh", "-c", MAKE_REPORT],
        stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_a_stored_report_boots_a_model_with_its_answers():
    """This card fails an open question, which is reported and no fault."""
    again = report_of("--card-from", VERSION_1,
                      "--card-option", "unkind=empty-write")
    assert len(answers(again)) == 5
    assert answers(again) == answers(VERSION_1.read_text())
    assert "firmware 4.6.2" in again
    assert "question: this card does not pass transfer.empty_rdma" in again
    assert "large-pages passed, using up to 2048 KiB" in again


@pytest.mark.full
@pytest.mark.parametrize("card, personality", [
    ("arbel-compat", "arbel-compat-4.6.2"), ("sinai", "sinai-1.2.0")])
def test_a_new_report_does_too(tmp_path, card, personality):
    first = report_of("--card", card,
                      "--card-option", f"personality={personality}")
    assert "question: this card does pass transfer.empty_rdma" in first
    (tmp_path / "my report").write_text(first)
    again = report_of("--card-from", tmp_path / "my report")
    assert len(answers(first)) >= 4 and answers(again) == answers(first)


def test_a_report_that_came_by_mail(tmp_path):
    text = VERSION_1.read_text()
    mailed = "\ufeff" + text.replace("\n", " \r\n")
    assert read(tmp_path, mailed) == report.read(VERSION_1)
    assert read(tmp_path, f"Hello,\n\n{text}") == report.read(VERSION_1)


@pytest.mark.parametrize("old, new, cause", [
    ("mthca-report 1\n", "", "an older mthca-check"),
    ("(?s).*", "", "not a report"),
    ("mthca-report 1", "mthca-report 2", "version 2"),
    ("pci-id .*", "cat: Permission denied", "as root"),
    ("query-fw .*\n", "", "lost its line query-fw"),
    ("(query-fw .{60})", "\\1\n", "wrapped"),
    ("pci-id 15b3:6278", "pci-id 15b3:1003", "not an InfiniHost"),
])
def test_a_report_that_cannot_serve(tmp_path, old, new, cause):
    with pytest.raises(Failure, match=cause):
        read(tmp_path, re.sub(old, new, VERSION_1.read_text()))
