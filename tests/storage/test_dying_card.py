# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A card stops while it is client and server of storage consumers."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import faults
from bench.consumers import CONSUMERS, NFS, SRP
from faults import Card
from storage import (FAST_PAIR, LOSE_THEIR_DISK, Writer, restart_fabric,
                     session)

MODES = dict(card="tavor", peer_card="arbel"), {}


@pytest.mark.spoils
@pytest.mark.parametrize("consumers, fault", [
    pytest.param([NFS], faults.catastrophic_error, id="NFS",
                 marks=pytest.mark.ib_cluster(**FAST_PAIR)),
    *(pytest.param(CONSUMERS, fault, id=fault.__name__, marks=[
        pytest.mark.ib_cluster(**FAST_PAIR | MODES[number % 2]),
        pytest.mark.full])
      for number, fault in enumerate(
          [*faults.RESTARTS, faults.refused_release, faults.memory_error],
          1))])
def test_consumers_go_on_and_the_host_reboots(nodes, consumers, fault):
    victim = nodes[1]
    links = [session(nodes, consumer, client)
             for client in (0, 1) for consumer in consumers]
    for link in links:
        link.serve()
    for link in links:
        link.attach()
    writers = [Writer(link) for link in links]

    # A sleep would freeze them anyway, and can lose the agent's messages.
    if fault is faults.suspend:
        victim.run("killall -STOP checked-io")
    fault(Card(victim))
    victim.run("killall -CONT checked-io", check=False)
    restart_fabric(nodes)
    for link in links:
        if link.server is victim and link.consumer.stop:
            link.stop()
            link.serve()

    with ThreadPoolExecutor(len(writers)) as pool:
        survivors = list(pool.map(Writer.survives_and_stops, writers))
    for link, writer, survived in zip(links, writers, survivors):
        if survived:
            writer.assert_nothing_lost(read_back=20)
        elif link.client is victim:
            assert link.consumer in LOSE_THEIR_DISK, link.consumer.name
            link.attach()
            writer.assert_nothing_lost(read_back=20)
        else:
            # SCSI fails a request whose target is silent for too long.
            assert link.consumer is SRP, link.consumer.name
            writer.assert_nothing_lost(read_back=0)
    faults.reboot(victim)
