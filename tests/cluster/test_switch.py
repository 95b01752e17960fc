# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The switch with no guests: the test is three hosts and their manager."""

import random
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cable
from bare_fabric import (DOWN, ECHO, GET, HEADERS, LINEAR, MULTICAST,
                         NODE_INFO, PERMISSIVE, PKEYS, POLLING, PORT_INFO,
                         PROBE, REPRESS, SET, SWITCH_INFO, Host, bare_fabric,
                         bundle, damaged, data_frame, signal, smp, smp_frame)
from bench.startup import held_mib

pytestmark = pytest.mark.host

# LIDs 1 to 3 are the hosts, 4 and 5 the switches, and 6 the passive adapter.
TOPOLOGY = """Switch 8 "near"
[1] "a"[1]
[2] "b"[1]
[7] "far"[7]
[8] "far"[8]
Switch 20 "far"
[17] "c"[1]
[2] "passive"[2]
Ca 2 "a"
Ca 2 "b"
Ca 2 "c"
Ca 2 "passive" # "only answers"
"""
NEAR, FAR, PASSIVE = (1,), (1, 7), (1, 7, 2)
RECEIVE_ERRORS = 8, 2
RELAY_ERRORS, DISCARDS, CONSTRAINTS_OUT = (12, 2), (14, 2), (16, 1)
GROUP = 0xc000


def managed(fabric):
    hosts = [Host(fabric, number) for number in range(3)]
    hosts[0].program(NEAR, 4, [1, 2, 7, 0, 7, 7], [1, 2, 7, 8])
    hosts[0].program(FAR, 5, [7, 7, 17, 7, 0, 2], [2, 7, 8, 17])
    hosts[0].change(PORT_INFO, 2, PASSIVE, at_16=b"\0\6")
    return hosts


@pytest.fixture
def fabric(tmp_path):
    with bare_fabric(tmp_path, TOPOLOGY, guests=3) as fabric:
        yield fabric


@pytest.fixture
def hosts(fabric):
    return managed(fabric)


def received(hosts):
    return [host.drain() for host in hosts]


def test_unicast_follows_the_tables(hosts):
    frame = data_frame(3, 1)
    hosts[0].send(frame, data_frame(7, 1))
    assert received(hosts) == [[], [], [frame]]
    assert hosts[0].counter(1, 4, 1, *RELAY_ERRORS) == 1


def test_a_bundle_is_taken_apart_and_each_packet_is_checked(hosts):
    first, last = big_frame(3, 1), data_frame(2, 1)
    hosts[0].send(
        bundle(first, damaged(first, 1000), damaged(first, -1), b"", last),
        bundle(first)[:-1], bundle(bundle(first)))
    assert received(hosts) == [[], [last], [first]]
    assert hosts[0].counter(1, 4, 1, *RECEIVE_ERRORS) == 3


def test_routes_that_are_partly_directed(hosts):
    """By LID to the near switch, one hop directed, and on by LID."""
    mad = bytearray(smp(GET, 0x10, path=[7]))
    mad[6], mad[32:36] = 0, struct.pack(">HH", 1, 6)
    hosts[0].send(smp_frame(bytes(mad), 4, 1))
    assert b"only answers" in hosts[0].receive()


def test_a_loop_in_the_tables_ends(hosts):
    hosts[0].ask(SET, LINEAR, 0, bytes([255, 7, 7, 8, 7, 0]), FAR)
    for path in NEAR, FAR:
        hosts[0].ask(SET, MULTICAST, 0, b"\x01\x84", path)
    frame = data_frame(GROUP, 1)
    hosts[0].send(data_frame(3, 1), frame)
    assert received(hosts) == [[], [frame], []]


def test_multicast_follows_the_masks(hosts):
    hosts[0].ask(SET, MULTICAST, 0, b"\x00\x82", NEAR)
    hosts[0].ask(SET, MULTICAST, 1 << 28, b"\x00\x02", FAR)
    frame = data_frame(GROUP, 1)
    hosts[0].send(frame, data_frame(GROUP + 1, 1))
    assert received(hosts) == [[], [], [frame]]


