# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The card says why a request fails and why it drops a packet."""

import re
import struct

import pytest

import cable
from bare_card import (BUFFER, CQN, LID, PD, QPN, REGION, RQ, SEND, UC, UD,
                       BareCard)
from bare_fabric import damaged
from launcher import TOP, reasons

WRITE, READ, ADD, BIND = 0x08, 0x10, 0x12, 0x18
OTHER = REGION + 1      # its key, in Tavor mode
PEER = LID + 1
MISTAKES = {}


def says(*lines):
    def register(function):
        MISTAKES[function.__name__] = lines, function
    return register


def region(card, changes):
    card.command("SW2HW_MPT", {**card.region(OTHER), 0x14: BUFFER, 0x1c: 100,
                               **changes}, OTHER)


def remote(card, opcode, address=BUFFER, key=REGION, length=8, **connection):
    card.connect(**connection)
    card.post_first_send(opcode, (0, address, key, 0),
                         *[(0, 1, 0, 0)] * (opcode == ADD), card.data(length))


def arrives(card, opcode, psn=0, body=b"data", qpn=QPN, pkey=0xffff, dlid=LID,
            slid=PEER):
    card.send_frame(cable.frame(
        struct.pack(">BBHII", opcode, 0x40, pkey, qpn, psn) + body, dlid,
        slid))
    card.sync()


@says("QP 0x404: the write ends 58 bytes past region 0x11")
def write_past_the_end(card):
    region(card, {})
    remote(card, WRITE, BUFFER + 100, OTHER, 58)


@says("QP 0x404: the read begins at 0x4fffd, 3 bytes before region 0x11")
def read_before_the_start(card):
    region(card, {})
    remote(card, READ, BUFFER - 3, OTHER)


@says("QP 0x404: the write names the key 0x1234, which no region has now")
def wrong_key(card):
    remote(card, WRITE, key=0x1234)


@says("QP 0x404: the atomic names region 0x11, which lacks "
      "IBV_ACCESS_REMOTE_ATOMIC")
def missing_right(card):
    region(card, {0: 0x2_3f00})
    remote(card, ADD, key=OTHER)


@says("QP 0x404: its qp_access_flags lack IBV_ACCESS_REMOTE_WRITE")
def qp_takes_no_writes(card):
    remote(card, WRITE, changes={0x90: 0x40a008})


@says("QP 0x404: the atomic's address 0x50004 is not a multiple of 8")
def misaligned_atomic(card):
    remote(card, ADD, BUFFER + 4)


@says("QP 0x404: local protection error: the buffer names region 0x11, which "
      "is in another PD than the QP")
def buffer_of_another_pd(card):
    region(card, {0xc: PD + 1})
    card.connect()
    card.post_first_send(SEND, (8, OTHER, 0, BUFFER))


@says("QP 0x404: local length error: the fetch-and-add has 4 bytes, and must "
      "have 8")
def short_atomic(card):
    remote(card, ADD, length=4)


@says("QP 0x404: local QP operation error: the QP may send no read, as when "
      "max_rd_atomic is 0")
def reads_not_enabled(card):
    remote(card, READ, changes={0x70: 0x474008})


@says("QP 0x404: memory bind operation error: the key 0x77 is not that of a "
      "window in the QP's PD")
def bind_of_no_window(card):
    card.connect()
    card.post_first_send(BIND, (0, 0, 0x77, REGION), (0, BUFFER, 0, 8))


@says("QP 0x404: local length error: the receive holds 4096 bytes, and the "
      "message needs at least 4352")
def receive_too_short(card):
    card.connect()
    card.post_first_receive()
    card.post_first_send(SEND, card.data(5000))


@says("QP 0x404: drops LID 1's send: no receive is posted",
      "QP 0x404: RNR retry counter exceeded: QP 0x404 at LID 1 has posted no "
      "receive for the send")
def no_receive(card):
    card.connect()
    card.post_first_send(SEND, card.data())


@says("QP 0x405: drops LID 1's send: there is no such QP, or it is in RESET",
      "QP 0x404: transport retry counter exceeded: QP 0x405 at LID 1 has not "
      "acknowledged the send")
def wrong_qp(card):
    card.connect(changes={0x14: QPN + 1, 0x28: 1 << 27, 0x70: 0x40e008})
    card.post_first_send(SEND, card.data())
    card.wait(10)
    card.receive_frame()
    card.send_frame(bytes.fromhex("ff000005 00000001"))
    card.sync()
    card.wait(10)


def answered(syndrome, opcode=WRITE):
    def mistake(card):
        remote(card, opcode, dlid=PEER)
        arrives(card, cable.RC_ACK, body=bytes([syndrome, 0, 0, 0]))
    return mistake


for code, line in {
        0x61: "remote invalid request error: QP 0x404 at LID 2 cannot take",
        0x62: "remote access error: QP 0x404 at LID 2 denies its memory to",
        0x63: "remote operation error: QP 0x404 at LID 2 has a faulty receive "
              "for",
        0x64: "bad response error: QP 0x404 at LID 2 gives an unknown NAK for"
        }.items():
    MISTAKES[f"nak_{code:x}"] = [f"QP 0x404: {line} the write"], \
        answered(code)


