# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What an overflow of the asynchronous EQ loses is made up, without a reset.

The EQ really overflows: interrupts are masked while stray events fill it.
"""

import pytest

from fabric import eventually
from faults import ASYNC_EQ, Card, Log
from raw import BOTH_MODES, dialogue, each_card
from two_cards import ACTIVATE, load_for, script

pytestmark = pytest.mark.ib_cluster(**BOTH_MODES)

ESTABLISHED, OVERFLOW, NO_SUCH_QP = 0x02, 0x0f, 0xfffffe
ASYNC_ENTRIES = 1024
EXPECTED = sorted([
    "port: port error",
    "small-cq: CQ error",
    "srq: SRQ limit reached",
    "listener: communication established",
    "victim: local work queue catastrophic error",
    "overrunning: local work queue catastrophic error",
    "draining: send queue drained",
    "leaving: last WQE reached",
    "migrating: path migrated"])


def events(program, count):
    return sorted(program.ask(count).split(";")[:-1])


def mask_interrupts(hca, masked):
    """Commands then take a second each."""
    hca.run(f"setpci -s {hca.address} CAP_MSIX+2.w={4000 * masked}:4000")


@each_card
def test_lost_events_are_made_up_once(node, index):
    hca = Card(node, index)
    load_for(hca)
    hca.run(script(ACTIVATE, hca))
    resets, log = hca.get("resets"), Log(node)
    with dialogue(node, "event-maker") as program:
        assert program.hear() == "ready"
        mask_interrupts(hca, True)
        for _ in range(ASYNC_ENTRIES):
            hca.set("inject-event", f"{ASYNC_EQ}:{ESTABLISHED}:{NO_SUCH_QP}")
        program.ask("cause")
        hca.set("link1-up", False)
        assert events(program, 0) == []

        mask_interrupts(hca, False)
        assert events(program, len(EXPECTED)) == EXPECTED
        assert f"EQ {ASYNC_EQ} overflowed" in str(log)

        # One more check is over when the one after it asks about a port.
        for command in "QUERY_SRQ", "MAD_IFC":
            hca.hold(command)
            hca.set("inject-event", f"{ASYNC_EQ}:{OVERFLOW}:0")
            eventually(hca.held)
        hca.release()
        assert events(program, 0) == []
    assert hca.get("resets") == resets
    hca.set("link1-up", True)
    hca.run("modprobe -r ib_mthca")
