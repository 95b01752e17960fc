# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running the conformance suite, and reading its results."""

import fnmatch
import re

from halves import driver_in_use, provider_of
from launcher import TOP

EXPECTED = TOP / "tests/expected"
CHECKSUMS = "UD checksum offload"
RESULT = re.compile(r"^((?:# .*\n)*)(ok|not ok) \d+ (\S+)"
                    r"(?: # SKIP needs (.*))?$", re.MULTILINE)


class Results:
    def __init__(self, job):
        results = RESULT.findall(job.stdout)
        assert f"\n1..{len(results)}\n" in job.stdout, job.stdout + job.stderr
        self.names = [name for _, _, name, _ in results]
        self.failures = {name: cause for cause, verdict, name, _ in results
                         if verdict == "not ok"}
        self.lacks = {ability for *_, ability in results if ability}
        assert job.status == bool(self.failures), job.stderr

    def listed(self, name):
        """The cases that expected/NAME.txt says must fail, and may fail."""
        must, may = set(), set()
        for line in (EXPECTED / f"{name}.txt").read_text().splitlines():
            if words := line.partition("#")[0].split():
                assert words[1:] in ([], ["sometimes"]), line
                assert (named := fnmatch.filter(self.names, words[0])), line
                (may if words[1:] else must).update(named)
        return must, must | may

    def check_against(self, name):
        expected, allowed = self.listed(name)
        assert not {name: cause for name, cause in self.failures.items()
                    if name not in allowed}
        assert not expected - self.failures.keys(), "these pass now"


def run(node, arguments="", prefix=""):
    return Results(node.run(f"{prefix} mthca-conformance {arguments}",
                            timeout=1800, check=False))


def run_on(node, driver, provider):
    run(node, "device.ports", "LD_DEBUG=libs LD_DEBUG_OUTPUT=/tmp/libs")
    assert provider_of(node, "/tmp/libs") == provider
    assert driver_in_use(node) == driver
    return run(node)