def stray(name, why, transport=0, opcode=4, qpn=QPN, **packet):
    def mistake(card):
        card.connect(transport, PEER)
        card.post_first_receive()
        arrives(card, opcode, qpn=qpn, **packet)

    slid = packet.get("slid", PEER)
    MISTAKES[name] = (f"QP {qpn:#x}: drops LID {slid}'s send: {why}",), mistake


stray("wrong_lid", "it is for LID 9, and port 1 has LID 1", dlid=9)
stray("wrong_source", "the QP is connected to LID 2", slid=9)
stray("wrong_partition", "its P_Key 0x8001 does not match the QP's 0xffff",
      pkey=0x8001)
stray("wrong_transport", "it is UC, and the QP is RC", opcode=0x24)
stray("psn_ahead", "it has PSN 5, and the QP expects 0", psn=5)
stray("psn_behind", "PSN 16777215 seems a repeat, since the QP expects 0",
      psn=0xffffff)
stray("lost_start", "the message has lost an earlier packet", UC, 0x22, psn=3)
stray("wrong_mtu", "a packet has 512 bytes, so the peer's MTU is not this "
      "QP's 256", UC, 0x20, body=bytes(512))
stray("wrong_qkey", "its Q_Key 0x7 is not the QP's 0x0", UD, cable.UD_SEND,
      body=struct.pack(">II", 7, 9))
stray("no_general_qp", "no driver has opened the QP", UD, cable.UD_SEND, 1,
      body=bytes(264))


@says("QP 0x404: drops LID 2's send: the QP is in INIT")
def qp_not_ready(card):
    card.command("RST2INIT", card.qp_context(dlid=PEER), QPN)
    arrives(card, 4)


@says("port 1: drops a packet with a bad CRC")
def damaged_packet(card):
    card.send_frame(damaged(cable.frame(cable.datagram(b"", 9, 9), 1, 2), 20))
    card.sync()


@says("port 1: drops a packet for LID 2, as drop-percent asks")
def injected_loss(card):
    card.set("drop-percent", 100)
    remote(card, WRITE, dlid=PEER)


@says("port 1: drops a packet for LID 2, since the port is down")
def pulled_cable(card):
    card.set("link1-up", False)
    remote(card, WRITE, dlid=PEER)


@says("QP 0x404: loses a completion, since CQ 0x80, of 63 entries, cannot be "
      "written", "QP 0x404: fails, since one of its work queues or CQs is "
      "broken")
def broken_cq(card):
    card.set("fail-cq", CQN)
    remote(card, WRITE)


@pytest.fixture
def card(tmp_path):
    with BareCard(False, ["label=node1", "explain=/out/log"],
                  folders={"/out": tmp_path}) as card:
        card.open()
        card.activate_port()
        yield card


@pytest.mark.parametrize("case", MISTAKES)
def test_reason(card, tmp_path, case):
    lines, mistake = MISTAKES[case]
    assert not card.get("reasons")
    mistake(card)
    expected = [f"node1 {line}" for line in lines]
    assert reasons.latest([card.get("reasons")], 0)[:len(lines)] == expected
    assert set(expected) <= set((tmp_path / "log").read_text().splitlines())


def test_every_error_status_is_tried():
    source = (TOP / "qemu/model/queue/failure.c").read_text()
    statuses = re.findall(r'\[SYNDROME_\w+\] = "(.*)"', source)
    said = " ".join(line for lines, _ in MISTAKES.values() for line in lines)
    assert len(statuses) == 10
    assert [status for status in statuses if f": {status}:" not in said] == []


def test_success_says_nothing(card, tmp_path):
    remote(card, WRITE, length=5000)
    assert card.cq_producer() == 1
    assert not card.get("reasons") + (tmp_path / "log").read_text()


def test_flushes_are_logged_but_push_no_cause_out(card, tmp_path):
    card.connect()
    card.post_first_receive()
    card.command("TO_ERR", 0, QPN)
    assert card.load(RQ) and not card.get("reasons")
    assert (tmp_path / "log").read_text() == \
        "node1 QP 0x404: flushes 1 receive, since it is in ERR\n"


def test_a_flood_of_one_reason_pushes_no_other_out(card):
    arrives(card, 4, dlid=9)
    for _ in range(20):
        arrives(card, 4)
    assert len(card.get("reasons").splitlines()) == 2


def test_a_qp_as_the_card_holds_it(card):
    card.connect(dlid=PEER, changes={0x78: 7, 0x94: 9})
    card.post_first_receive()
    card.post_first_send(SEND, card.data(600))
    assert card.get("queue-pairs") == """\
QP 0x404: RC, RTS, port 1, P_Key index 0
  peer: QP 0x404 at LID 2, MTU 256
  takes: sends, writes, reads, atomics
  PSNs: sends 10 next, and expects 9
  unacknowledged: 3 packets, timeout 0, retry 0 of 7, RNR retry 0 of 0
  waiting: 1 sends, and 1 receives
"""
    arrives(card, cable.RC_ACK, 7, bytes([0x61, 0, 0, 0]))
    assert re.search(r"RC, ERR.*  last failure: remote invalid request error",
                     card.get("queue-pairs"), re.DOTALL)
