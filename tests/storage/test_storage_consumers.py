# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel's storage consumers, unmodified, with fast_reg=1."""

import signal

import pytest

from bench.consumers import CONSUMERS, NVME, SRP
from fabric import eventually
from faults import PATIENCE, Card, function_reset
from storage import (FAST_PAIR, KIB, assert_stored, connections, move_data,
                     restart_fabric, seeds, session)

CLIENTS = "mem-free", "tavor-mode"
SETTINGS = {
    "usual": {},
    "unkind": dict(card_options=("unkind=all/atomic-length",), iommu=True),
    # Servers then register their own buffers too.
    "force_mr": dict(kernel_options=("ib_core.force_mr=1",)),
}
BLOCK, MOST_BLOCKS = 16 * KIB, 65536
# The kernel deletes these consumers' disks together with the RDMA device.
LOSE_THEIR_DISK = NVME, SRP


def cases(settings, in_ci):
    return pytest.mark.parametrize("consumer, client", [
        pytest.param(
            consumer, client, id=f"{name}-{consumer.name}-{CLIENTS[client]}",
            marks=[pytest.mark.guests(**FAST_PAIR, **SETTINGS[name]),
                   *[pytest.mark.full] * (
                       name != "usual" or not in_ci(consumer, client))])
        for name in settings for consumer in CONSUMERS for client in (0, 1)])


class Writer:
    """Writes block after block, and tells how many were acknowledged."""

    def __init__(self, link):
        self.link, self.seed = link, next(seeds)
        self.job = link.client.start(
            link.command("write", BLOCK, MOST_BLOCKS, self.seed))
        self.goes_on()

    def acknowledged(self):
        return sum(map(str.isdigit, self.job.stdout.splitlines()))

    def goes_on(self):
        enough = self.acknowledged() + 20
        eventually(lambda: self.acknowledged() >= enough
                   or self.job.ended.is_set(), PATIENCE)
        assert not self.job.ended.is_set(), self.job.stdout[-200:]

    def stop(self):
        self.link.client.agent.signal(self.job, signal.SIGKILL)
        self.link.client.wait(self.job, check=False)

    def assert_nothing_lost(self):
        assert_stored(self.link, BLOCK, self.acknowledged(), self.seed)


@cases(SETTINGS, lambda consumer, client: True)
def test_data(nodes, consumer, client):
    with session(nodes, consumer, client).attached() as link:
        move_data(link)
    assert "global rkey" not in link.client.run("dmesg").stdout


@cases(["usual", "unkind"], lambda *case: case == (NVME, 1))
def test_pulled_cable(nodes, consumer, client):
    with session(nodes, consumer, client).attached() as link:
        writer = Writer(link)
        before = {node: connections(node) for node in nodes}
        link.client.set("link1-up", False)
        # Only an end that is sending can notice.
        eventually(lambda: any(before[node] - connections(node)
                               for node in nodes), PATIENCE)
        link.client.set("link1-up", True)
        writer.goes_on()
        writer.stop()
        writer.assert_nothing_lost()


@cases(["usual", "unkind"], lambda *case: case == (NVME, 0))
def test_card_reset(nodes, consumer, client):
    with session(nodes, consumer, client).attached() as link:
        writer = Writer(link)
        function_reset(Card(link.client))
        restart_fabric(nodes)
        if consumer in LOSE_THEIR_DISK:
            failed = link.client.wait(writer.job, check=False)
            assert "cannot write" in failed.stdout
            link.attach()
        else:
            writer.goes_on()
            writer.stop()
        writer.assert_nothing_lost()
        move_data(link)


@cases(["usual"], lambda *case: False)
def test_reset_of_the_servers_card(nodes, consumer, client):
    with session(nodes, consumer, client).attached() as link:
        writer = Writer(link)
        function_reset(Card(link.server))
        restart_fabric(nodes)
        link.stop()
        link.serve()
        writer.goes_on()
        writer.stop()
        writer.assert_nothing_lost()
