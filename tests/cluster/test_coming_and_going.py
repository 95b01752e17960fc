# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The fabric with no guests, as hosts die and others take their places."""

import socket
import struct

import pytest

from bare_fabric import (DOWN, ECHO, GET, HEADERS, NODE_INFO, POLLING,
                         PORT_INFO, PROBE, Host, bare_fabric, data_frame,
                         signal)
from launcher.fabric import SWITCH

pytestmark = pytest.mark.host

BROADCAST = b"\xff" * 6


def managed(fabric):
    """Host N has LID N + 1."""
    hosts = [Host(fabric, number) for number in range(3)]
    hosts[0].program([1], 4, [1, 2, 3, 0], [1, 2, 3])
    return hosts


@pytest.fixture
def fabric(tmp_path):
    with bare_fabric(tmp_path, None, guests=3) as fabric:
        yield fabric


def successor(fabric, number, manager):
    assert list(fabric.reconnect(number)) == ["side", "cable1"]
    host = Host(fabric, number)
    for state in 3, 4:
        manager.change(PORT_INFO, number + 1, [1], at_32=bytes([state]))
    return host


def big_frame(dlid, slid):
    return data_frame(dlid, slid, bytes(2048))


def test_a_successor_inherits_no_frames_and_no_debts(fabric):
    a, b, c = managed(fabric)
    full_credit = c.credit + len(signal(POLLING))
    a.flood(big_frame(3, 1))
    c.send(*[big_frame(2, 3)] * 400, signal(PROBE, 7))
    c.end.sendall(struct.pack(">I", 100) + b"half")
    assert [b.receive() for _ in range(401)][-1] == signal(PROBE, 1)
    assert a.drain() == [signal(PROBE, 1)]
    a.send(signal(ECHO, 1))
    c = successor(fabric, 2, a)
    assert a.credit > 0
    assert c.credit + len(signal(POLLING)) == full_credit
    b.send(signal(ECHO, 1), data_frame(3, 2))
    assert (b.drain(), c.drain()) == ([], [data_frame(3, 2)])


def test_a_successor_does_not_wait_for_whom_its_predecessor_filled(fabric):
    a, b, c = managed(fabric)
    c.flood(big_frame(2, 3))
    c = successor(fabric, 2, a)
    c.send(*[big_frame(1, 3)] * 100)
    assert not c.drain() and c.credit > 100 * 2048


def test_a_host_that_dies_is_trapped(fabric):
    a, b, c = managed(fabric)
    a.change(PORT_INFO, 0, [1], at_18=b"\0\1")
    c.leave()
    assert a.receive()[HEADERS:][68:70] == b"\0\x80"
    assert fabric.members()[0].cables[3].state == 1


def test_a_pulled_cable_stays_pulled(fabric):
    managed(fabric)
    fabric.plug(fabric.guests[2], 1, False)
    fabric.reconnect(2)
    host = Host(fabric, 2, train=False)
    host.send(signal(POLLING))
    assert fabric.members()[0].cables[3].state == 1
    fabric.plug(fabric.guests[2], 1, True)
    assert [host.receive()[3] for _ in "12"] == [DOWN, POLLING]


def test_a_captured_cable_goes_down_and_trains_again(tmp_path):
    with bare_fabric(tmp_path, None, guests=2,
                     capture=tmp_path / "pcap") as fabric:
        a = Host(fabric, 0, train=False)
        a.send(data_frame(2, 1))
        assert Host(fabric, 1, train=False).receive() == data_frame(2, 1)
        fabric.reconnect(1)
        assert a.receive() == signal(DOWN)
        b = Host(fabric, 1, train=False)
        b.send(signal(POLLING))
        assert a.receive() == signal(POLLING)


def send_ethernet(fabric, number, target, text):
    frame = target + bytes([2, 0, 0, 0, 0, number]) + text
    fabric.ends[number]["side"].sendall(struct.pack(">I", len(frame)) + frame)


def next_ethernet(fabric, number):
    end = fabric.ends[number]["side"]
    [size] = struct.unpack(">I", end.recv(4, socket.MSG_WAITALL))
    return end.recv(size, socket.MSG_WAITALL)[12:]


def test_ethernet_keeps_nothing_for_a_host_that_has_gone(fabric):
    address = bytes([2, 0, 0, 0, 0, 2])
    send_ethernet(fabric, 2, BROADCAST, b"hello")
    assert next_ethernet(fabric, 1) == b"hello"
    for _ in range(1000):
        send_ethernet(fabric, 0, address, bytes(1400))
    fabric.ends[2]["side"].close()
    send_ethernet(fabric, 0, address, b"while it is away")
    send_ethernet(fabric, 0, BROADCAST, b"to all")
    assert next_ethernet(fabric, 1) == b"to all"
    fabric.reconnect(2)
    send_ethernet(fabric, 0, address, b"welcome")
    assert next_ethernet(fabric, 2) == b"welcome"


@pytest.mark.parametrize("guests, switches", [(24, 1), (25, 9), (128, 17)])
def test_default_topology_reaches_every_guest(tmp_path, guests, switches):
    with bare_fabric(tmp_path, None, guests=guests) as fabric:
        hosts = [Host(fabric, number) for number in range(guests)]
        members = fabric.members()
        assert sum(member.type == SWITCH for member in members) == switches
        assert [guest.guid for guest in fabric.guests] == [
            0x0002c902_00010000 + (number << 16) for number in range(guests)]
        # From the last guest's leaf over the last spine to the first leaf
        path = [1] if switches == 1 else [1, 24, 1]
        info = hosts[-1].ask(GET, NODE_INFO, path=path)
        assert int.from_bytes(info[12:20]) == \
            fabric.guests[0].cables[1].far_guid
