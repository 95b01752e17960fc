# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our driver under KASAN, UBSAN, lockdep, kmemleak and DMA debugging."""

import re

import pytest

from halves import driver_in_use
from launcher import TOP

pytestmark = pytest.mark.guests(kernel="debug", bring_up=False)

TRAFFIC = """set -e
ibv_rc_pingpong -c -e -n 20 &
NODE=1 guest-pair ibv_rc_pingpong -c -e -n 20
wait $!"""
UNLOAD = "killall -KILL --wait opensm && rmmod ib_mthca"
# kmemleak reports only what is 5 s old and unchanged since an earlier scan.
LEAKS = """cd /sys/kernel/debug
echo scan >kmemleak && sleep 5 && echo scan >kmemleak && cat kmemleak"""


@pytest.mark.parametrize("card", ["arbel"])
def test_kunit(node, card):
    declared = {name for source in (TOP / "kunit").glob("*.c") for name in
                re.findall(r"kunit_suite \w+ = {\s+\.name = \"(.*)\"",
                           source.read_text())}
    report = node.run("modprobe ib_mthca_kunit && "
                      "cat /sys/kernel/debug/kunit/*/results && "
                      "modprobe -r ib_mthca_kunit").stdout
    assert "not ok" not in report, report
    assert "# SKIP" not in report, report
    assert declared
    assert set(re.findall(r"^ok \d+ (.*)$", report, re.MULTILINE)) == declared


@pytest.mark.parametrize("card", [
    "arbel", pytest.param("tavor", marks=pytest.mark.full)])
def test_ten_loads_with_an_opensm_sweep_and_traffic(node, card):
    for _ in range(10):
        node.run("rdma-up")
        assert driver_in_use(node) == "ng"
        assert node.run(TRAFFIC).stdout.count("20 iters in") == 2
        node.run(UNLOAD)
    assert node.run(LEAKS).stdout == ""
    node.run("grep -x 0 /sys/kernel/debug/dma-api/error_count")
    # Either checker may switch itself off, and would then report nothing.
    node.run("grep -x N /sys/kernel/debug/dma-api/disabled")
    node.run(r"grep 'debug_locks: *1$' /proc/lockdep_stats")
