# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's own tests, unmodified.

None may fail, and none that passes with stock may be skipped. They skip what
the card lacks, and dma-buf from a GPU. The connection manager's tests have
wall-clock limits of their own, so they need a machine that is not overloaded.
"""

import json
import re
from pathlib import Path

import pytest

from bench.variant import Variant


pytestmark = [pytest.mark.full, pytest.mark.ib_cluster()]

RUNNER = Path(__file__).with_name("run_pyverbs.py").read_text()

# An address for the connection manager's tests, and huge pages.
PREPARE = """set -e
echo 16 >/proc/sys/vm/nr_hugepages
modprobe ib_ipoib
ip address add 198.51.100.1/24 dev ib0
ip link set ib0 up
until [ "$(cat /sys/class/net/ib0/carrier)" = 1 ]; do sleep 0.2; done"""

# Matched against a skipped test's name and reason.
LACKING = re.compile("|".join([
    # The card has none of these.
    "RoCE", "Ethernet link layer", "XRCD", "Device memory", "ODP",
    "SRQ resize", "test_tm_", "mw_type2", "qp_ex_rc_bind_mw",
    "qp_ex_rc_atomic_write", "qp_ex_rc_flush", "All gid indices populated",
    "Create UD QP with.* extended",     # it asks for random creation flags
    "/dev/dri",                         # the guest has no GPU
]))


def run(node, *names):
    """Maps each outcome to the tests that had it, and those to the reason."""
    outcomes = {"passed": {}, "failed": {}, "skipped": {}}
    node.run(PREPARE)
    job = node.run(["python3", "-c", RUNNER, *names], timeout=1800)
    for line in job.stdout.splitlines():
        if line.startswith('["'):
            name, outcome, reason = json.loads(line)
            outcomes[outcome][name] = reason
    return outcomes


@pytest.mark.spoils
@pytest.mark.parametrize("card", ["arbel", "tavor"])
def test_pyverbs(node, guests, card):
    ours = run(node)
    assert ours["failed"] == {}
    assert ours["passed"]
    assert not {name: reason for name, reason in ours["skipped"].items()
                if not LACKING.search(f"{name} {reason}")}

    [stock] = guests.provide(Variant(card, driver="stock", provider="stock"))
    assert run(stock, *ours["skipped"])["passed"] == {}
