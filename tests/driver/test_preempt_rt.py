# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""On PREEMPT_RT a spinlock sleeps, and all of the driver's work takes one."""

import re

import pytest

from conformance import CHECKSUMS, run_on
from fabric import copy_over_ipoib, ipoib
from halves import PAIR
from launcher import TOP

STAYS_ATOMIC = re.compile(
    r"\b(local_irq_(disable|save)|preempt_disable|get_cpu(_ptr|_var)?|"
    r"(raw|bit)_spin_lock\w*|kmap_atomic|IRQF_NO_THREAD|"
    r"guard\((irq|irqsave|preempt|raw_spinlock\w*))\b")


@pytest.mark.quick
def test_nothing_makes_the_driver_atomic_on_preempt_rt():
    sources = [path for folder in ("drivers", "compat")
               for path in (TOP / folder).rglob("*.[ch]")]
    # Every real-time kernel has what this header stands in for.
    sources.remove(TOP / "compat/include/linux/highmem.h")
    assert not [f"{path.name}: {found[0]}" for path in sources
                for found in STAYS_ATOMIC.finditer(path.read_text())]


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(kernel="realtime", **PAIR)
def test_the_suite_and_ipoib_on_debians_kernel(nodes):
    for node in nodes:
        assert "PREEMPT_RT" in node.run("uname -v").stdout
        results = run_on(node, "ng", "ng")
        assert results.failures == {}
        assert results.lacks == {CHECKSUMS}
    for mode in "datagram", "connected":
        ipoib(nodes, mode)
        for sender in 0, 1:
            copy_over_ipoib(nodes, sender)
