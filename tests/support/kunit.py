# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Judging what KUnit reports."""

import re

from launcher import TOP


def check(report):
    """Every suite in kunit/ has run, and passed with no case skipped."""
    print(report)
    declared = {name for source in (TOP / "kunit").glob("*.c") for name in
                re.findall(r"kunit_suite \w+ = {\s+\.name = \"(.*)\"",
                           source.read_text())}
    assert "not ok" not in report, report
    assert "# SKIP" not in report, report
    assert declared
    assert set(re.findall(r"^ok \d+ (.*)$", report, re.MULTILINE)) == declared
