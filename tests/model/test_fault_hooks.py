# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model's fault hooks do what the manual says."""

import pytest

from bare_card import (BUFFER, COMMAND_EQN, CQ_RING, DDR, EQ_RING, EQN,
                       MESSAGE, MTT, OUTBOX, QPN, REGION, REGS, SEND,
                       BareCard)

ERROR_BUFFER = REGS + 0x82a50
NOP, SEND_ERROR = 0x00, 0xff
LOCAL_OPERATION, FLUSHED = 0x02, 0x05
RTS, ERR = 3, 6


@pytest.fixture
def card():
    with BareCard(memfree=False) as card:
        card.open()
        yield card
        assert card.violations() == []


def reset(card):
    card.store(REGS + 0xf0010, 1)
    card.configure()


def test_nth_command_fails(card):
    card.set("fail-command", 2)
    statuses = []
    for _ in range(3):
        card.submit("NOP")
        statuses.append(card.status())
    assert statuses == [0, 1, 0]
    assert card.get("failed-opcode") == 0x31


def test_firmware_is_silent_until_enough_resets(card):
    card.set("firmware-silent", 2)
    for _ in range(2):
        card.submit("NOP")
        card.wait(100_000)
        assert card.status() is None
        reset(card)
    card.command("NOP")


def test_firmware_answers_late(card):
    card.set("firmware-delay-ms", 50)
    card.submit("QUERY_FW", out=OUTBOX)
    card.wait(49)
    assert (card.status(), card.load(OUTBOX)) == (None, 0)
    card.wait(1)
    assert (card.status(), card.load(OUTBOX)) == (0, 3)


def test_firmware_is_slow_to_take_a_command(card):
    card.open_command_eq(vector=2)
    card.set("firmware-busy-ms", 50)
    card.command("NOP")
    card.submit("NOP", token=7)
    card.wait(49)
    assert (card.status(), card.tokens()) == (None, [])
    card.wait(1)
    assert (card.status(), card.tokens()) == (0, [7])


def test_reset_drops_a_command_that_was_not_taken(card):
    card.set("firmware-busy-ms", 50)
    card.submit("NOP", token=7)
    reset(card)
    commands = card.get("commands")
    card.wait(50)
    assert card.get("commands") == commands
    assert card.get("firmware-busy-ms") == 0


def test_polled_command_is_held_until_released(card):
    card.set("hold-command", "hw2sw_Mpt")
    assert card.get("hold-command") == "HW2SW_MPT"
    card.submit("HW2SW_MPT", 0, REGION, 1)
    card.wait(100_000)
    assert (card.status(), card.get("regions")) == (None, 1)
    assert card.get("held-commands") == 1
    card.set("hold-command", "")
    assert (card.status(), card.get("regions")) == (0, 0)
    assert (card.get("hold-command"), card.get("held-commands")) == ("", 0)


@pytest.mark.parametrize("release", ["", "SYNC_TPT"])
def test_held_commands_are_overtaken_and_keep_their_order(card, release):
    card.open_command_eq(vector=2)
    card.set("hold-command", "NOP")
    card.submit("NOP", token=1)
    card.submit("NOP", token=2)
    card.submit("QUERY_FW", out=OUTBOX, token=3)
    card.set("hold-command", "nop")
    with pytest.raises(ValueError, match="no command named 'NAP'"):
        card.set("hold-command", "NAP")
    assert (card.tokens(), card.get("held-commands")) == ([3], 2)
    card.set("hold-command", release)
    assert (card.tokens(), card.get("held-commands")) == ([3, 1, 2], 0)


@pytest.mark.parametrize("memfree", [False, True])
def test_key_works_while_its_removal_is_held(memfree):
    with BareCard(memfree, ["hold-command=HW2SW_MPT"]) as card:
        card.open()
        card.activate_port()
        card.connect()
        card.submit("HW2SW_MPT", 0, REGION, 1)
        card.store(BUFFER, 0x600d)
        card.post_first_receive()
        card.post_first_send(SEND, card.data())
        assert card.load(BUFFER + 4096) == 0x600d
        assert (card.get("held-commands"), card.violations()) == (1, [])


def test_reset_drops_a_held_command(card):
    card.set("hold-command", "QUERY_FW")
    card.submit("QUERY_FW", out=OUTBOX)
    reset(card)
    assert card.get("held-commands") == 0
    assert card.get("hold-command") == "QUERY_FW"
    card.set("hold-command", "")
    assert card.load(OUTBOX) == 0


def test_held_commands_are_in_flight():
    with BareCard(memfree=False, options=["hold-command=NOP"]) as card:
        card.command("QUERY_FW", out=OUTBOX)
        limit = 1 << (card.load(OUTBOX + 0xc) & 0xff)
        for token in range(limit + 1):
            card.submit("NOP", token=token)
        assert card.get("held-commands") == limit
        assert card.violations() == ["hcr"]


def test_command_interrupt_is_lost_until_the_eq_is_armed(card):
    card.open_command_eq(vector=2)
    card.set("lose-command-interrupts", 1)
    for token in 1, 2:
        card.submit("NOP", token=token)
    assert (card.tokens(), card.load(MESSAGE)) == ([1, 2], 0)
    assert card.get("lose-command-interrupts") == 0
    card.ring(0x28, 2 << 24 | COMMAND_EQN, 0)
    assert card.load(MESSAGE) == 1


