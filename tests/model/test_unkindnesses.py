# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each unkindness does what the manual says, and the kind model does not."""

import re

import pytest

from bare_card import (BUFFER, COMMAND_EQN, COMMAND_RING, CQ_RING, CQN, DDR,
                       EQ_RING, FIRMWARE, ICM, LID, MESSAGE, MTT, OUTBOX, PD,
                       QPN, RDB, REGION, REGS, RQ, SEND, SLOTS, SQ, UC,
                       BareCard)
from launcher import TOP

TAVOR, MEMFREE = False, True
SRQN, TRIES = 64, 30
TRIALS = {}


def trial(name, memfree, kind, unkind):
    """The function turns it on, and returns one of the two outcomes."""
    def register(function):
        TRIALS[function.__name__] = name, memfree, kind, unkind, function
    return register


def cqe_word(card, offset, index=0):
    return card.load(CQ_RING + 32 * index + offset)


def status_of(card, *arguments, **keywords):
    card.submit(*arguments, **keywords)
    return card.status()


def make_cq(card, number, changes):
    card.command("SW2HW_CQ", card.cq_box() | changes, number)


def make_srq(card, pd=PD):
    card.command("SW2HW_SRQ", {
        4: card.key, 8: 510, 0xc: 2 << 29 | 1, 0x14: RQ, 0x1c: 1 << 16,
        0x18: COMMAND_EQN << 24 | pd} if card.memfree else
        {4: 4, 8: pd, 0xc: card.key, 0x10: 1}, SRQN)


def post_nop(card, number, record=True):
    """Mem-free: WQE `number`, with its link, record and doorbell."""
    slot = SQ + 64 * (number % SLOTS)
    card.store(slot + 8, 1, 0)
    card.store(SQ + 64 * ((number - 1) % SLOTS), slot, 0x81)
    card.store(card.record(1), (number + 1) * record, QPN << 8 | 3 << 5)
    card.ring(0x10, 1 << 24 | number << 8, QPN << 8 | 1)


def arm(card, sequence, consumer=0):
    card.store(card.record(0), consumer, CQN << 8 | 2 << 5 | sequence << 3 | 2)
    card.ring(0x20, sequence << 28 | 2 << 24 | CQN, consumer)


def send_from_a_moved_page(card, turn_on, sync):
    run = MTT + 0x400
    card.connect()
    turn_on()
    card.store(ICM + run, 0, BUFFER + 0x2001)
    card.command("SW2HW_MPT", {**card.region(REGION + 1), 0: 0x2_0d00,
                               0x1c: 4096, 0x30: run}, REGION + 1)
    card.store(ICM + run, 0, BUFFER + 0x3001)
    if sync:
        card.command("SYNC_TPT")
    card.write(BUFFER + 0x2000, b"old!")
    card.write(BUFFER + 0x3000, b"new!")
    card.post_first_receive()
    card.post_first_send(SEND, (4, REGION + 1 << 8, 0, 0))
    return card.read(BUFFER + 4096, 4)


@trial("cache", MEMFREE, b"new!", b"old!")
def mtt_entry_rewritten_in_place(card, turn_on):
    return send_from_a_moved_page(card, turn_on, sync=False)


@trial("cache", MEMFREE, b"new!", b"new!")
def mtt_entry_rewritten_and_synced(card, turn_on):
    return send_from_a_moved_page(card, turn_on, sync=True)


@trial("late-commands", TAVOR, True, False)
def commands_finish_in_order(card, turn_on):
    card.open_command_eq(vector=2)
    turn_on()
    for token in range(TRIES):
        card.submit("NOP", token=token)
    card.wait(5)
    assert sorted(card.tokens()) == list(range(TRIES))
    return card.tokens() == list(range(TRIES))


def ever(card, attempt):
    """Whether it is ever true; what was put off is done in between."""
    outcomes = []
    for number in range(TRIES):
        outcomes.append(attempt(number))
        card.wait(5)
    return any(outcomes)


@trial("busy", TAVOR, False, True)
def go_bit_stays(card, turn_on):
    turn_on()
    return ever(card, lambda n: status_of(card, "NOP", token=n) is None)


def is_ever_late(card, turn_on):
    def attempt(number):
        post_nop(card, number)
        return cqe_word(card, 0x1c, number) & 0x80

    card.connect()
    turn_on()
    late = ever(card, attempt)
    assert card.cq_producer() == TRIES
    return late