@pytest.mark.parametrize("entry, passing", [
    (0x8002, [0x8002, 0x0002]), (0x0002, [0x8002]), (0x8003, [])])
def test_a_port_enforces_its_partitions(hosts, entry, passing):
    hosts[0].ask(SET, PKEYS, 2 << 16, struct.pack(">H", entry))
    hosts[0].change(PORT_INFO, 2, NEAR, at_43=b"\x04")
    hosts[0].send(*(data_frame(2, 1, pkey=key) for key in (0x8002, 0x0002)))
    assert received(hosts)[1] == [data_frame(2, 1, pkey=key)
                                  for key in passing]
    assert hosts[0].counter(1, 4, 2, *CONSTRAINTS_OUT) == 2 - len(passing)


def test_a_wrong_management_key_gets_no_answer(hosts):
    hosts[0].change(PORT_INFO, 0, FAR, at_7=b"\x09", at_34=b"\x80")
    for key in 8, 9:
        hosts[0].send(smp_frame(smp(GET, NODE_INFO, path=FAR, key=key)))
        assert len(hosts[0].drain()) == (key == 9)


def test_a_pulled_cable_is_trapped_until_repressed(fabric, hosts):
    hosts[0].change(PORT_INFO, 0, FAR, at_18=b"\0\1")
    fabric.plug(fabric.guests[2], 1, False)
    assert hosts[2].receive() == signal(DOWN)
    trap, again = (hosts[0].receive()[HEADERS:HEADERS + 256] for _ in "12")
    assert trap == again and trap[68:72] + trap[74:76] == b"\0\x80\0\5\0\5"
    hosts[0].send(smp_frame(trap[:3] + bytes([REPRESS]) + trap[4:], 5, 1))
    hosts[0].drain()
    time.sleep(1.5)
    assert not hosts[0].drain()
    assert hosts[0].ask(GET, SWITCH_INFO, path=FAR)[11] & 4
    assert hosts[0].ask(GET, PORT_INFO, 17, path=FAR)[32] & 15 == 1
    fabric.plug(fabric.guests[2], 1, True)
    assert [hosts[2].receive()[3] for _ in "12"] == [DOWN, POLLING]


def test_a_probe_waits_for_the_peer_unless_it_has_gone(hosts):
    a, b, c = hosts
    a.send(data_frame(3, 1), signal(PROBE, 7))
    assert received(hosts) == [[], [], [data_frame(3, 1), signal(PROBE, 1)]]
    c.send(signal(ECHO, 1))
    assert a.receive() == signal(ECHO, 7)
    a.send(data_frame(2, 1), signal(PROBE, 8))
    assert not a.drain()
    b.leave()
    assert a.receive() == signal(ECHO, 8)


def test_a_probe_waits_for_a_stalled_peer_until_its_cable_is_pulled(fabric,
                                                                    hosts):
    a, b, c = hosts
    a.send(data_frame(3, 1), signal(PROBE, 7))
    time.sleep(5)       # a timeout would have to pass in real time
    a.send(data_frame(3, 1), signal(PROBE, 8))
    assert not a.drain()
    fabric.plug(fabric.guests[2], 1, False)
    assert a.drain() == [signal(ECHO, 7), signal(ECHO, 8)]


def big_frame(dlid, slid):
    return data_frame(dlid, slid, bytes(2048))


def test_two_senders_wait_for_a_third_and_lose_nothing(hosts):
    a, b, c = hosts
    for _ in range(3):
        counts = a.flood(big_frame(3, 1)), b.flood(big_frame(3, 2))
        assert c.drain() == ([big_frame(3, 1)] * counts[0]
                             + [big_frame(3, 2)] * counts[1])
        assert received([a, b]) == [[], []]
        assert a.credit > 0 and b.credit > 0
    assert a.counter(1, 5, 17, *DISCARDS) == 0


def test_a_waiting_host_is_still_managed_and_still_signals(hosts):
    a, b, c = hosts
    a.flood(big_frame(3, 1))
    mad = smp_frame(smp(GET, NODE_INFO), 2, 1)
    a.send(mad, signal(DOWN))
    assert b.receive() == mad
    assert b.ask(GET, PORT_INFO, 1)[32] & 15 == 1