@pytest.mark.parametrize("vector, arrives", [(2, 1), (3, 0), (31, 0)])
def test_high_vectors_are_mute(card, vector, arrives):
    card.open_command_eq(vector)
    card.set("mute-msix-from", 3)
    card.submit("NOP", token=1)
    assert (card.tokens(), card.load(MESSAGE)) == ([1], arrives)


@pytest.mark.parametrize("limit, read_at", [(8192, BUFFER + 0x3000),
                                            (4096, BUFFER + 0x4000)])
def test_large_pages_are_ignored(card, limit, read_at):
    run = DDR + MTT + 0x400
    card.set("mtt-page-limit", limit)
    card.command("WRITE_MTT", {4: run, 0x14: BUFFER + 0x2001,
                               0x1c: BUFFER + 0x4001}, 2)
    card.command("SW2HW_MPT", {**card.region(REGION + 1), 0: 0x2_0d00, 4: 1,
                               0x1c: 0x4000, 0x30: run}, REGION + 1)
    card.store(read_at, 0x600d)
    card.activate_port()
    card.connect()
    card.post_first_receive()
    card.post_first_send(SEND, (4, REGION + 1, 0, 0x1000))
    assert card.load(BUFFER + 4096) == 0x600d


def test_large_icm_is_refused():
    with BareCard(memfree=True, options=["icm-limit=700M"]) as card:
        card.start_firmware()
        card.submit("SET_ICM_SIZE", (700 << 20) + 1)
        assert card.status() == 8
        card.command("SET_ICM_SIZE", 700 << 20)
        assert card.violations() == []


@pytest.mark.parametrize("memfree", [False, True])
@pytest.mark.parametrize("fail, opcode, state, outcome", [
    (False, NOP, RTS, (NOP, 0, RTS)),
    (True, NOP, RTS, (SEND_ERROR, LOCAL_OPERATION, ERR)),
    (True, NOP, ERR, (SEND_ERROR, FLUSHED, ERR)),
    (True, SEND, RTS, (SEND, 0, RTS))])
def test_only_an_executed_nop_fails(memfree, fail, opcode, state, outcome):
    with BareCard(memfree) as card:
        card.open()
        card.activate_port()
        card.connect()
        card.set("fail-nop-wqes", fail)
        if state == ERR:
            card.command("TO_ERR", 0, QPN)
        if opcode == SEND:
            card.post_first_receive()
        card.post_first_send(opcode)
        card.wait(100)
        cqe = card.read(CQ_RING + 32 * (card.cq_producer() - 1), 32)
        card.command("TO_RST", 0, QPN, 2, OUTBOX)
        assert (cqe[0x1c], cqe[0x10], card.load(OUTBOX + 8) >> 28) == outcome
        assert card.violations() == []


def test_catastrophe_lasts_until_reset(card):
    card.set("catastrophic-error", 5)
    card.command("NOP")
    assert card.load(ERROR_BUFFER) >> 24 == 5
    reset(card)
    assert card.load(ERROR_BUFFER) == card.load(ERROR_BUFFER + 4) == 0


def test_answers_are_bent(card):
    for text, word in ("3:0x10:7/4:0x10:9", 7), ("", 0x10100a18):
        card.set("bend-answers", text)
        card.command("QUERY_DEV_LIM", out=OUTBOX)
        assert card.load(OUTBOX + 0x10) == word


def test_cq_access_error_takes_the_qp_down(card):
    card.activate_port()
    card.connect()
    card.post_first_receive()
    card.set("fail-next-cqe", True)
    card.post_first_send(SEND, card.data())
    assert card.events() == [0x09, 0x04, 0x05]


def test_card_off_the_bus_reads_as_ones_and_comes_back_reset(card):
    card.set("pci-link-up", False)
    assert card.load(ERROR_BUFFER) == 0xffffffff
    card.set("pci-link-up", True)
    card.configure()
    assert (card.load(ERROR_BUFFER), card.get("regions")) == (0, 0)


def test_injected_events_overflow_the_eq(card):
    for _ in range(70):
        card.set("inject-event", f"{EQN}:0x13:0x999")
    assert card.events() == [0x13] * 63 + [0x0f]


@pytest.mark.parametrize("unkind", ["off", "junk"])
def test_injected_ecc_event_has_its_subtype_and_data(card, unkind):
    card.set("unkind", unkind)
    card.set("inject-event", f"{EQN}:0x0e:0/0:2/0x14:0x80000009/0x18:0x50006")
    eqe = card.read(EQ_RING, 32)
    assert (eqe[1], eqe[3], eqe[0x14:0x1c].hex()) == (
        0x0e, 2, "8000000900050006")


@pytest.mark.parametrize("name, value", [
    ("drop-percent", 101), ("bend-answers", "3:1:0"), ("inject-event", "1:2"),
    ("fail-cq", 0x999), ("seated", False), ("capture", "/missing/link.pcap"),
    ("inject-event", ""), ("inject-event", "1:14:0/0x1c:0"),
    ("hold-command", "MAP_ICM"), ("held-commands", 0)])
def test_bad_setting_is_refused(card, name, value):
    with pytest.raises(ValueError, match=f"{name}|{value}"):
        card.set(name, value)
