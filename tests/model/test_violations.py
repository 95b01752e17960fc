# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each violation is reported for the mistake that it names, and only then."""

import re

import pytest

from bare_card import (BUFFER, CQ_RING, CQN, DDR, HCR, ICM, LID, MTT, PD, QPN,
                       REGION, REGS, SEND, SQ, UAR_CONTEXTS, UD, BareCard)
from launcher import TOP

STRICT = "strict-commands=on", "strict-queues=on"
TAVOR, MEMFREE = False, True
MISTAKES = {}


def mistake(name, memfree, strict_only=False):
    def register(function):
        MISTAKES[function.__name__] = name, memfree, strict_only, function
    return register


def send_to_self(card):
    card.connect()
    card.post_first_receive()
    card.post_first_send(SEND, card.data())


def translated_region(card, mtt):
    return {**card.region(REGION + 1), 0: 0x2_0d00, 0x14: BUFFER, 0x1c: 4096,
            0x30: mtt}


@mistake("unknown-command", MEMFREE)
def command_of_the_other_mode(card):
    card.submit("SYS_EN")


@mistake("command-order", TAVOR)
def second_init_hca(card):
    card.submit("INIT_HCA", {})


@mistake("bad-parameter", MEMFREE)
def misaligned_icm_block(card):
    card.submit("MAP_ICM", {4: 0x10_0000, 0xc: ICM + 0x10_1000 | 1}, 1)


@mistake("bad-parameter", MEMFREE)
def mtt_run_in_the_uar_contexts(card):
    card.submit("SW2HW_MPT", translated_region(card, UAR_CONTEXTS), REGION + 1)


@mistake("lost-state", MEMFREE)
def context_cleared_under_a_qp(card):
    card.set("unkind", "read-back")
    card.command("RST2INIT", card.qp_context(), QPN)
    card.write(ICM + 256 * QPN, bytes(256))
    card.command("INIT2RTR", card.qp_context(), QPN)


@mistake("bad-object", TAVOR)
def region_created_twice(card):
    card.submit("SW2HW_MPT", card.region(REGION), REGION)


@mistake("in-use", MEMFREE)
def icm_unmapped_under_a_cq(card):
    card.submit("UNMAP_ICM", 0x92000, 1)


@mistake("in-use", TAVOR)
def cq_destroyed_under_a_qp(card):
    card.connect()
    card.submit("HW2SW_CQ", 0, CQN, out=BUFFER)


@mistake("hcr", TAVOR)
def hcr_written_while_busy(card):
    card.set("firmware-delay-ms", 5)
    card.submit("NOP")
    card.store(HCR, 0)


@mistake("register", TAVOR)
def narrow_hcr_write(card):
    card.write(HCR, b"\0")


@mistake("register", MEMFREE)
def config_window_restored(card):
    card.write_config(0x58, 0)


@mistake("dma-failed", TAVOR)
def mailbox_outside_memory(card):
    card.submit("QUERY_FW", out=0xc000_0000)


@mistake("dma-failed", MEMFREE)
def mailbox_in_the_registers(card):
    card.submit("QUERY_FW", out=HCR)


@mistake("poison", TAVOR)
def poison_in_a_mailbox(card):
    card.set("poison-bytes", 0x6bfe)
    card.submit("SW2HW_MPT", {**card.region(REGION + 1), 0x14: 0x6b6b_6b6b},
                REGION + 1)


@mistake("unbacked-icm", MEMFREE)
def mtt_without_a_page(card):
    card.submit("SW2HW_MPT", translated_region(card, 0x18_0000), REGION + 1)


@mistake("outside-ddr", TAVOR)
def mtt_in_the_firmware_area(card):
    card.submit("SW2HW_MPT", translated_region(card, DDR + 0x7f0_0000),
                REGION + 1)


@mistake("bad-mtt", TAVOR)
def mtt_entry_not_present(card):
    card.command("SW2HW_MPT", translated_region(card, DDR + MTT + 0x400),
                 REGION + 1)
    card.connect()
    card.post_first_send(SEND, (8, REGION + 1, 0, BUFFER))


@mistake("multicast-chain", TAVOR)
def link_to_an_unwritten_group(card):
    card.submit("WRITE_MGM", {0: 9 << 6, 0x10: 0xff000000}, 0)


@mistake("wqe-link", MEMFREE)
def batch_with_no_link(card):
    card.connect(changes={0x24: LID + 1})
    card.store(SQ + 64 * 7, SQ | SEND, 0x81)
    card.store(card.record(1), 2, QPN << 8 | 3 << 5)
    card.ring(0x10, 2 << 24 | SEND, QPN << 8 | 1)


@mistake("queue-overrun", MEMFREE)
def more_receives_than_slots(card):
    card.connect()
    card.store(card.record(510), 9, QPN << 8 | 4 << 5)
    card.post_first_send(SEND, card.data())


@mistake("reserved-bits", TAVOR, strict_only=True)
def reserved_bit_in_a_context(card):
    card.command("SW2HW_MPT", {**card.region(17), 0x3c: 1}, 17)