@trial("late-work", MEMFREE, False, True)
def completion_follows_its_doorbell(card, turn_on):
    return is_ever_late(card, turn_on)


@trial("drop-doorbells", MEMFREE, False, True)
def dropped_doorbell_is_recovered(card, turn_on):
    return is_ever_late(card, turn_on) and card.get("dropped-doorbells") > 0


@trial("drop-doorbells", MEMFREE, False, True)
def send_with_no_record_is_lost(card, turn_on):
    card.connect()
    turn_on()
    ever(card, lambda number: post_nop(card, number, record=False))
    return card.cq_producer() < TRIES


@trial("drop-doorbells", MEMFREE, (False, TRIES), (True, TRIES))
def dropped_arming_is_recovered(card, turn_on):
    card.connect()
    post_nop(card, 0)
    turn_on()
    ever(card, lambda number: arm(card, (number + 1) % 4))
    return card.get("dropped-doorbells") > 0, card.events().count(0)


@trial("late-events", TAVOR, False, True)
def event_follows_its_queues_end(card, turn_on):
    def attempt(number):
        make_cq(card, CQN + 1, {})
        card.set("fail-cq", CQN + 1)
        card.command("HW2SW_CQ", 0, CQN + 1, out=OUTBOX)
        return card.events().count(0x04) == number

    turn_on()
    late = ever(card, attempt)
    assert card.events().count(0x04) == TRIES
    return late


@trial("late-interrupts", TAVOR, False, True)
def interrupt_follows_its_event(card, turn_on):
    def attempt(number):
        assert card.load(MESSAGE) == bool(number)
        card.store(MESSAGE, 0)
        card.ring(0x28, 4 << 24 | COMMAND_EQN, number)
        card.ring(0x28, 2 << 24 | COMMAND_EQN, 0)
        card.submit("NOP", token=number)
        return not card.load(MESSAGE)

    card.open_command_eq(vector=2)
    turn_on()
    return ever(card, attempt)


@trial("slow-reset", MEMFREE, [True, True], [False, True])
def card_is_back_after_a_reset(card, turn_on):
    turn_on()
    card.store(REGS + 0xf0010, 1)
    back = []
    for milliseconds in 1000, 400:
        card.wait(milliseconds)
        card.configure()
        back.append(card.read_config(0x10) == REGS | 4)
    return back


@trial("prefetch", MEMFREE, False, True)
def wqe_changed_after_its_doorbell(card, turn_on):
    def attempt(number):
        card.command("TO_RST", 0, QPN, 3)
        box = card.qp_context()
        card.command("RST2INIT", box, QPN)
        card.post_first_send(0x08, (0, BUFFER + 8, card.key, 0), (0, 0, 0, 0))
        card.store(SQ + 32, *card.data())
        for name in "INIT2RTR", "RTR2RTS":
            card.command(name, box, QPN)
        return cqe_word(card, 0x1c, number) >> 24 == 0xff

    turn_on()
    return ever(card, attempt)


@trial("scribble", MEMFREE, [False] * 4, [True, True, True, False])
def memory_that_the_card_owns(card, turn_on):
    turn_on()
    card.connect()
    card.command("UNMAP_ICM", 0xf0000, 1)
    card.command("TO_RST", 0, QPN, 3)
    card.command("UNMAP_FA")
    return [any(card.read(address, 64)) for address in (
        ICM + 256 * QPN, ICM + 0xf0000, FIRMWARE, card.record(0))]


@trial("scribble", TAVOR, False, True)
def ddr_after_sys_en(card, turn_on):
    turn_on()
    card.command("SYS_DIS")
    card.command("SYS_EN")
    return any(card.read(DDR + 0x100_0000, 64))


def ending(card, change, *command):
    """Whether the card notices a word that is changed before the command."""
    before = card.violations()
    card.store(change, 0)
    card.command(*command, out=OUTBOX)
    return card.violations() == [*before, "lost-state"]


@trial("read-back", MEMFREE, [False] * 5, [True, True, False, True, True])
def state_changed_by_software(card, turn_on):
    turn_on()
    noticed = []
    for change in ICM + 256 * QPN, ICM + RDB, BUFFER:
        card.connect()
        noticed.append(ending(card, change, "TO_RST", 0, QPN, 3))
    make_srq(card)
    noticed.append(ending(card, ICM + 0xb0000 + 32 * SRQN, "HW2SW_SRQ", 0,
                          SRQN))
    make_cq(card, CQN + 1, {0x28: 1, 0x34: 510})
    return [*noticed, ending(card, ICM + 0x90000 + 64 * (CQN + 1), "HW2SW_CQ",
                             0, CQN + 1)]