def test_hosts_that_fill_each_other_go_on_when_they_read(hosts):
    a, b, c = hosts
    for host, frame in (a, big_frame(2, 1)), (b, big_frame(1, 2)):
        host.send(*[frame] * 1000)
    for host, frame in (a, big_frame(1, 2)), (b, big_frame(2, 1)):
        assert [host.receive() for _ in range(1000)] == [frame] * 1000
    assert received([a, b]) == [[], []]
    assert a.credit > 0 and b.credit > 0


def test_multicast_waits_for_its_slowest_member(hosts):
    a, b, c = hosts
    a.ask(SET, MULTICAST, 0, b"\x00\x86", NEAR)
    a.ask(SET, MULTICAST, 1 << 28, b"\x00\x02", FAR)
    frames = [big_frame(GROUP, 1)] * a.flood(big_frame(GROUP, 1))
    for member in b, c:
        assert not a.drain() and a.credit <= 0
        assert member.drain() == frames
    assert not a.drain() and a.credit > 0


@pytest.mark.parametrize("how", ["leaves", "unplugged", "disabled", "reset"])
def test_nobody_waits_for_a_host_whose_link_is_down(fabric, hosts, how):
    a, b, c = hosts
    a.flood(big_frame(3, 1))
    if how == "leaves":
        c.leave()
    elif how == "unplugged":
        fabric.plug(fabric.guests[2], 1, False)
    elif how == "disabled":
        b.change(PORT_INFO, 17, FAR, at_33=b"\x30")
    else:
        c.send(signal(DOWN))
    while a.credit <= 0:
        assert not a.receive_any()


def test_a_captured_cable_without_a_switch_loses_nothing(tmp_path):
    capture, frame, count = tmp_path / "pcap", big_frame(2, 1), 8000
    with bare_fabric(tmp_path, 'Ca 1 "a"\n[1] "b"[1]\nCa 1 "b"', guests=2,
                     capture=capture) as fabric:
        a, b = (Host(fabric, number, train=False) for number in range(2))
        with ThreadPoolExecutor() as pool:
            reading = pool.submit(lambda: [b.receive() for _ in range(count)])
            for _ in range(count):
                while a.credit <= 0:
                    assert not a.receive_any()
                a.send(frame)
            assert reading.result() == [frame] * count
    assert capture.read_bytes().count(frame) == count


@pytest.mark.parametrize("frame", [
    big_frame(2, 1), smp_frame(smp(GET, NODE_INFO), 2, 1)],
    ids=["without-credit", "management"])
