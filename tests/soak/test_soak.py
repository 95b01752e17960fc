# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Two hosts under seeded random faults lose no byte that was acknowledged.

An arbel is cabled to a tavor, and 1% of packets are lost. The receiver checks
each RC record for which the sender had a good completion, and one TCP
connection over IPoIB must last throughout. SOAK_MINUTES (30) and SOAK_SEED (1)
in the environment set the run.
"""

import os
import random
import re
import time
from collections import Counter

import pytest

import faults
from clusters import STREAM
from fabric import IPOIB_UP, SERVER, eventually, ipoib

pytestmark = [pytest.mark.full, pytest.mark.ib_cluster(
    nodes=2, card="arbel", peer_card="tavor", iommu=True, cpus=1)]

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
SEED = int(os.environ.get("SOAK_SEED", 1))
STALL_SECONDS = 300


def sigkill(card):
    card.run("killall -KILL wire-session")


def cq_access_error(card):
    for cq in card.cqs_of("wire-session"):
        card.set("fail-cq", cq)


FAULTS = [*faults.RESTARTS, faults.slow_firmware, faults.link_flap,
          faults.nonfatal_pci_error,
          faults.cq_overrun, cq_access_error, sigkill]


def total(job):
    """The bytes that a stream has acknowledged, or checked, so far."""
    ended, output = job.ended.is_set(), job.stdout
    assert "BROKEN" not in output, re.search(".*BROKEN.*", output)[0]
    assert not ended, output + job.stderr
    return int(["0", *re.findall(r"^\w+ (\d+)\n", output, re.MULTILINE)][-1])


class Streams:
    """RC each way between processes, and TCP over IPoIB."""

    def __init__(self, nodes):
        self.receivers = [node.start(f"exec {STREAM}") for node in nodes]
        self.senders = [node.start(f"exec {STREAM} $PEER")
                        for node in reversed(nodes)]
        self.tcp = [nodes[0].start(["tcp-stream"]),
                    nodes[1].start(["tcp-stream", SERVER])]

    def check_up_to_now(self):
        """Returns the bytes acknowledged, once a later one is checked too."""
        promised = [total(job) for job in self.senders + self.tcp]
        for job, count in zip(self.receivers + self.tcp, promised):
            eventually(lambda: total(job) > count, STALL_SECONDS)
        return sum(promised[:2]), sum(promised[2:])


def schedule(chance):
    """Every fault on every node, in a new order each round."""
    while True:
        hand = [(fault, number) for fault in FAULTS for number in (0, 1)]
        yield from chance.sample(hand, len(hand))


def repair(nodes, card):
    """What the manual tells an operator to do after a restart."""
    nodes[0].run("killall -HUP opensm" if card.node.number else
                 "killall -q -KILL -w opensm; rdma-up")
    card.run(IPOIB_UP.format(mode="connected", mtu=65520))


@pytest.fixture
def streams(nodes):
    if not hasattr(nodes, "streams"):
        ipoib(nodes, "connected")
        nodes.streams = Streams(nodes)
    return nodes.streams


def test_soak(nodes, streams, capsys):
    cards = [faults.Card(node) for node in nodes]
    chance, counts = random.Random(SEED), Counter()
    # Losses keep work in flight for long enough that faults meet it.
    for card in cards:
        card.set("drop-percent", 1)
    streams.check_up_to_now()

    start = time.monotonic()
    for fault, number in schedule(chance):
        print(f"{time.monotonic() - start:.0f} s: {fault.__name__} {number}")
        time.sleep(chance.uniform(0, 5))
        fault(cards[number])
        counts[fault.__name__] += 1
        if fault in faults.RESTARTS:
            repair(nodes, cards[number])
        rc, tcp = streams.check_up_to_now()
        assert not (complaints := nodes.complaints()), "\n".join(complaints)
        if (minutes := (time.monotonic() - start) / 60) >= MINUTES:
            break

    with capsys.disabled():
        print(f"\nseed {SEED}, {minutes:.1f} minutes: {rc} bytes of RC and "
              f"{tcp} of TCP acknowledged and found intact, across "
              f"{counts.total()} faults: {dict(sorted(counts.items()))}")


@pytest.mark.spoils
def test_soak_notices_one_wrong_bit(nodes, streams):
    streams.check_up_to_now()
    nodes[0].set("corrupt-writes", True)
    with pytest.raises(AssertionError, match="acknowledged record .* byte"):
        eventually(lambda: total(streams.receivers[0]) < 0)
    assert nodes[0].wait(streams.receivers[0], check=False).status == 1
