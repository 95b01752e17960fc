# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The manual's page, what programs are told, and how failures are named."""

import re

import pytest

from bench.consumers import ISER, NFS, NFS_DAEMONS, NVME, RDS, SRP
from fabric import ipoib, loopback_traffic
from faults import ASYNC_EQ, Card, Log
from halves import PAIR
from launcher import Failure
from manual import follow
from storage import (FAST_PAIR, connections, move_data, restart_fabric,
                     session)

INVALID_REQUEST = 0x10
MEM_MGT_EXTENSIONS = 1 << 21
TCP = "TCP over IPoIB"

pytestmark = pytest.mark.guests(**FAST_PAIR)


def findings(node, kind="PROBLEM"):
    job = node.run("cd /tmp && mthca-check --no-suite", check=False)
    return re.findall(f"^{kind}: +(.*)", job.stdout, re.MULTILINE)


def test_nvme_example(nodes):
    ipoib(nodes)
    output = follow(nodes, "storage.md", "An NVMe disk")
    assert re.search(r"/dev/nvme\d+n1 .* 1.07 +GB", output), output


def test_nfs_example(nodes):
    ipoib(nodes)
    nodes[0].run(f"set -e{NFS_DAEMONS}")
    assert "proto=rdma" in follow(nodes, "storage.md", "An NFS export")
    assert nodes[0].run("cat /srv/example/greeting").stdout == "hello\n"


def test_programs_are_not_offered_it(nodes):
    for node in nodes:
        assert "nop-wqe passed" in node.run(
            "cat /sys/kernel/debug/ib_mthca/*").stdout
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
def test_without_nop_wqes(nodes):
    card = Card(nodes[1])
    card.set("fail-nop-wqes", True)
    with card.restarting() as log:
        card.unbind()
        card.bind()
    assert "the self-test of NOP WQEs failed" in str(log)
    restart_fabric(nodes)

    for consumer in SRP, ISER:
        with session(nodes, consumer).attached() as link:
            move_data(link)
    link = session(nodes, NVME)
    link.serve()
    with pytest.raises(Failure):
        link.attach()
    assert "no fast registration for nvme_rdma" in str(log)
    [problem] = findings(nodes[1])
    assert "NOP WQEs" in problem and TCP in problem


@pytest.mark.spoils
@pytest.mark.guests(**PAIR, module_options=())
def test_failures_are_recognised_with_the_parameter_off(nodes):
    for consumer in NVME, NFS, ISER:
        link = session(nodes, consumer)
        link.serve()
        # iscsiadm would try for two minutes.
        link.prologue += "iscsiadm() { timeout 10 iscsiadm \"$@\"; }\n"
        with pytest.raises(Failure):
            link.attach()
    link = session(nodes, RDS)
    link.serve()
    link.attach()
    assert not link.client.run(
        f"timeout 3 {link.command('write', 1, 1, 1)}", check=False).stdout
    link.client.run("modprobe ib_srp")

    found = findings(link.client) + [
        note for note in findings(link.client, "note") if "SRP" in note]
    assert len(found) == 5, found
    for name, text in zip(("NVMe", "NFS", "iSER", "RDS", "SRP"), found):
        assert name in text and "fast_reg=1" in text and TCP in text
