# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the scenarios of fast registration share."""

import itertools
import json
import re
import signal

from bench.consumers import NVME, SRP, Session
from fabric import eventually, ipoib
from faults import PATIENCE
from halves import PAIR

FAST_PAIR = PAIR | dict(module_options=("fast_reg=1",))
KIB, MIB = 2**10, 2**20
BLOCK, MOST_BLOCKS = 16 * KIB, 65536
# The kernel deletes these consumers' disks together with the RDMA device.
LOSE_THEIR_DISK = NVME, SRP

# No earlier test's data can pass for a later one's.
seeds = itertools.count(1)


def session(nodes, consumer, client=1):
    ipoib(nodes)
    return Session(consumer, nodes[1 - client], nodes[client])


def assert_stored(link, size, count, seed, read_back=MOST_BLOCKS):
    """The server's own copy is right, and so is what the client reads back,
    which by default is all of it."""
    link.server.run(
        f"checked-io read {size} {count} {seed} {link.consumer.store}")
    if read_back:
        link.client.run(
            link.command("read", size, min(read_back, count), seed))


def move_data(link):
    for size, count in (4 * KIB, 32), (MIB, 3):
        seed = next(seeds)
        link.client.run(link.command("write", size, count, seed))
        assert_stored(link, size, count, seed)


class Writer:
    """Writes block after block, and tells how many were acknowledged."""

    def __init__(self, link):
        self.link, self.seed = link, next(seeds)
        self.job = link.client.start(
            link.command("write", BLOCK, MOST_BLOCKS, self.seed))
        self.goes_on()

    def acknowledged(self):
        return sum(map(str.isdigit, self.job.stdout.splitlines()))

    def survives(self):
        enough = self.acknowledged() + 20
        eventually(lambda: self.acknowledged() >= enough
                   or self.job.ended.is_set(), PATIENCE)
        return not self.job.ended.is_set()

    def goes_on(self):
        assert self.survives(), self.job.stdout[-200:]

    def stop(self):
        self.link.client.agent.signal(self.job, signal.SIGKILL)
        self.link.client.wait(self.job, check=False)

    def survives_and_stops(self):
        survived = self.survives()
        self.stop()
        return survived

    def assert_nothing_lost(self, read_back=MOST_BLOCKS):
        assert_stored(self.link, BLOCK, self.acknowledged(), self.seed,
                      read_back)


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


def reload(nodes, options=""):
    """Loads node 1's driver afresh."""
    nodes[1].run("set -e; modprobe -r ib_mthca; dmesg --clear; "
                 f"modprobe ib_mthca {options}; rdma-up")
    nodes.ipoib_mode = None


def findings(node, kind="PROBLEM"):
    job = node.run("cd /tmp && mthca-check --no-suite", check=False)
    return re.findall(f"^{kind}: +(.*)", job.stdout, re.MULTILINE)


def assert_refused(link, message):
    """The client gives up by itself, and the server hears nothing of it."""
    link.serve()
    link.client.run("dmesg --clear")
    commands = link.server.get("commands")
    # iscsid repeats any login that fails, by default for two minutes.
    script = link.consumer.attach.replace(
        "$node --login", "$node -o update -v 1 -n node.conn[0].timeo."
        "login_timeout; $node -o update -v 1 -n node.session."
        "initial_login_retry_max; $node --login")
    assert link.client.run(link.prologue + script, 50, check=False).status
    assert re.search(message, link.client.run("dmesg").stdout)
    # Its subnet manager has answered a few queries.
    assert link.server.get("commands") - commands < 100
