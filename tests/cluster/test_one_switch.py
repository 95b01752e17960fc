# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Four guests behind the switch that `--nodes 4` gives."""

import re

import pytest

from clusters import check_mpi, counters
from fabric import eventually
from halves import driver_in_use
from launcher.ping import until_answered

pytestmark = pytest.mark.ib_cluster(nodes=4, cpus=1, peer_card="tavor")
STOCK = pytest.mark.ib_cluster(driver="stock", provider="stock")

GROUP, DATAGRAMS, SIZE = "239.1.2.3", 50, 2000
IPOIB = """set -e
modprobe ib_ipoib
ip address replace 198.51.100.$((NODE + 1))/24 dev ib0
ip link set ib0 up
ip route replace 224.0.0.0/4 dev ib0
""" + until_answered("-q -c 1 198.51.100.1")
# The kernel answers a ping to any group that an interface has joined.
JOIN = f"""sysctl -qw net.ipv4.icmp_echo_ignore_broadcasts=0
ip address {{}} {GROUP}/32 dev ib0 autojoin"""


@pytest.mark.parametrize("halves", ["ng", pytest.param("stock", marks=STOCK)])
def test_mpich(nodes, halves):
    assert {driver_in_use(node) for node in nodes} == {halves}
    check_mpi(nodes, "mpich")


def test_ssh_needs_no_setting_up(nodes):
    assert nodes[3].run(
        "ssh node2 'echo $NODE $NODES $(hostname) $(ulimit -l); "
        "man -w ibv_post_send; gdb --version | grep -o ^GNU.gdb'"
    ).stdout.splitlines() == [
        "2 4 node2 unlimited", "/usr/share/man/man3/ibv_post_send.3.gz",
        "GNU gdb"]


def test_guests_reach_nothing_else(nodes):
    for routes in nodes.run("ip route get 203.0.113.1 2>&1 || true"):
        assert "unreachable" in routes


def answering(nodes, count):
    """The nodes that echo each datagram to the group; ping checks the data."""
    output = nodes[0].run(f"ping -L -c {count} -i 0.05 -s {SIZE} -p 5a17 -W 3 "
                          f"{GROUP}", check=False).stdout
    assert "wrong" not in output
    replies = re.findall(r"from 198\.51\.100\.(\d)", output)
    # ping ends at the first reply to its last datagram.
    return {int(host) - 1 for host in replies
            if replies.count(host) >= count - 1}


def test_multicast_reaches_exactly_the_members(nodes):
    nodes.run(IPOIB)
    for members in {1, 2}, {1, 3}:
        for number in members:
            nodes[number].run(JOIN.format("add"))
        eventually(lambda: answering(nodes, 5) == members)
        before = counters(nodes, "port_rcv_data")
        assert answering(nodes, DATAGRAMS) == members
        after = counters(nodes, "port_rcv_data")
        assert {number for number in (1, 2, 3) if after[number] -
                before[number] > DATAGRAMS * SIZE / 10} == members
        for number in members:
            nodes[number].run(JOIN.format("del"))
        eventually(lambda: not answering(nodes, 2))
