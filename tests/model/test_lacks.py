# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A card has each ability, until `lacks` takes it away."""

import pytest

import cable
from bare_card import (BUFFER, COMMAND_EQN, CQ_RING, CQN, DDR, EQN, LID, MTT,
                       OUTBOX, QPN, REGION, SEND, SQ, BareCard, pack)

NOP, COMPLETION, COMMAND = 0x00, 0x00, 0x0a
EXTRA_RING = 0x23000
RUN = DDR + MTT + 0x400
PAGES = [BUFFER + 0x2000 * number for number in (1, 2, 3)]
TRIALS = {}


def trial(name, having, lacking):
    def register(function):
        TRIALS[function.__name__] = name, having, lacking, function
    return register


def open_extra_eq(card, eqn):
    card.write(EXTRA_RING, pack({0x1c: 0x80}, 32) * 64)
    card.command("SW2HW_EQ", {0: 0x200, 8: EXTRA_RING, 0xc: 6 << 24 | 1}, eqn)


def write_mtt(card, run, pages):
    card.command("WRITE_MTT", {4: run} | {
        0x14 + 8 * index: page | 1 for index, page in enumerate(pages)},
        len(pages))


def place_read(card, run, address):
    """Where a send from `address`, in a region of 8 KiB pages, reads."""
    card.command("SW2HW_MPT", {**card.region(REGION + 1), 0: 0x2_0d00, 4: 1,
                               0x1c: 0x6000, 0x30: run}, REGION + 1)
    for place in range(PAGES[0], PAGES[-1] + 0x2000, 0x1000):
        card.store(place, place)
    card.activate_port()
    card.connect()
    card.post_first_receive()
    card.post_first_send(SEND, (4, REGION + 1, 0, address))
    return card.load(BUFFER + 4096)


@trial("moving-command-events", ([], [COMMAND]), ([7], []))
def eq_of_a_moved_command_event(card):
    card.open_command_eq(vector=2)
    card.command("MAP_EQ", 1 << COMMAND, EQN)
    card.submit("NOP", token=7)
    return card.tokens(), card.events()


@trial("moving-command-events", [COMMAND], [COMMAND])
def command_events_leave_an_eq_that_has_gone(card):
    card.open_command_eq(vector=2)
    card.command("MAP_EQ", 1 << COMMAND, EQN)
    card.command("HW2SW_EQ", 0, COMMAND_EQN, out=OUTBOX)
    card.submit("NOP", token=7)
    return card.events()


@trial("large-pages", PAGES[0] + 0x1000, PAGES[1])
def upper_half_of_a_large_page(card):
    write_mtt(card, RUN, PAGES)
    return place_read(card, RUN, 0x1000)


@trial("large-page-index", PAGES[0] + 0x1000, PAGES[1] + 0x1000)
def entry_for_the_upper_half_of_a_large_page(card):
    write_mtt(card, RUN, PAGES)
    return place_read(card, RUN, 0x1000)


@trial("large-mtt", PAGES[0], PAGES[1])
def entry_read_64_mib_above_another(card):
    write_mtt(card, RUN + (64 << 20), PAGES)
    write_mtt(card, RUN, PAGES[1:])
    return place_read(card, RUN + (64 << 20), 0)


@trial("large-mtt", PAGES[0], PAGES[1])
def entry_written_64_mib_above_another(card):
    write_mtt(card, RUN, PAGES)
    write_mtt(card, RUN + (64 << 20), PAGES[1:])
    return place_read(card, RUN, 0)


def events_of_eq(card, eqn):
    open_extra_eq(card, eqn)
    card.command("MAP_EQ", 1 << COMMAND, eqn)
    card.command("HW2SW_CQ", 0, CQN, out=OUTBOX)
    card.command("SW2HW_CQ", card.cq_box() | {0x14: eqn}, CQN)
    card.ring(0x20, 2 << 24 | CQN, 0xffffffff)
    card.connect()
    card.post_first_send(NOP)
    card.submit("NOP", token=7)
    return card.events(EXTRA_RING)


@trial("extra-cq-events", [COMPLETION, COMMAND], [COMMAND])
def events_of_the_fourth_eq(card):
    return events_of_eq(card, 4)


@trial("extra-cq-events", [COMPLETION, COMMAND], [COMPLETION, COMMAND])
def events_of_the_third_eq(card):
    return events_of_eq(card, 3)


@trial("sends-on-closed-port", (1, 1), (0, 1))
def completions_before_and_after_the_port_opens(card):
    card.connect()
    card.post_first_send(NOP)
    before = card.cq_producer()
    card.activate_port()
    return before, card.cq_producer()


@trial("sends-on-closed-port", (1, 1), (0, 1))
def completions_before_and_after_the_ability_returns(card):
    card.activate_port()
    card.command("CLOSE_IB", 0, 1)
    card.connect()
    card.post_first_send(NOP)
    before = card.cq_producer()
    card.set("lacks", "")
    return before, card.cq_producer()


@trial("nop-wqe-order", [SEND, NOP], [NOP, SEND])
def nop_behind_a_send_that_awaits_its_acknowledgement(card):
    card.activate_port()
    card.connect(dlid=LID + 1)
    card.post_first_send(SEND, card.data())
    card.store(SQ + 64, 0, 0, 1, 0)
    card.store(SQ, SQ + 64 | NOP, 0x81)
    card.ring(0x10, SQ + 64 | NOP, QPN << 8 | 1)
    card.send_frame(cable.frame(cable.acknowledgement(QPN, 0), LID, LID + 1))
    card.sync()
    return [card.load(CQ_RING + 32 * index + 0x1c) >> 24
            for index in range(card.cq_producer())]


@pytest.mark.parametrize("trial", TRIALS)
def test_ability(trial):
    name, having, lacking, function = TRIALS[trial]
    for value, outcome in ("", having), (name, lacking):
        with BareCard(memfree=False, options=[f"lacks={value}"]) as card:
            card.open()
            assert function(card) == outcome, value
            assert card.violations() == []


def test_names_are_joined_and_an_unknown_one_changes_nothing():
    with BareCard(memfree=True) as card:
        card.set("lacks", " Large-MTT + large-pages")
        with pytest.raises(ValueError, match="'wings' is not one of moving-"
                           "command-events, large-pages, .*, nop-wqe-order"):
            card.set("lacks", "nop-wqe-order+wings")
        assert card.get("lacks") == "large-pages+large-mtt"
