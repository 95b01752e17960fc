# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the scenarios of fast registration share."""

import itertools
import json

from bench.consumers import Session
from fabric import ipoib
from halves import PAIR

FAST_PAIR = PAIR | dict(module_options=("fast_reg=1",))
KIB, MIB = 2**10, 2**20

# No earlier test's data can pass for a later one's.
seeds = itertools.count(1)


def session(nodes, consumer, client=1):
    ipoib(nodes)
    return Session(consumer, nodes[1 - client], nodes[client])


def assert_stored(link, size, count, seed):
    """Both the server's own copy and what the client reads back are right."""
    link.server.run(
        f"checked-io read {size} {count} {seed} {link.consumer.store}")
    link.client.run(link.command("read", size, count, seed))


def move_data(link):
    for size, count in (4 * KIB, 32), (MIB, 3):
        seed = next(seeds)
        link.client.run(link.command("write", size, count, seed))
        assert_stored(link, size, count, seed)


def connections(node):
    qps = json.loads(node.run("rdma -j resource show qp").stdout)
    return {qp["lqpn"] for qp in qps
            if (qp["type"], qp["state"]) == ("RC", "RTS")}


def send_file(node, source, path):
    job = node.start(f"cat >{path}", stdin=True)
    node.agent.feed(job, source.read_bytes())
    node.agent.feed(job, b"")
    node.wait(job)


def restart_fabric(nodes):
    """After a reset, OpenSM's port and ib0's address are gone."""
    nodes[0].run("pkill -KILL opensm; while pkill -0 opensm; do :; done")
    nodes.bring_up()
    nodes.ipoib_mode = None
    ipoib(nodes)
