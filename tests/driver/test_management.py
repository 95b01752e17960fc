# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the driver owes the subnet manager, and the events that follow."""

import pytest

from fabric import eventually, guid, lid, port

pytestmark = pytest.mark.parametrize("card", ["arbel", "tavor"])

PARTITIONS = """set -e
mkdir -p /etc/opensm
echo 'Default=0x7fff, ipoib: ALL=full; Extra=0x0123: ALL=full;' \
    >/etc/opensm/partitions.conf
pkill -HUP opensm"""


@pytest.mark.ib_cluster(nodes=2)
def test_node_description(nodes, card):
    nodes[1].run("printf 'rack 7' >/sys/class/infiniband/mthca0/node_desc")
    answer = nodes[0].run(f"smpquery nodedesc {lid(nodes[1])}").stdout
    assert answer.endswith("...rack 7\n")


@pytest.mark.ib_cluster(nodes=2)
def test_second_port(nodes, card):
    manager = nodes[0].start(["opensm", "--guid", f"0x{guid(nodes[0], 2)}",
                              "--timeout", "2000"])
    for node in nodes:
        eventually(lambda: port(node, "state", 2) == "4: ACTIVE")
    nodes[0].agent.signal(manager, 9)
    for output in nodes.run("guest-pair mthca-wire --rounds 1 --ib-port 2"):
        assert output.count(": ok") == 5
    for up in False, True:
        nodes[0].set("link2-up", up)


@pytest.mark.spoils
@pytest.mark.ib_cluster(nodes=2)
def test_trap_and_port_events(nodes, card):
    manager, node = nodes
    watch = node.start(["stdbuf", "-oL", "ibv_asyncwatch"])

    def causes(event, action):
        seen = len(watch.stdout)
        action()
        eventually(lambda: f"IBV_EVENT_{event} " in watch.stdout[seen:])

    eventually(lambda: "async event FD" in watch.stdout)
    causes("PKEY_CHANGE", lambda: manager.run(PARTITIONS))
    eventually(lambda: port(node, "pkeys/1") == "0x8123")

    causes("PORT_ERR", lambda: node.set("link1-up", False))
    causes("PORT_ACTIVE", lambda: node.set("link1-up", True))

    # Only the trap can tell the manager that the capability mask has changed.
    claim = node.start("sleep 600 </dev/infiniband/issm0")
    eventually(lambda: f"EndPortLid..............{lid(node)}\n"
               in manager.run("saquery -s", check=False).stdout)
    node.agent.signal(claim, 9)

    manager.run("pkill -KILL opensm; while pgrep opensm; do sleep 0.1; done")
    causes("LID_CHANGE", lambda: node.run("ibportstate -D 0 1 lid 77"))
    causes("CLIENT_REREGISTER", lambda: manager.run("rdma-up"))
