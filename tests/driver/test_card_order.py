# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Two cards appear in PCI order, whichever of them is ready first."""

import pytest

from fabric import eventually
from faults import Card
from raw import BOTH_MODES

pytestmark = pytest.mark.ib_cluster(**BOTH_MODES)

LOAD = "modprobe -a ib_uverbs ib_umad ib_ipoib ib_mthca"
OWNERS = """cd /sys/class
readlink -f net/ib0/device infiniband_verbs/uverbs0/device \\
    infiniband_mad/umad0/device \\
    infiniband/$(ibv_devinfo -l | awk 'NR == 2 { print $1 }')/device"""


def load_with_a_slow_first_card(node, fail=False):
    slow, quick = Card(node, 0), Card(node, 1)
    node.run("modprobe -r ib_mthca")
    slow.hold("RUN_FW")
    job = node.start(LOAD)
    # The second card gets as far as it may while the first has hardly begun.
    eventually(lambda: slow.held() and quick.get("regions"))
    commands = None
    while commands != (commands := quick.get("commands")):
        node.run("sleep 0.5")
    slow.set("fail-command", int(fail))
    slow.release()
    node.wait(job)
    return {path[-12:] for path in node.run(OWNERS).stdout.split()}


def test_the_first_card_comes_first(node):
    assert load_with_a_slow_first_card(node) == {Card(node, 0).address}
    node.run("modprobe -r ib_ipoib")


def test_a_card_that_fails_holds_up_no_other(node):
    assert load_with_a_slow_first_card(node, True) == {Card(node, 1).address}
    node.run("modprobe -r ib_ipoib ib_mthca")
