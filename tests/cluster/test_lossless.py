# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Two guests send to a third, and nothing is lost however slow that one is."""

import time
from itertools import product

import pytest

from clusters import counters
from fabric import eventually, lid

pytestmark = pytest.mark.guests(nodes=4, cpus=1, peer_card="tavor")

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


def go(nodes):
    for sender in SENDERS:
        nodes[sender].run("touch /tmp/go")


def check_all_arrive(nodes, receiving, sending):
    for node, job in sending:
        node.wait(job)
    for job, count in receiving:
        assert nodes[RECEIVER].wait(job).stdout == f"{count} arrived\n"


@pytest.mark.parametrize("load", [("uc", 64, 1 << 20), ("ud", 16000, 2048)],
                         ids=["uc", "ud"])
def test_two_to_one(nodes, load):
    floods = start_floods(nodes, [load])
    go(nodes)
    check_all_arrive(nodes, *floods)


def test_senders_wait_for_a_stalled_guest_and_can_still_be_managed(nodes):
    receiving, sending = start_floods(
        nodes, [("rc", 4, 4096), ("uc", 8, 1 << 20), ("ud", 1000, 2048)])
    senders = [nodes[number] for number in SENDERS]
    before = counters(senders, "port_xmit_data")
    nodes[RECEIVER].qmp("stop")
    try:
        go(nodes)
        time.sleep(STALL_SECONDS)
        for node in senders:
            assert f"node{node.number}" in nodes[0].run(
                f"smpquery -t 5000 nodedesc {lid(node)}").stdout
        sent = [new - old for old, new in zip(
            before, counters(senders, "port_xmit_data"))]
    finally:
        nodes[RECEIVER].qmp("cont")
    check_all_arrive(nodes, receiving, sending)
    assert all(0 < size < 2 << 20 for size in sent)
