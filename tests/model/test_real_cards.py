# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model against what real cards have been seen to write and answer."""

import struct
import subprocess

import pytest

from bare_card import (BUFFER, CQ_RING, DDR, EQN, MTT, OUTBOX, QEMU, QPN, REGS,
                       SQ, UAR, BareCard)
from launcher import builds, sandbox

WRITE, READ = 0x08, 0x10


def first_cqe(card):
    return [card.load(CQ_RING + offset) for offset in range(0, 32, 4)]


def test_read_with_no_depth_fails_as_on_an_mt25204():
    with BareCard(memfree=True) as card:
        card.open()
        card.connect(changes={0x70: 0x7_4008})
        card.post_first_send(READ, (0, BUFFER, card.key, 0), card.data())
        assert first_cqe(card) == [QPN, 0, 0, 0, 0x026800cc, 0, SQ | 3,
                                   0xff100000]


@pytest.mark.parametrize("memfree", [False, True])
def test_empty_inline_segment_is_refused(memfree):
    with BareCard(memfree) as card:
        card.open()
        card.connect()
        card.post_first_send(WRITE, (0, 0, 0, 0), (1 << 31, 0, 0, 0))
        cqe = first_cqe(card)
        assert (cqe[4] >> 16, cqe[6]) == (0x0270, SQ | 3)
        assert card.violations() == []


def answer(card, command):
    card.command(command, out=OUTBOX)
    return card.read(OUTBOX, 256)


def field(box, offset, high=31, low=0):
    word = int.from_bytes(box[offset:offset + 4])
    return word >> low & (1 << high - low + 1) - 1


def address(box, offset):
    return int.from_bytes(box[offset:offset + 8])


def test_personality_of_the_mt25204_log():
    with BareCard(True, ["personality=Sinai-1.2.0"], device="mt25204") as card:
        card.start_firmware()
        fw, limits = answer(card, "QUERY_FW"), answer(card, "QUERY_DEV_LIM")
        card.command("SET_ICM_SIZE", 629104 << 10)
        assert card.load(REGS + 0x80690) * 4 == 1240
    assert (fw[:8].hex(), fw[0xf]) == ("0504000100000002", 4)
    assert [address(fw, offset) - REGS for offset in (0x20, 0x40, 0x48, 0x30)
            ] == [0xf00d8, 0x61748, 0x72000, 0x82a50]
    assert address(limits, 0xa0) == 523264 << 20
    assert (field(limits, 0x44), field(limits, 0x84, 15)) == (0x370347, 64)


def test_personality_of_the_mt25208_log():
    with BareCard(False, ["personality=arbel-compat-4.6.2"],
                  device="mt25208-compat") as card:
        card.start_firmware()
        fw, ddr = answer(card, "QUERY_FW"), answer(card, "QUERY_DDR")
    assert (fw[:8].hex(), fw[0xf]) == ("0000000400020006", 6)
    assert (address(ddr, 0), address(ddr, 8)) == (DDR, DDR + 0xfffffff)
    assert address(fw, 0x20) == DDR + 0xfa00000


def answers_of(memfree, options=()):
    names = ["FW", "DEV_LIM", "ADAPTER", *["DDR"] * (not memfree)]
    with BareCard(memfree, options) as card:
        card.start_firmware()
        return {f"query-{name.lower().replace('_', '-')}":
                bytearray(answer(card, f"QUERY_{name}")) for name in names}


def as_options(answers):
    return [f"{name}={box.hex(' ', 4)}\n" for name, box in answers.items()]


def test_answers_are_repeated_with_this_machines_addresses():
    answers = answers_of(False, ["ddr-size=256M", "vendor-id=0x1867"])
    answers["query-dev-lim"][:4] = b"junk"
    elsewhere = {name: box.copy() for name, box in answers.items()}
    for name, offset in [("fw", 0x20), ("fw", 0x28), ("fw", 0x30), ("ddr", 0),
                         ("ddr", 8)]:
        elsewhere[f"query-{name}"][offset + 3] = 0xfc
    assert answers_of(False, as_options(elsewhere)) == answers


def test_model_behaves_as_the_answers_say():
    answers = answers_of(True)
    struct.pack_into(">Q", answers["query-fw"], 0x30, 0xfe0_1f000)
    struct.pack_into(">Q", answers["query-fw"], 0x48, 0xfe0_73000)
    struct.pack_into(">8H", answers["query-fw"], 0x50, *range(0x78, 0x38, -8))
    answers["query-dev-lim"][0x23] = 8
    with BareCard(True, [*as_options(answers), "strict-commands=on"]) as card:
        card.open()
        card.store(REGS + 0x73000 + 8 * EQN, 0)
        for index, word in enumerate([0] * 6 + [0xc00031, 0]):
            card.store(UAR + 0x78 - 8 * index, word)
        assert card.get("doorbell-commands") == 1
        card.command("WRITE_MTT", {4: MTT + 8 * 255}, 1)
        card.set("catastrophic-error", 5)
        assert card.load(REGS + 0x1f000) >> 24 == 5
        assert card.violations() == []
        card.submit("WRITE_MTT", {4: MTT + 8 * 255}, 2)
        assert card.violations() == ["bad-parameter"]


@pytest.mark.parametrize("option, message", [
    ("personality=sinai-1.2.0", "mt25204 has sinai-1.2.0"),
    ("query-fw=0102", "query-fw must be 256 bytes"),
    ("query-fw=" + "xy" * 256, "query-fw must be 256 bytes"),
    ("query-ddr=" + "00" * 256, "query-ddr: the memory must be"),
    ("query-dev-lim=" + "00" * 256, "query-dev-lim: num_ports is 0")],
    ids=lambda text: text[:20])
def test_impossible_card_is_refused(option, message):
    result = subprocess.run(
        sandbox.command([*QEMU, "-monitor", "stdio", "-device",
                         f"mt23108,{option}"],
                        read={"/in/qemu": builds.qemu()}),
        input="quit\n", capture_output=True, text=True)
    assert result.returncode == 1 and message in result.stderr, result.stderr