@trial("last-byte-first", TAVOR, b"data", bytes(4))
def write_that_ends_in_an_absent_page(card, turn_on):
    run = DDR + MTT + 0x400
    card.store(run, 0, BUFFER + 0x2001, 0, 0)
    card.command("SW2HW_MPT", {**card.region(REGION + 1), 0: 0x2_7d00,
                               0x1c: 8192, 0x30: run}, REGION + 1)
    card.connect()
    turn_on()
    card.write(BUFFER, b"datadata")
    card.post_first_send(0x08, (0, 4092, REGION + 1, 0), card.data())
    return card.read(BUFFER + 0x2000 + 4092, 4)


@trial("junk", MEMFREE, [False] * 4, [True] * 4)
def undefined_fields(card, turn_on):
    card.connect()
    turn_on()
    arm(card, 1)
    card.post_first_receive()
    card.post_first_send(SEND, card.data())
    card.command("QUERY_DEV_LIM", out=OUTBOX)
    assert [cqe_word(card, at) for at in (0, 0x14)] == [QPN, 8]
    return [bool(word) for word in (
        cqe_word(card, 0x10), cqe_word(card, 0x14, 1),
        card.load(EQ_RING + 32 + 8), card.load(OUTBOX))]


@trial("last-slot", MEMFREE, RQ + 64 * (SLOTS - 1) | 4, RQ - 1)
def last_receive_flushed(card, turn_on):
    card.connect()
    turn_on()
    card.store(card.record(510), SLOTS)
    card.command("TO_ERR", 0, QPN)
    assert cqe_word(card, 0x18, SLOTS - 2) == RQ + 64 * (SLOTS - 2) | 4
    return cqe_word(card, 0x18, SLOTS - 1)


@trial("receive-links", TAVOR, RQ + 128 | 1, RQ + 64 | 1)
def receive_linked_too_late(card, turn_on):
    card.connect()
    turn_on()
    card.post_first_receive()
    card.command("TO_ERR", 0, QPN)
    for slot in RQ + 64, RQ + 128:
        card.store(slot, RQ | 1, 0x80)
    card.store(RQ, RQ + 128 | 1)
    card.ring(0x18, RQ + 128 | 1, QPN << 8 | 1)
    return cqe_word(card, 0x18, 1)


@trial("srq-pd", TAVOR, 0, 3)
def srq_of_another_pd(card, turn_on):
    make_srq(card, PD + 1)
    turn_on()
    return status_of(card, "RST2INIT",
                     card.qp_context(changes={0xac: 1 << 24 | SRQN}), QPN)


@trial("cq-translate", MEMFREE, 0, QPN)
def cq_without_its_translate_bit(card, turn_on):
    turn_on()
    make_cq(card, CQN + 1, {0: 0, 8: BUFFER, 0x1c: 0})
    card.connect(changes={0x7c: CQN + 1})
    post_nop(card, 0)
    return card.load(BUFFER)


@trial("cq-error-eq", MEMFREE, True, False)
def cq_without_its_error_eq(card, turn_on):
    turn_on()
    make_cq(card, CQN + 1, {0x10: 0})
    card.set("fail-cq", CQN + 1)
    return 0x04 in card.events()


@trial("srq-eq", MEMFREE, 0, 0x14)
def srq_event_on_the_contexts_eq(card, turn_on):
    card.open_command_eq(vector=2)
    make_srq(card)
    card.connect(UC, changes={0xac: 1 << 24 | SRQN, 0xa4: 509})
    turn_on()
    card.post_first_receive()
    card.store(RQ, RQ + 64 | 1)
    card.post_first_send(SEND, card.data())
    return card.load(COMMAND_RING) >> 16


@trial("qp-mailbox", MEMFREE, [0, 0], [3, 0])
def error_state_without_and_with_a_mailbox(card, turn_on):
    card.connect()
    turn_on()
    return [status_of(card, "TO_ERR", box, QPN) for box in (0, {})]


