# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel's storage consumers, unmodified, with fast_reg=1."""

import pytest

from bench.consumers import CONSUMERS, NVME
from fabric import eventually
from faults import PATIENCE, Card, function_reset
from storage import (FAST_PAIR, LOSE_THEIR_DISK, Writer, connections,
                     move_data, restart_fabric, session)

CLIENTS = "mem-free", "tavor-mode"
SETTINGS = {
    "usual": {},
    "unkind": dict(card_options=("unkind=all/atomic-length",), iommu=True),
    # Servers then register their own buffers too.
    "force_mr": dict(kernel_options=("ib_core.force_mr=1",)),
}


def cases(settings, in_ci):
    return pytest.mark.parametrize("consumer, client", [
        pytest.param(
            consumer, client, id=f"{name}-{consumer.name}-{CLIENTS[client]}",
            marks=[pytest.mark.ib_cluster(**FAST_PAIR, **SETTINGS[name]),
                   *[pytest.mark.full] * (
                       name != "usual" or not in_ci(consumer, client))])
        for name in settings for consumer in CONSUMERS for client in (0, 1)])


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
