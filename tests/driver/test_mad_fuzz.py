# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Seeded odd MADs, through umad and from the wire.

The test holds the far end of the cable and is the subnet manager too, so
nothing but the seed decides what the port is sent.

QP0 and QP1 must answer after each batch, and the port must carry traffic at
the end.
"""

import itertools
import random
from collections import Counter

import pytest

import cable
import leaks
import mads
from fabric import eventually, guid, loopback_traffic, port
from mads import (DIRECTED, GET, LID, LIDS, PEER_LID, PERMISSIVE, SET, TRAP,
                  for_umad, is_smp, mad, usually)
from raw import SHORT_QUEUES, dialogue

pytestmark = [pytest.mark.ib_cluster(nodes=2, leave_peer=True, bring_up=False),
              pytest.mark.parametrize("card", ["arbel", "tavor"])]

BATCH = 24          # twice this fits the shortest receive queue
PATIENCE = 100
INIT, ACTIVE = 2, 4
POLLING, LINK_UP = 2, 5
STATE, PHYSICAL = 32, 33
PKEY_VIOLATIONS = slice(46, 48)
TABLES = {mads.PKEYS: b"\xff\xff".ljust(64, b"\0"), mads.GUIDS: bytes(64)}


def for_wire(packet, dlid, slid=PEER_LID):
    qpn = int(not is_smp(packet))
    return cable.frame(cable.datagram(packet, qpn, qpn), dlid, slid,
                       vl=0 if qpn else 15)


class Port:
    """Port 1, from both of its sides."""

    def __init__(self, nodes, umad):
        self.cable = cable.Cable(nodes.cables[1]["cable1"])
        self.gid = bytes.fromhex("fe80" + "0" * 12 + guid(nodes[0]))
        self.seen = Counter()
        self._umad = umad
        self._tids = itertools.count(1)

    def write(self, words):
        self._umad.say(" ".join(words))
        return self._umad.hear(PATIENCE + 10).split()

    def listen(self, seconds=0, tid=None):
        for packet in self.cable.payloads(seconds):
            if packet[mads.TID] == tid:
                return True
            self.seen["traps" if packet[mads.METHOD] == TRAP else "heard"] += 1
        return False

    def numbered(self, packet):
        packet[mads.TID] = next(self._tids).to_bytes(4, "big")
        return packet

    def reply_to(self, packet, dlid):
        qpn = int(not is_smp(packet))
        [reply] = self.write([for_umad(self.numbered(packet), qpn, dlid, qpn,
                                       PATIENCE)])
        return reply

    def ask(self, packet, dlid=PERMISSIVE):
        reply = self.reply_to(packet, dlid)
        assert not reply.startswith("E"), f"no answer through umad: {reply}"
        return bytes.fromhex(reply)[mads.DATA]

    def pkey_violations(self):
        info = self.ask(mad(DIRECTED, GET, mads.PORT_INFO, 1))
        return int.from_bytes(info[PKEY_VIOLATIONS], "big")

    def assert_qp1_answers_umad(self):
        """The RDMA core rereads a restored P_Key table in the background. A
        MAD that leaves before then has the odd key, and the port drops it."""
        question = mad(mads.PMA, GET, mads.PORT_COUNTERS)
        before = self.pkey_violations()
        reply = self.reply_to(question, LID)
        if reply == "ETIMEDOUT" and self.pkey_violations() > before:
            reply = self.reply_to(question, LID)
        assert not reply.startswith("E"), f"no answer on QP1: {reply}"

    def answers_the_wire(self, seconds):
        """Each QP keeps its order, so all that came before has been seen."""
        for packet, dlid in (
                (mad(DIRECTED, GET, mads.NODE_INFO, hops=(1, 1)), PERMISSIVE),
                (mad(mads.PMA, GET, mads.PORT_COUNTERS), LID)):
            self.cable.send(for_wire(self.numbered(packet), dlid))
            if not self.listen(seconds, packet[mads.TID]):
                return False
        return True

    def assert_answers(self, umad_too):
        if umad_too:
            self.ask(mad(mads.SMP, GET, mads.NODE_INFO), LID)
            self.assert_qp1_answers_umad()
        assert self.answers_the_wire(PATIENCE), "no answer on the wire"

    def configure(self):
        """As a subnet manager would. Returns all that it has set."""
        def set_info(**fields):
            return self.ask(mad(DIRECTED, SET, mads.PORT_INFO, 1,
                                mads.port_info(**fields)))

        self.listen()
        info = set_info()
        if info[PHYSICAL] >> 4 != LINK_UP:
            set_info(physical=POLLING)
            self.listen(0.1)
            info = set_info()
        for state in range(max(info[STATE] & 0xf, INIT), ACTIVE):
            set_info(state=state + 1)
        for attribute, table in TABLES.items():
            self.ask(mad(DIRECTED, SET, attribute, 0, table))
        return self.settings()

    def settings(self):
        info = self.ask(mad(DIRECTED, GET, mads.PORT_INFO, 1))
        return info[:20], info[STATE:37], self.ask(
            mad(DIRECTED, GET, mads.PKEYS))

    def settle(self):
        """An odd Set may still be on its way, and undo the first attempt."""
        eventually(lambda: (wanted := self.configure())
                   and self.answers_the_wire(2) and self.settings() == wanted
                   and wanted[1][0] & 0xf == ACTIVE, PATIENCE)


def through_umad(target, rng, packets, plain):
    def odd(packet):
        qpn = int(not is_smp(packet))
        directed = packet[mads.CLASS] == DIRECTED
        size = usually(rng, mads.SIZE, 35, 36, 64, 255, 257, 1000)
        return for_umad(
            packet.ljust(size, b"\0")[:size],
            agent=usually(rng, qpn, 0, 1, 2, 2, 3),
            dlid=usually(rng, PERMISSIVE if directed else LID, *LIDS),
            qpn=usually(rng, qpn, 0, 1, 2, 0xffffff, 0xffffffff),
            sl=usually(rng, 0, 1, 15, 16), path_bits=usually(rng, 0, 1, 255),
            grh=usually(rng, 0, 1), gid_index=usually(rng, 0, 1, 31, 32, 255),
            gid=usually(rng, target.gid, bytes(16), b"\xff" * 16),
            flow=usually(rng, 0, 0xfffff, 0xffffffff),
            pkey_index=usually(rng, 0, 1, 63, 64, 0xffff))

    target.seen.update(target.write(
        for_umad(packet, 0, PERMISSIVE, 0) if plain else odd(packet)
        for packet in packets))


def from_the_wire(target, rng, packets, plain):
    def odd(packet):
        qpn = usually(rng, int(not is_smp(packet)), 0, 1)
        size = usually(rng, mads.SIZE, *[mads.SIZE] * 5, 0, 24, 252, 260, 2048)
        return cable.frame(
            cable.datagram(packet.ljust(size, b"\0")[:size], qpn,
                           source_qpn=usually(rng, qpn, 0, 1, 2, 0xffffff),
                           pkey=usually(rng, 0xffff, 0x7fff, 0, 0x8001),
                           qkey=usually(rng, cable.GSI_QKEY, 0)),
            dlid=usually(rng, LID, *LIDS),
            slid=rng.choice([0, PEER_LID, *LIDS]),
            vl=0 if qpn else 15, sl=usually(rng, 0, 1, 15),
            gids=usually(rng, b"", rng.randbytes(16) + target.gid,
                         bytes(16) + target.gid, rng.randbytes(32)))

    for packet in packets:
        if plain:
            for slid in 0, PERMISSIVE:
                target.cable.send(for_wire(packet, PERMISSIVE, slid))
        else:
            target.cable.send(odd(packet))


def batches(packets):
    """A MAD that may unsettle the port comes early in a short batch."""
    packets, batch = iter(packets), []
    for packet in packets:
        if mads.may_unsettle_port(packet):
            yield batch
            yield [packet, *itertools.islice(packets, 4)]
            batch = []
        elif len(batch := [*batch, packet]) == BATCH:
            yield batch
            batch = []
    yield batch


def fuzz(nodes, send, seed, count, routes):
    [node], rng = nodes, random.Random(seed)
    node.run("modprobe -a ib_umad ib_uverbs rdma_ucm ib_mthca ib_ipoib && "
             "ip link set ib0 up")
    resets, commands = node.get("resets"), node.get("commands")
    routes = list(routes)
    odd = [mads.odd_mad(rng, send is from_the_wire) for _ in range(count)]
    with dialogue(node, ["mad-pipe", "mthca0"]) as umad:
        target = Port(nodes, umad)
        target.settle()
        for packets, plain in (routes, True), (odd, False):
            for batch in filter(None, batches(packets)):
                send(target, rng, batch, plain)
                if any(map(mads.may_unsettle_port, batch)):
                    target.seen["settled"] += 1
                    target.settle()
                else:
                    target.assert_answers(send is through_umad)
        target.assert_answers(umad_too=True)
    print(f"{len(routes)} routes, {count} others: {dict(target.seen)}, "
          f"{node.get('commands') - commands} commands")
    assert node.get("resets") == resets
    assert target.seen["traps"] and target.seen["settled"], "too shallow"
    assert target.seen["sent" if send is through_umad else "heard"] > count / 8

    def cached():
        return [port(node, name) for name in ("lid", "pkeys/0", "pkeys/1")]

    eventually(lambda: cached() == [hex(LID), "0xffff", "0x0000"]
               and port(node, "gids/0").replace(":", "") == target.gid.hex())
    loopback_traffic(node)


each_way = pytest.mark.parametrize("send", [through_umad, from_the_wire])


@each_way
def test_odd_mads(nodes, card, send):
    fuzz(nodes, send, 1, 1000, mads.directed_routes([0, 1, 64], [GET, TRAP]))


@pytest.mark.full
@each_way
def test_odd_mads_at_length(nodes, card, send):
    fuzz(nodes, send, 2, 4000, mads.directed_routes(
        [0, 1, 2, 63, 64, 255], [GET, SET, TRAP, mads.REPRESS, mads.RESPONSE]))


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(kernel="debug", cpus=1, kernel_options=(
    *SHORT_QUEUES, "ib_ipoib.recv_queue_size=16",
    "ib_ipoib.send_queue_size=16"))
def test_odd_mads_on_the_debug_kernel(nodes, card):
    for send in through_umad, from_the_wire:
        fuzz(nodes, send, 3, 1000, mads.directed_routes([0, 64], [TRAP]))
    nodes[0].run("rmmod ib_mthca")
    leaks.assert_checkers_silent(nodes[0])
