# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Switches and passive adapters say why they drop a packet."""

import pytest

from bare_fabric import (GET, NODE_INFO, PORT_INFO, Host, bare_fabric, damaged,
                         data_frame, signal, smp, smp_frame)
from launcher import reasons

pytestmark = pytest.mark.host

# LIDs 1 to 3 are the adapters in this order, and 4 is the switch.
TOPOLOGY = """Switch 8 "leaf"
[1] "a"[1]
[2] "b"[1]
[3] "passive"[1]
Ca 2 "a"
Ca 2 "b"
Ca 2 "passive"
"""
LEAF = 1,
LOOPED = 8


@pytest.fixture
def fabric(tmp_path):
    with bare_fabric(tmp_path, TOPOLOGY, guests=2, explain=True,
                     capture=tmp_path / "capture") as fabric:
        yield fabric


@pytest.fixture
def host(fabric):
    host, _ = Host(fabric, 0), Host(fabric, 1)
    host.program(LEAF, 4, [1, 2, 3, 0], [1, 3])
    host.change(PORT_INFO, 1, (1, 3), at_16=b"\0\3")
    host.change(PORT_INFO, 1, (1, 3), at_32=b"\3")
    return host


def send(lid):
    return f"drops LID 1's send for QP 0x9 at LID {lid}"


@pytest.mark.parametrize("frame, line", [
    (data_frame(99, 1),
     f"leaf port 1: {send(99)}: no route leads to that LID"),
    (data_frame(1, 1), f"leaf port 1: {send(1)}: its route leads back"),
    (data_frame(2, 1), f"leaf port 2: {send(2)}: the port is not active"),
    (data_frame(3, 1),
     f"passive port 1: {send(3)}: this is no guest, and takes only MADs"),
    (damaged(data_frame(3, 1), 20),
     "leaf port 1: drops a packet: it is damaged"),
    (smp_frame(smp(GET, NODE_INFO, path=[1, 7])),
     "leaf port 7: drops LID 65535's send for QP 0x0 at LID 65535: the port "
     "has no cable"),
    (smp_frame(smp(GET, NODE_INFO, path=[1, 3, 2])),
     "passive port 1: drops a packet: an adapter relays no directed route")],
    ids=["no-route", "back", "inactive", "passive", "damaged", "no-cable",
         "through-an-adapter"])
def test_reason(fabric, host, tmp_path, frame, line):
    host.send(frame)
    assert not host.drain()
    assert reasons.latest([fabric.reasons()], 0) == [line]
    assert (tmp_path / reasons.LOG).read_text() == f"{line}\n"


def test_a_pulled_cable_is_named(fabric, host):
    fabric.plug(fabric.guests[1], 1, False)
    host.send(data_frame(2, 1))
    host.drain()
    assert f"{send(2)}: the port's cable is pulled" in fabric.reasons()


def test_a_looped_packet_is_captured_and_goes_nowhere(fabric, host, tmp_path):
    frame = data_frame(99, 1, b"went round  ")
    host.send(signal(LOOPED), frame)
    assert not host.drain() and not fabric.reasons()
    fabric.stop()
    assert frame in (tmp_path / "capture").read_bytes()


def test_only_recent_and_printable_reasons_are_shown():
    assert reasons.latest(["3000000 c\x1b[2J\n1000000 a\n", "2000000 b"],
                          2) == ["b", "c?[2J"]
