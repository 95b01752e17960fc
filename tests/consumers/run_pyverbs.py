# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs in a guest: rdma-core's tests, a process for each module.

Arguments name the tests to run; none means all that are not a vendor's own.
Prints a line of JSON for each test: its name, its outcome and the reason.
"""

import json
import os
import random
import subprocess
import sys
import unittest


class Report(unittest.TestResult):
    def say(self, test, outcome, reason=""):
        print(json.dumps([test.id(), outcome, reason]), flush=True)

    def startTest(self, test):
        # Some draw their attributes, and with them whether they are skipped.
        random.seed(test.id())

    def addSuccess(self, test):
        self.say(test, "passed")

    def addSkip(self, test, reason):
        self.say(test, "skipped", reason)

    def addError(self, test, error):
        super().addError(test, error)
        self.say(test, "failed", self.errors[-1][1])

    addFailure = addError


def each_test(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from each_test(test)
        else:
            yield test


def run_forked(module, tests):
    """A module that fails can leave objects behind that upset the next."""
    if not os.fork():
        unittest.TestSuite(tests).run(Report())
        os._exit(0)
    if status := os.wait()[1]:
        print(json.dumps([module, "failed", f"wait status {status}"]),
              flush=True)


def main(wanted):
    # Debian compresses some of them. The vendors' take long to import.
    subprocess.run("""rm -rf /tmp/pyverbs && mkdir /tmp/pyverbs &&
        cp -r /usr/share/doc/rdma-core/tests /tmp/pyverbs &&
        cd /tmp/pyverbs/tests && rm test_mlx5* test_efa* test_cuda* &&
        gunzip *.gz""", shell=True, check=True)
    sys.path[:0] = ["/tmp/pyverbs", "/tmp/pyverbs/tests"]
    sys.argv[1:] = ["--dev", *os.listdir("/sys/class/infiniband")]
    import tests
    tests.parser.parse_args()
    for module in tests.__test_modules__:
        suite = unittest.defaultTestLoader.loadTestsFromModule(module)
        run_forked(module.__name__, [test for test in each_test(suite)
                                     if not wanted or test.id() in wanted])


if __name__ == "__main__":
    main(sys.argv[1:])
