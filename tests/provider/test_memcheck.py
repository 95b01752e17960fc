# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A field report: valgrind flagged stock's requests and its CQ sweep."""

import re
from pathlib import Path

import pytest

pytestmark = [pytest.mark.full, pytest.mark.ib_cluster(),
              pytest.mark.parametrize("card", ["arbel", "tavor"])]

# Its scheduler would otherwise let one thread starve the rest.
MEMCHECK = "valgrind --quiet --fair-sched=yes --default-suppressions=no"
# These repeat what shorter cases do, many thousands of times.
LONG_RUNS = "-x 'ring.*counter_wrap' -x 'ring.deepest*'"


def test_suite_is_silent(node, card):
    job = node.run(f"{MEMCHECK} mthca-conformance --no-fork {LONG_RUNS}",
                   timeout=3600)
    assert re.search(r"^# 0 of \d+ failed$", job.stdout, re.MULTILINE)
    assert job.stderr == ""


def test_own_faults_are_still_found(node, card):
    source = Path(__file__).with_name("uninitialised.c").read_text()
    node.run(["sh", "-c", 'printf %s "$0" | gcc -xc - -o /tmp/app -libverbs',
              source])
    report = node.run(f"{MEMCHECK} /tmp/app").stderr
    assert re.findall(r" at 0x\w+: (\w+)", report) == [
        "use_id_never_set", "use_entry_not_polled"], report
