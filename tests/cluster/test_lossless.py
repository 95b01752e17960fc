# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Two guests send to a third, and nothing is lost however slow that one is."""

import time
from contextlib import contextmanager
from itertools import product

import pytest

from clusters import counters
from fabric import eventually, lid

pytestmark = pytest.mark.ib_cluster(nodes=4, cpus=1, peer_card="tavor")

SENDERS, RECEIVER = (1, 2), 3
# Far longer than RC's timeout of 67 ms, with no retry
STALL_SECONDS = 6
GO = "until [ -e /tmp/go ]; do sleep 0.1; done"


def start_floods(nodes, loads):
    """Returns each receiving job with its count, and the sending ones."""
    nodes.run("rm -f /tmp/go")
    receiving, sending = [], []
    for tcp_port, (sender, (transport, count, size)) in enumerate(
            product(SENDERS, loads), 18700):
        flood = f"flood {transport} {count} {size} {tcp_port}"
        receiving.append((nodes[RECEIVER].start(flood), count))
        sending.append((nodes[sender], nodes[sender].start(
            f"{GO} | {flood} node{RECEIVER}")))
    eventually(lambda: all(job.stdout for _, job in sending))
    return receiving, sending


@contextmanager
def head_start(nodes):
    """The senders begin while the receiver is stopped.

    Yields a function that gives the bytes that each has sent.
    """
    senders = [nodes[number] for number in SENDERS]
    before = counters(senders, "port_xmit_data")
    nodes[RECEIVER].qmp("stop")
    try:
        for node in senders:
            node.run("touch /tmp/go")
        yield lambda: [new - old for old, new in zip(
            before, counters(senders, "port_xmit_data"))]
    finally:
        nodes[RECEIVER].qmp("cont")


def check_all_arrive(nodes, receiving, sending):
    for node, job in sending:
        node.wait(job)
    for job, count in receiving:
        assert nodes[RECEIVER].wait(job).stdout == f"{count} arrived\n"


@pytest.mark.parametrize("load", [("uc", 64, 1 << 20), ("ud", 16000, 2048)],
                         ids=["uc", "ud"])
def test_two_to_one(nodes, load):
    floods = start_floods(nodes, [load])
    with head_start(nodes) as sent:
        eventually(lambda: min(sent()) > 64 << 10 and sent() == sent())
    check_all_arrive(nodes, *floods)


def test_senders_wait_for_a_stalled_guest_and_can_still_be_managed(nodes):
    receiving, sending = start_floods(
        nodes, [("rc", 4, 4096), ("uc", 8, 1 << 20), ("ud", 1000, 2048)])
    with head_start(nodes) as sent:
        time.sleep(STALL_SECONDS)
        for number in SENDERS:
            assert f"node{number}" in nodes[0].run(
                f"smpquery -t 5000 nodedesc {lid(nodes[number])}").stdout
        sizes = sent()
    check_all_arrive(nodes, receiving, sending)
    assert all(0 < size < 2 << 20 for size in sizes)
