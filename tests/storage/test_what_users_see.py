# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What programs are told, and how failures are named."""

import re

import pytest

from bench.consumers import ISER, NFS, NVME, SRP
from fabric import eventually, loopback_traffic
from faults import ASYNC_EQ, INVALID_REQUEST, Card, Log
from storage import (FAST_PAIR, assert_refused, connections, findings,
                     move_data, reload, session)

MEM_MGT_EXTENSIONS = 1 << 21
TCP = "TCP over IPoIB"

pytestmark = pytest.mark.ib_cluster(**FAST_PAIR)


def nop_verdict(node):
    report = node.run("cat /sys/kernel/debug/ib_mthca/*.0").stdout
    return re.search(r"nop-wqe (\w+)", report)[1]


def test_programs_are_not_offered_it(nodes):
    for node in nodes:
        eventually(lambda: nop_verdict(node) == "passed")
        flags = re.findall(r"device_cap_flags(?:_ex)?:\s+(\w+)",
                           node.run("ibv_devinfo -v").stdout)
        assert [int(word, 16) & MEM_MGT_EXTENSIONS for word in flags] == [0, 0]
        loopback_traffic(node)


def test_a_send_with_invalidate_is_named(nodes):
    """tests/model shows that such a packet causes this event."""
    link = session(nodes, NVME)
    others = connections(link.client)   # RDS keeps its connection for good
    with link.attached():
        log = Log(link.client)
        # Only a QP that has registered a region gets the message.
        qpns = connections(link.client) - others
        assert qpns
        for qpn in qpns:
            link.client.set("inject-event",
                            f"{ASYNC_EQ}:{INVALID_REQUEST}:{qpn}")
        log.wait(f"nvme_rdma got .* QP ({'|'.join(map(hex, qpns))}), "
                 ".*send with invalidate")
        move_data(link)
    [problem] = findings(link.client)
    assert "send with invalidate" in problem and TCP in problem
    link.client.run("dmesg --clear")


@pytest.mark.spoils
def test_verdict_on_nop_wqes(nodes):
    """The first card has them, and the others only seem to."""
    card = Card(nodes[1])
    for lack, verdict in (("sends-on-closed-port", "passed"),
                          ("nop-wqe-order", "failed")):
        card.set("lacks", lack)
        reload(nodes, "fast_reg=1")
        eventually(lambda: nop_verdict(nodes[1]) in ("passed", "failed"))
        assert nop_verdict(nodes[1]) == verdict, lack


@pytest.mark.spoils
def test_without_nop_wqes(nodes):
    log = Log(nodes[1])
    nodes[1].set("fail-nop-wqes", True)
    reload(nodes, "fast_reg=1")
    log.wait("the self-test of NOP WQEs failed")

    for consumer in SRP, ISER:
        with session(nodes, consumer).attached() as link:
            move_data(link)
    for consumer in NVME, NFS:
        assert_refused(session(nodes, consumer), "which needs NOP WQEs")
    [problem] = findings(nodes[1])
    assert "NOP WQEs" in problem and TCP in problem


# The model cannot send with invalidate. A misaligned atomic draws the same
# refusal and the same event from the client's card.
NEWER_SERVER = (
    "drivers/infiniband/hw/mthca/verbs/send.c",
    "\tspin_lock_irqsave(&sq->lock, flags);\n", """
    struct ib_sge word;
    struct ib_atomic_wr odd = { .remote_addr = 1 };

    for (const struct ib_send_wr *each = first; each; each = each->next) {
        if (each->opcode != IB_WR_SEND_WITH_INV)
            continue;
        word = each->sg_list[0];
        word.length = 8;
        odd.wr = *each;
        odd.wr.opcode = IB_WR_ATOMIC_FETCH_AND_ADD;
        odd.wr.sg_list = &word;
        odd.wr.num_sge = 1;
        first = &odd.wr;
    }
    spin_lock_irqsave(&sq->lock, flags);
""")


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(driver_edits=(NEWER_SERVER,))
def test_nfs_from_a_newer_server_fails_and_does_not_storm(nodes):
    link, log = session(nodes, NFS), Log(nodes[1])
    link.serve()
    link.server.run("head -c 64K /dev/urandom >/srv/nfs/file")
    link.attach()
    read = link.client.run("dd if=/mnt/file of=/dev/null bs=4k iflag=direct",
                           60, check=False)
    assert read.status, read.stderr
    log.wait("refusing the NFS client, whose server sends with invalidate")
    made = link.client.run("awk '/xprt:/ { print $5 }' /proc/self/mountstats")
    assert int(made.stdout) < 10
