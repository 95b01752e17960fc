# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A guest cannot make the model remember, or do at once, without bound."""

import struct
import time

import pytest

from bare_card import (CQ_RING, CQN, ICM, INBOX, LID, PD, QPN, REGION, RQ,
                       SEND, SQ, UC, BareCard, pack)

EXCEED_LIM = 8
MEMORY = 128 << 20      # QEMU's default
POLLING = bytes.fromhex("ff000001 00000000")


def map_blocks(card, first, count):
    """Each is the same 16 MiB, at the next 16 MiB of ICM."""
    card.write(INBOX, b"".join(pack({4: block << 24, 0xc: ICM | 12}, 16)
                               for block in range(first, first + count)))
    card.submit("MAP_ICM", INBOX, count)
    return card.status()


@pytest.mark.parametrize("at_once", [1, 255])
def test_no_more_icm_is_mapped_than_the_machine_has(at_once):
    with BareCard(memfree=True) as card:
        card.start_firmware()
        statuses = [map_blocks(card, first, at_once)
                    for first in range(1, 12, at_once)]
        assert statuses[-1] == EXCEED_LIM
        assert card.get("icm-pages") <= MEMORY // 4096


def test_unmapping_costs_no_more_than_what_is_mapped():
    with BareCard(memfree=True) as card:
        card.start_firmware()
        started = time.monotonic()
        for _ in range(100):
            card.command("UNMAP_ICM", 0x1000, (511 << 18) - 1)
            assert time.monotonic() - started < 20
        assert card.get("icm-pages") == 1


def make_qp(card, number, changes={}):
    card.command("RST2INIT", card.qp_context(changes=changes), number)


def test_qps_that_share_wqes_cannot_multiply_them_for_ever():
    chain, length = 0x10_0000, 8000
    room = (MEMORY + (8 << 20)) // 64
    with BareCard(memfree=False, options=["ddr-size=8M"]) as card:
        card.open()
        card.command("SW2HW_MPT", {**card.region(REGION + 1), 0x1c: MEMORY},
                     REGION + 1)
        card.write(chain, b"".join(
            pack({0: chain + 64 * after | SEND, 4: after < length}, 64)
            for after in range(1, length + 1)))
        for number in range(QPN, QPN + room // length + 1):
            assert card.violations() == []
            make_qp(card, number, {0x6c: REGION + 1})
            card.ring(0x10, chain | SEND, number << 8 | 1)
        assert card.violations() == ["queue-overrun"]

        card.ring(0x10, chain | SEND, QPN << 8 | 1)
        card.command("TO_RST", 0, QPN, 3)
        before = card.violations()
        card.ring(0x10, chain | SEND, QPN + 1 << 8 | 1)
        assert card.violations() == before, "a QP's end makes room"


def test_receives_posted_in_error_are_flushed_a_few_qps_at_a_time():
    qps, receives, overrun_ignored = 4, 1 << 14, 1 << 17
    with BareCard(memfree=True) as card:
        card.open()
        card.command("HW2SW_CQ", 0, CQN, out=SQ)
        card.command("SW2HW_CQ", {
            0: 1 << 18 | overrun_ignored, 8: CQ_RING, 0xc: 6 << 24 | 1,
            0x14: 0xff, 0x18: PD, 0x1c: card.key, 0x34: 511}, CQN)
        for number in range(QPN, QPN + qps):
            make_qp(card, number, {8: 14 << 19 | 0x3f021a00, 0xa0: RQ})
            card.command("TO_ERR", 0, number)
        card.store(card.record(510), receives)
        for tick in range(1, qps + 1):
            card.wait(20)
            assert card.cq_producer() == tick * receives


def test_only_so_many_signals_pile_up_before_a_peer_that_never_reads():
    with BareCard(memfree=False) as card:
        card.open()
        card.activate_port()
        card.connect(UC, LID + 1)
        card.post_first_send(SEND, card.data(256 * 2000))
        card.cable.sendall((struct.pack(">I", 8) + POLLING) * 100_000)
        card.cable.settimeout(2)
        frames = []
        with pytest.raises(TimeoutError):
            while True:
                frames.append(card.receive_frame())
        assert 1000 < len(frames) < 60_000