def test_what_does_not_wait_is_bounded_and_holds_up_nobody(tmp_path, frame):
    with bare_fabric(tmp_path, TOPOLOGY, guests=3, flags=()) as fabric:
        a, b, c = managed(fabric)
        for _ in range(64):
            a.send(*[frame] * ((2 << 20) // len(frame)), data_frame(3, 1))
            assert c.receive() == data_frame(3, 1)
        assert a.counter(1, 4, 2, *DISCARDS) > 45000
        assert held_mib(fabric.process.pid, "Rss") < 48


def test_management_packets_leave_room_for_data(hosts):
    a, b, c = hosts
    a.send(*[smp_frame(smp(GET, NODE_INFO), 3, 1)] * 50000)
    discards = a.counter(1, 5, 17, *DISCARDS)
    assert discards and b.flood(big_frame(3, 2))
    assert a.counter(1, 5, 17, *DISCARDS) == discards


def test_unread_ethernet_holds_up_nothing(fabric, hosts):
    broadcast = struct.pack(">I", 1500) + b"\xff" * 1500
    fabric.ends[0]["side"].settimeout(30)
    fabric.ends[0]["side"].sendall(broadcast * 20000)
    hosts[0].send(data_frame(3, 1))
    assert received(hosts) == [[], [], [data_frame(3, 1)]]


def test_a_capture_that_cannot_be_written_is_reported(tmp_path):
    with pytest.raises(Exception, match="capture: No space left"), \
            bare_fabric(tmp_path, TOPOLOGY, capture=Path("/dev/full")):
        pass


def odd_mad(chance):
    mad = bytearray(smp(
        chance.choice([GET, SET, SET, REPRESS]),
        chance.choice([*range(0x10, 0x1c), PORT_INFO, LINEAR, MULTICAST]),
        chance.choice([0, 2, 7, 20, 21, 767, 768, 1 << 16, 1 << 28, 0x1414,
                       chance.getrandbits(32)]),
        bytes(8) + chance.choice([bytes(56), chance.randbytes(56), bytes(
            chance.choices([0, 1, 7, 8], k=56))]),
        [1, *chance.choices([0, 2, 7, 7, 8, 8, 17, 255],
                            k=chance.choice([0, 1, 1, 2, 2, 62]))]))
    for _ in range(chance.choice([0, 0, 1, 3])):
        mad[chance.choice([1, 4, 6, 7, 32, 33, 34, 35, 193, 194])] = \
            chance.choice([0, 1, 2, 4, 5, 63, 64, 0x80, 255])
    return bytes(mad)


def odd_frame(chance):
    lid = chance.choice([0, 1, 3, 4, 5, 6, GROUP, 0xfffe, *[PERMISSIVE] * 8])
    frame = chance.choice([
        lambda: smp_frame(odd_mad(chance), lid, chance.choice([0, 1, lid])),
        lambda: smp_frame(odd_mad(chance)),
        lambda: cable.frame(cable.datagram(odd_mad(chance), 1, 1), lid, 1),
        lambda: cable.frame(chance.randbytes(4 * chance.randrange(3, 20)),
                            lid, 1, vl=chance.choice([0, 15])),
        lambda: bundle(odd_frame(chance), odd_frame(chance)),
        lambda: signal(chance.choice([0, 1, 1, 1, 2, 3, 4, 5, 6]),
                       chance.getrandbits(32))])()
    return frame[:chance.randrange(len(frame))] if chance.random() < .05 \
        else frame


@pytest.mark.parametrize("rounds", [
    15, pytest.param(300, marks=pytest.mark.full)])
def test_seeded_malformed_packets(tmp_path, rounds):
    """Each round starts afresh, as its Sets soon take the fabric apart."""
    chance, answers = random.Random(rounds), 0
    for _ in range(rounds):
        with bare_fabric(tmp_path, TOPOLOGY, guests=3) as fabric:
            hosts = managed(fabric)
            for host in chance.choices(hosts, k=400):
                host.send(odd_frame(chance))
            fabric.ends[0]["side"].sendall(chance.randbytes(100))
            for host in hosts:
                # A frame too long to be one ends only that host's stream.
                host.end.sendall(b"\xff" * 4)
                while data := host.end.recv(1 << 20):
                    answers += len(data) // 290
            assert len(fabric.members()) == 6
    assert answers > 10 * rounds


def test_seeded_recabling_under_traffic(tmp_path):
    """Guests speak on with no cable, or when cabled to one another."""
    chance = random.Random(1)
    with bare_fabric(tmp_path, TOPOLOGY, guests=3) as fabric:
        hosts, members = managed(fabric), fabric.members()
        ports = [(each, port) for each in members for port in each.cables]
        for _ in range(300):
            near, far = chance.sample(ports, 2)
            fabric.cable(*near, *far)
            for host in chance.choices(hosts, k=5):
                host.send(odd_frame(chance))
            ends = {(member.guid, port): (end.far_guid, end.far_port)
                    for member in fabric.members()
                    for port, end in member.cables.items()}
            assert ends[near[0].guid, near[1]] == (far[0].guid, far[1])
            assert all(ends[other] == end for end, other in ends.items())
        hosts[0].leave()
        fabric.reconnect(1)


def test_two_cards_of_one_port_have_one_cable(tmp_path):
    with bare_fabric(tmp_path, None, guests=2, card="sinai") as fabric:
        assert [list(guest.cables) for guest in fabric.guests] == [[1], [1]]
