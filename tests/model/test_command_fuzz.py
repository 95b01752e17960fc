# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Seeded bad commands and doorbells neither crash QEMU nor make it grow.

Each episode starts a card afresh. Its steps are right for the objects that
may exist, and two in five are then spoilt.
"""

import random
import re
from collections import Counter

import pytest

from bare_card import (AUX, BUFFER, CQ_RING, CQN, EQ_RING, EQN, FIRMWARE, HCR,
                       ICM, INBOX, LID, MTT, OUTBOX, PD, QPN, RC, REGION, REGS,
                       RQ, SLOTS, SQ, UAR, UC, UD, BareCard, pack)
from launcher import TOP

# The machine and the DDR have 128 MiB each; past this, QEMU aborts.
BOUNDED = "prlimit", f"--data={640 << 20}"
MEMCHECK = "valgrind", "--quiet", "--exit-on-first-error=yes", \
    "--error-exitcode=1"
STEPS, SRQN, MLX = 150, 64, 7
OPCODES = {name: int(number, 16) for name, number in re.findall(
    r"\bOP_(\w+) = (0x\w+)", (TOP / "qemu/model/layout/device.h").read_text())}
TRANSITIONS = ["RST2INIT", "INIT2INIT", "INIT2RTR", "RTR2RTS", "RTS2RTS",
               "SQERR2RTS", "SQD2SQD", "SQD2RTS", "RTS2SQD", "2ERR"]
WQE_OPCODES = 0, 8, 9, 0xa, 0xa, 0xb, 0x10, 0x11, 0x12, 0x18


class Fuzzer:
    def __init__(self, card, seed):
        self.card, self.rng = card, random.Random(seed)
        self.accepted, self.refused = Counter(), Counter()
        self.completions = 0

    def wild(self, word):
        rng = self.rng
        return rng.choice([
            0, 0xffff_ffff, word + 1, word - 1, word << 1, rng.getrandbits(32),
            1 << rng.randrange(32), word ^ 1 << rng.randrange(32),
            word ^ 0xff << 8 * rng.randrange(4)]) & 0xffff_ffff

    def spoilt(self, words):
        """`words` is a layout or a list."""
        words = words.copy()
        if words and self.rng.random() < 0.4:
            places = list(words if isinstance(words, dict)
                          else range(len(words)))
            for place in self.rng.choices(places, k=self.rng.randint(1, 2)):
                words[place] = self.wild(words[place])
        return words

    def near(self, number):
        return number + self.rng.choice([0, 0, 1, 2])

    def qp_box(self):
        rng = self.rng
        return {0: rng.choice([0, 0, rng.getrandbits(17)]),
                **self.card.qp_context(
                    rng.choice([RC, RC, UC, UD, MLX]), self.near(LID),
                    {0x14: self.near(QPN), 0x28: 8 << 27, 0x40: 1 << 24,
                     0x90: 0x40e018,
                     0xac: rng.choice([0, 0, 1 << 24 | SRQN])})}

    def right_commands(self):
        """By name: the input, and its modifier."""
        card, rng = self.card, self.rng
        qpn, cqn, region = self.near(QPN), self.near(CQN), self.near(REGION)
        run, eqn = card.tables + MTT + 0x400, self.near(EQN)
        cq = card.cq_box() | {0xc: rng.randrange(8) << 24 | 1}
        srq = ({0: 3 << 24 | SRQN, 4: card.key, 8: 509, 0xc: 2 << 29 | 1,
                0x14: RQ, 0x18: PD, 0x1c: 1 << 16} if card.memfree else
               {4: 4, 8: PD, 0xc: card.key, 0x10: 1, 0x14: 1 << 16})
        translated = {**card.region(region), 0: 0x2_fd00, 4: 0, 0x14: BUFFER,
                      0x18: 0, 0x1c: 0x2000, 0x2c: 0, 0x30: run}
        window = {0: 0x2_0000, 8: region, 0xc: PD}
        log_pages, blocks = rng.choice([(0, 1), (3, 4), (18, 256)])
        mad = {0: rng.choice([0x0101_0101, 0x0101_0102, 0x0104_0101]),
               0x10: rng.randrange(0x10, 0x19) << 16, 0x14: 0, 0x50: LID << 16,
               0x60: rng.randrange(5) << 24}
        return {
            **{name: (self.qp_box(), qpn) for name in TRANSITIONS},
            **dict.fromkeys(["2RST", "QUERY_QP"], (0, qpn)),
            **dict.fromkeys(["QUERY_CQ", "HW2SW_CQ"], (0, cqn)),
            **dict.fromkeys(["SW2HW_CQ", "RESIZE_CQ"], (cq, cqn)),
            **dict.fromkeys(["QUERY_EQ", "HW2SW_EQ"], (0, eqn)),
            **dict.fromkeys(["QUERY_MPT", "HW2SW_MPT"], (0, region)),
            **dict.fromkeys(["QUERY_SRQ", "HW2SW_SRQ", "ARM_SRQ"], (2, SRQN)),
            **dict.fromkeys(["SET_IB", "CLOSE_IB"], ({0: 1, 4: 2}, 1)),
            **dict.fromkeys(["READ_MGM", "WRITE_MGM", "MGID_HASH"], (
                {0: 8 << 6, 0x10: 0xff << 24, 0x20: 1 << 31 | qpn},
                rng.choice([0, 8]))),
            "SW2HW_SRQ": (srq, SRQN),
            "SW2HW_MPT": (rng.choice([translated, window]), region),
            "SW2HW_EQ": ({0: 0x100, 8: EQ_RING, 0xc: 2 << 24 | 1, 0x14: 0x80},
                         eqn),
            "MAP_EQ": (rng.getrandbits(32), eqn),
            "WRITE_MTT": ({0: 0, 4: run, 0x14: BUFFER | 1, 0x1c: SQ | 1}, 2),
            "READ_MTT": (run, 2),
            "INIT_IB": ({0: 0x4380, 4: 32, 8: 64}, self.near(1)),
            "MAD_IFC": (mad, 1),
            "CONF_SPECIAL_QP": (0, QPN),
            "INIT_HCA": (card.hca_box(), 0),
            "SET_ICM_SIZE": (0x20_0000, 0),
            "MAP_FA": ({0xc: FIRMWARE | 11}, 1),
            "MAP_ICM_AUX": ({0xc: AUX | 2}, 1),
            "MAP_ICM": ({at + offset: word for at in range(0, 16 * blocks, 16)
                         for offset, word in [
                             (0, at >> 6), (4, at << 26 & 0xffff_ffff),
                             (0xc, ICM * (log_pages < 12) | log_pages)]},
                        blocks),
            "UNMAP_ICM": (rng.randrange(256) << 12, 1)}

    def command(self, name=None):
        card, rng = self.card, self.rng
        name = name or rng.choice([*OPCODES, *TRANSITIONS[:4] * 2])
        box, modifier = self.right_commands().get(name, (0, 0))
        if isinstance(box, dict):
            card.write(INBOX, pack(self.spoilt(box), max(0x200, max(box) + 4)))
            box = INBOX
        last = OPCODES[name] | (name == "RESIZE_CQ") << 12
        words = [0, box, modifier, 0, OUTBOX, 0, last]
        if box != INBOX or rng.random() < 0.3:
            words = self.spoilt(words)
        words[-1] |= 1 << 23
        for index, word in enumerate(words):
            card.store(HCR + 4 * index, word)
        while (status := card.status()) is None:
            card.wait(10)
        (self.refused if status else self.accepted)[name] += 1
        if name in ("CLOSE_HCA", "UNMAP_FA", "SYS_DIS") and not status:
            self.command("INIT_HCA")
            self.restart()

    def segments(self):
        card, rng = self.card, self.rng
        region = self.near(REGION)
        key = region << 8 if card.memfree else region
        choices = [(rng.choice([0, 8, 8, 600]), key, 0, BUFFER),
                   (0, BUFFER, key, 0), (1 << 31 | 12, 0, 0, 0),
                   (7 << 29, 0, key, card.key), (1 << 24 | PD, LID, 0, 0),
                   (QPN, 0, 0, 0), (0, 0x100, 0, 0)]
        return [word for segment in rng.choices(choices, [6, 3, 1, 1, 1, 1, 1],
                                                k=3) for word in segment]

    def post_send(self):
        card, rng = self.card, self.rng
        qpn, slot, count = self.near(QPN), self.sent % SLOTS, rng.randint(1, 3)
        opcode, units = rng.choice(WQE_OPCODES), rng.randint(1, 4)
        for index in range(slot, slot + count):
            more = index + 1 < slot + count
            card.store(SQ + 64 * (index % SLOTS), *self.spoilt([
                SQ + 64 * ((index + 1) % SLOTS) | opcode,
                units | 0x80 * (card.memfree or not more), 9, 0,
                *self.segments()]))
        card.store(card.record(1),
                   *self.spoilt([self.sent + count, qpn << 8 | 3 << 5]))
        card.ring(0x10, *self.spoilt([
            (count << 24 | self.sent << 8 if card.memfree else SQ + 64 * slot)
            | opcode, qpn << 8 | units]))
        self.sent += count

    def post_receive(self):
        card, slot = self.card, self.received % SLOTS
        self.received += 1
        card.store(RQ + 64 * slot, *self.spoilt([
            RQ + 64 * (self.received % SLOTS) | 1, 0x84, 0, 0,
            *card.data(4096), *self.segments()[:8]]))
        card.store(card.record(509), *self.spoilt([self.received] * 3))
        card.ring(0x18, *self.spoilt(self.rng.choice([
            [RQ + 64 * slot | 4, self.near(QPN) << 8 | 1],
            [RQ + 64 * slot, SRQN << 8 | 1]])))

    def tend_ring(self):
        rng = self.rng
        offset, number = rng.choice([(0x20, CQN), (0x28, EQN)])
        self.card.store(self.card.record(0), 0, CQN << 8 | 0x4a)
        self.card.ring(offset, *self.spoilt([
            rng.randint(1, 5) << 24 | rng.choice([0, 1 << 28]) | number,
            rng.choice([0, 0, CQN, 0xffff_ffff])]))

    def poke(self):
        rng = self.rng
        place = rng.choice([REGS + 0x61748, REGS + 0x72000, REGS + 0x80700,
                            REGS + 0x82000, REGS + 0x82a50, REGS + 0xf00d8,
                            UAR, UAR + 0x1010, UAR + 0x7ffff0])
        place += rng.choice([0, 0, 4, 8, 12, rng.randrange(8)])
        self.card.write(place, rng.randbytes(rng.choice([1, 4, 4, 4, 8])))
        self.card.load(place)

    def pause(self):
        self.card.write_config(4, self.rng.choice([2, 6]))
        self.card.wait(self.rng.choice([1, 30]))
        self.card.configure()

    def restart(self):
        card = self.card
        card.set("unkind", "off")
        card.store(REGS + 0xf0010, 1)
        card.configure()
        card.open()
        card.activate_port()
        card.connect(self.rng.choice([RC, RC, UC, UD]))
        card.write(card.record(0), bytes(4096))
        card.set("unkind", self.rng.choice(["off", "all/no-scribble", "all"]))
        self.sent = self.received = 0

    def episode(self):
        self.restart()
        for step in self.rng.choices(
                [self.command, self.post_send, self.post_receive,
                 self.tend_ring, self.poke, self.pause],
                [12, 4, 3, 1, 1, 1], k=STEPS):
            step()
            if step == self.post_send:
                self.completions += not self.card.load(CQ_RING + 0x1c) & 0x80


def fuzz(memfree, seed, episodes, wrapper):
    strict = ["strict-commands=on", "strict-queues=on"] * (seed % 2)
    with BareCard(memfree, [f"seed={seed}", *strict], wrapper) as card:
        fuzzer = Fuzzer(card, seed)
        for _ in range(episodes):
            fuzzer.episode()
        assert [line for line in card.log().splitlines()
                if "infinihost: violation: " not in line] == []
    assert fuzzer.completions, "some sends get as far as a CQE"
    return fuzzer


@pytest.mark.parametrize("memfree", [False, True])
def test_briefly(memfree):
    fuzzer = fuzz(memfree, seed=1, episodes=8, wrapper=BOUNDED)
    assert min(len(fuzzer.accepted), len(fuzzer.refused)) > 35


@pytest.mark.full
@pytest.mark.parametrize("memfree", [False, True])
@pytest.mark.parametrize("seed, episodes, wrapper", [
    (2, 300, BOUNDED), (3, 300, BOUNDED), (4, 30, MEMCHECK)])
def test_at_length(memfree, seed, episodes, wrapper):
    fuzzer = fuzz(memfree, seed, episodes, wrapper)
    assert fuzzer.refused.keys() | fuzzer.accepted.keys() == OPCODES.keys()
