# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mthca-check --join: its verdict, its arithmetic, and steps that hung."""

import re
import subprocess

import pytest

from launcher import TOP, report

pytestmark = pytest.mark.host

STORED = TOP / "tests/expected/report-3.txt"


def numbered(*lines):
    text, total = "mthca-report 3\n", 0
    for number, line in enumerate(lines, 1):
        for letter in filter(str.isalnum, line):
            total = (total * 36 + int(letter, 36)) % report.CHECKSUM_MODULUS
        text += f"{{{number:04}:{total:04x}}} {line}\n"
    return text + f"{{{len(lines) + 1:04}:end}}\n"


@pytest.fixture
def join(tmp_path):
    def join(*arguments, **steps):
        for name, text in steps.items():
            if text is not None:
                (tmp_path / name).write_text(text)
        return subprocess.run(
            [TOP / "userspace/tools/mthca-check", "--join", "-o", "joined",
             *arguments, *steps], cwd=tmp_path, capture_output=True, text=True)
    return join


def said(job, label):
    return [" ".join(text.split()) for text in re.findall(
        f"^{label}: +(.*)", job.stdout, re.MULTILINE)]


def samples(setup, *rows):
    return numbered(*(f"sample: 0000:01:00.0 real {setup} {row}"
                      for row in rows))


def test_the_comparison(join):
    job = join(
        stock=samples("stock/stock", "latency us 4 3 100 3.5 5",
                      "bandwidth MB/s 900 1000 1100", "connect us 10 12 14",
                      "message-rate k/s 10 20"),
        proven=samples("proven/ours", "latency us 50"),
        full=samples("ours/ours", "latency us 2 2.5 1", "connect us 14 15 16",
                     "bandwidth MB/s 700 800 850", "message-rate k/s 30 60"))
    assert (job.returncode, job.stderr) == (0, "")
    assert said(job, "speed")[1:] == [
        "stock is the stock driver and the stock provider",
        "ours is our driver and our provider", "stock ours",
        "latency, us 4 (3-100) 2 (1-2.5) 2.00x faster",
        "bandwidth, MB/s 1000 (900-1100) 800 (700-850) 1.25x slower",
        "connect, us 12 (10-14) 15 (14-16) alike",
        "message-rate, k/s 15 (10-20) 45 (30-60) 3.00x faster"]


def test_a_change_in_the_hosts_load_is_no_difference(join):
    job = join(
        stock=samples("stock/stock", "host us 10 11 9", "latency us 4 5",
                      "bandwidth MB/s 900 1000", "connect us 10 12",
                      "message-rate k/s 10 12"),
        full=samples("ours/ours", "host us 20 19 21", "latency us 7 8",
                     "bandwidth MB/s 500 600", "connect us 30 36",
                     "message-rate k/s 20 24"))
    assert said(job, "speed")[4:] == [
        "latency, us 4.5 (4-5) 7.5 (7-8) load varied",
        "bandwidth, MB/s 950 (900-1000) 550 (500-600) load varied",
        "connect, us 11 (10-12) 33 (30-36) 3.00x slower",
        "message-rate, k/s 11 (10-12) 22 (20-24) 2.00x faster"]


def test_a_problem_that_no_step_saw_is_counted(join, tmp_path):
    job = join("--problem", "an NMI", one=numbered("PROBLEM: no link"))
    assert said(job, "PROBLEM") == ["one: no link", "an NMI"]
    assert said(job, "result") == ["2 problem(s)"]
    assert "an NMI" in (tmp_path / "joined").read_text()


def test_findings_are_said_once(join):
    both = "PROBLEM: no link", "question: B? not asked, as it rains"
    job = join(one=numbered(*both, "question: A? not asked, as it is off"),
               two=numbered(*both, "question: A? yes"))
    assert job.returncode == 1
    assert said(job, "PROBLEM") == ["one, two: no link"]
    assert said(job, "question") == ["B? not asked, as it rains", "A? yes"]


def test_steps_that_hung_or_were_damaged(join, tmp_path):
    whole = STORED.read_text()
    (tmp_path / "my log").write_text("Grüße\r\nthe last words")
    job = join("--attach", "my log", missing=None, empty="",
               early=whole[:whole.index("query-dev-lim") + 99],
               hung=whole[:whole.index("# 0 of")].rpartition("{")[0] + "\0\0",
               changed=whole.replace("uname", "unane"),
               mailed=whole.replace("\n", "\r\n> "))
    assert job.returncode == 1
    for found, wanted in zip(said(job, "PROBLEM"), [
            "missing, empty: it has left no report", "early: its report ends",
            "hung: its report ends after 'ok 1 transfer.empty_rdma",
            "changed: its report has a lost or changed line"], strict=True):
        assert found.startswith(wanted)
    assert "the last words" in (tmp_path / "joined").read_text()
    assert report.read(tmp_path / "joined") == report.read(STORED)


def test_refusals_change_nothing(join, tmp_path):
    assert join(one=numbered("driver: stock")).returncode == 0
    before = (tmp_path / "joined").read_text()
    for job, cause in [(join(), "needs the reports' names"),
                       (join("./joined"), "would overwrite"),
                       (join("."), "cannot read"),
                       (join("--attach", "none", "one"), "cannot read"),
                       (join(copy=before), "joined already")]:
        assert job.returncode == 2 and cause in job.stderr
    assert (tmp_path / "joined").read_text() == before