@mistake("reserved-bits", MEMFREE, strict_only=True)
def stale_word_in_a_wqe(card):
    card.connect()
    card.post_first_send(0x08, (0, BUFFER, card.key, 1))


@mistake("reset-delay", TAVOR, strict_only=True)
def no_pause_after_reset(card):
    card.store(REGS + 0xf0010, 1)
    card.configure()
    card.command("NOP")


@mistake("icm-mapping", MEMFREE, strict_only=True)
def page_mapped_twice(card):
    card.command("MAP_ICM", {4: 0xf0000, 0xc: ICM + 0xf0000}, 1)


@mistake("shared-memory", TAVOR, strict_only=True)
def rdb_entry_of_two_qps(card):
    card.connect()
    for name in "RST2INIT", "INIT2RTR":
        card.command(name, card.qp_context(), QPN + 1)


@mistake("shared-memory", TAVOR, strict_only=True)
def mtt_entry_of_two_regions(card):
    for index in REGION + 1, REGION + 2:
        card.command("SW2HW_MPT", {
            **translated_region(card, DDR + MTT + 0x400), 8: index}, index)


@mistake("shared-memory", MEMFREE, strict_only=True)
def doorbell_record_of_a_qp_and_a_cq(card):
    card.connect(changes={0xa4: 511})


@mistake("icm-not-zeroed", MEMFREE, strict_only=True)
def dirty_page_mapped(card):
    card.command("MAP_ICM", {4: 0x10_0000, 0xc: CQ_RING}, 1)


@mistake("bad-key", TAVOR, strict_only=True)
def terminator_issued_as_a_key(card):
    card.command("SW2HW_MPT", card.region(0x100), 0x100)


@mistake("static-rate", TAVOR, strict_only=True)
def rate_that_the_card_lacks(card):
    card.connect(changes={0x28: 3 << 8})


@mistake("entry-owner", TAVOR, strict_only=True)
def cqe_not_given_to_the_device(card):
    card.store(CQ_RING + 0x1c, 0)
    send_to_self(card)


@mistake("consumer-index", TAVOR, strict_only=True)
def consumer_ahead_of_producer(card):
    card.ring(0x20, 1 << 24 | CQN, 0)


@mistake("bad-wqe", TAVOR, strict_only=True)
def atomic_with_two_entries(card):
    card.connect()
    card.post_first_send(0x12, (0, BUFFER, card.key, 0), (0, 1, 0, 0),
                         card.data(4), card.data(4))


@mistake("doorbell-record", MEMFREE, strict_only=True)
def cq_armed_without_its_record(card):
    card.ring(0x20, 1 << 28 | 2 << 24 | CQN, 0)


@mistake("bad-doorbell", MEMFREE, strict_only=True)
def doorbell_for_no_wqes(card):
    card.connect()
    card.store(SQ + 64 * 7, SQ | SEND, 0x81)
    card.ring(0x10, SEND, QPN << 8 | 1)


@mistake("address-vector", TAVOR, strict_only=True)
def local_vector_without_the_erratum_word(card):
    card.connect(UD)
    card.store(BUFFER, 1 << 24 | PD, LID, 3 << 12)
    card.post_first_send(SEND, (0, card.key, 0, BUFFER), (0,) * 4,
                         (QPN, 0, 0, 0))


def violations_of(function, memfree, options):
    with BareCard(memfree, options) as card:
        card.open()
        card.activate_port()
        assert card.violations() == []
        function(card)
        return set(card.violations())


@pytest.mark.parametrize("case", MISTAKES)
def test_mistake_is_named(case):
    name, memfree, strict_only, function = MISTAKES[case]
    assert violations_of(function, memfree, STRICT) == {name}
    assert violations_of(function, memfree, ()) == (
        set() if strict_only else {name})


@pytest.mark.parametrize("memfree", [TAVOR, MEMFREE])
def test_sound_send_draws_nothing(memfree):
    def send(card):
        card.store(BUFFER, 0x600d)
        send_to_self(card)
        assert card.load(BUFFER + 4096) == 0x600d

    assert violations_of(send, memfree, STRICT) == set()


def test_a_flood_of_one_violation_hides_no_other():
    with BareCard(TAVOR) as card:
        for _ in range(150):
            card.write(HCR, b"\0")
        card.submit("QUERY_FW", out=0xc000_0000)
        assert card.violations() == ["register"] * 100 + ["dma-failed"]
        assert card.get("violations") == 151


def test_every_violation_is_tried_and_documented():
    source = "".join(path.read_text()
                     for path in (TOP / "qemu/model").rglob("*.c"))
    names = set(re.findall(r'ih_violation\([^;"]*, "([\w-]+)",', source))
    names |= set(re.findall(r'return "([a-z-]+)";', source))
    assert names == {name for name, *_ in MISTAKES.values()}
    manual = (TOP / "Documentation/model.md").read_text()
    assert [name for name in names if f"| `{name}` |" not in manual] == []