@trial("event-index", MEMFREE, 0x500000 | CQN + 1, CQN + 1)
def number_in_a_completion_event(card, turn_on):
    number = 0x500000 | CQN + 1
    make_cq(card, number, {})
    card.connect(changes={0x7c: number})
    turn_on()
    card.ring(0x20, 1 << 28 | 2 << 24 | number, 0)
    post_nop(card, 0)
    return card.load(EQ_RING + 32 + 4)


@trial("eq-unarmed", MEMFREE, 1, 0)
def eq_that_was_never_armed(card, turn_on):
    turn_on()
    card.open_command_eq(vector=2)
    card.submit("NOP", token=1)
    return card.load(MESSAGE)


@trial("arm-sequence", MEMFREE, 2, 1)
def sequence_number_skipped(card, turn_on):
    card.connect()
    post_nop(card, 0)
    turn_on()
    arm(card, 1)
    arm(card, 3)
    return card.events().count(0)


@trial("mtt-base", MEMFREE, [], ["unbacked-icm"])
def mtt_table_not_aligned_to_its_size(card, turn_on):
    card.command("MAP_ICM", {4: 0x10_0000, 0xc: ICM + 0x10_0000}, 1)
    card.store(ICM + 0x10_0000, 0, BUFFER | 1)
    card.command("SW2HW_MPT", {**card.region(REGION + 1), 0: 0x2_0d00,
                               0x1c: 4096, 0x30: 0x10_0000}, REGION + 1)
    card.connect(dlid=LID + 1)
    turn_on()
    card.post_first_send(SEND, (4, REGION + 1 << 8, 0, 0))
    return card.violations()


@trial("icm-pieces", MEMFREE, 0, 5)
def hole_near_a_context(card, turn_on):
    card.command("UNMAP_ICM", 0x7f000, 1)
    turn_on()
    return status_of(card, "RST2INIT", card.qp_context(), QPN)


def syndrome_of(card, turn_on, opcode, *segments):
    card.connect()
    turn_on()
    card.post_first_send(opcode, (0, BUFFER, card.key, 0), *segments)
    assert card.cq_producer() == 1
    return cqe_word(card, 0x10) >> 24


@trial("empty-entry", MEMFREE, 4, 0)
def entry_of_length_0(card, turn_on):
    return syndrome_of(card, turn_on, 0x08, card.data(0))


@trial("empty-write", TAVOR, 0, 2)
def write_with_no_entries(card, turn_on):
    return syndrome_of(card, turn_on, 0x08)


@trial("atomic-length", TAVOR, True, False)
def atomic_has_length_8(card, turn_on):
    assert syndrome_of(card, turn_on, 0x12, (0, 1, 0, 0), card.data()) == 0
    return cqe_word(card, 0x14) == 8


@trial("flush-once", MEMFREE, 1, 0)
def receive_posted_in_the_error_state(card, turn_on):
    card.connect()
    turn_on()
    card.command("TO_ERR", 0, QPN)
    card.post_first_receive()
    card.wait(100)
    return card.cq_producer()


@trial("packet-index", TAVOR, 0, 0x600d)
def packet_for_an_earlier_qp_number(card, turn_on):
    card.connect(UC, changes={0x14: 0x500000 | QPN})
    turn_on()
    card.store(BUFFER, 0x600d)
    card.post_first_receive()
    card.post_first_send(SEND, card.data())
    return card.load(BUFFER + 4096)


@pytest.mark.parametrize("case", TRIALS)
def test_unkindness(case):
    name, memfree, kind, unkind, function = TRIALS[case]
    outcomes = []
    for choice in "off", name:
        with BareCard(memfree) as card:
            card.open()
            card.activate_port()
            outcomes.append(function(card, lambda: card.set("unkind", choice)))
    assert outcomes == [kind, unkind]


def test_names_are_chosen_tried_and_documented():
    with BareCard(TAVOR, ["unkind=All/no-busy"]) as card:
        chosen = set(card.get("unkind").split("/"))
        with pytest.raises(ValueError, match="'mean' is not one of") as known:
            card.set("unkind", "junk/mean")
        assert set(card.get("unkind").split("/")) == chosen
    names = set(str(known.value).split("off, all, ")[1].split(", "))
    assert names - chosen == {"busy", "atomic-length", "empty-write",
                              "flush-once", "packet-index"}
    assert names == {name for name, *_ in TRIALS.values()}
    manual = (TOP / "Documentation/model.md").read_text()
    section = manual.split("## The unkind card")[1].split("\n## ")[0]
    assert names == set(re.findall(r"^\| `([\w-]+)` \|", section, re.M))
