# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Seeded bad packets, for the model's parser alone and for a whole card."""

import random
import struct
import subprocess

import pytest

import cable
from bare_card import BUFFER, CQN, LID, OUTBOX, QPN, RC, SEND, UC, UD, BareCard
from launcher import builds, sandbox

BUILD_AND_RUN = """
cd qemu/model
for source in packet/*.c tests/packet-fuzz.c; do
    gcc -c -O1 -Wall -Werror -D_GNU_SOURCE \\
        -I/in/qemu/include -I/in/qemu/build \\
        -fsanitize=address,undefined -fno-sanitize-recover=all \\
        $(pkg-config --cflags glib-2.0) $source -o /tmp/${source#*/}.o
done
gcc -fsanitize=address,undefined /tmp/*.o -lglib-2.0 -o /tmp/packet-fuzz
/tmp/packet-fuzz
"""


def test_parser_survives_malformed_packets():
    result = subprocess.run(
        sandbox.command(["sh", "-ec", BUILD_AND_RUN],
                        read={"/in/qemu": builds.qemu_base() / "qemu"}),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    assert "ok 2 /packet/malformed" in result.stdout


def hostile_frame(rng, card, transport):
    """Good CRCs and near-right numbers, so that it gets deep into the QP."""
    opcode = rng.randrange(25)
    target = struct.pack(">QI", BUFFER + rng.choice([0, 0, 4, 1 << 20]),
                         card.key)
    length = rng.choice([0, 8, 256, 256, 300])
    extensions = rng.choice([
        b"", bytes(4), bytes(8), bytes(12), target + bytes(16),
        bytes([rng.choice([0x21, 0x60, 0x61, 0x7f]), 0, 0, 0]),
        target + struct.pack(">I", rng.choice([length, 600, 0xffffffff]))])
    rest = struct.pack(">II", QPN, rng.choice([0, 0, 0, 1, 2, 0xffffff]))
    rest += extensions + bytes(rng.choice([0, length]))
    head = struct.pack(">BBH", transport << 5 | opcode, 0x40, 0xffff)
    return cable.frame(head + rest, LID, LID + 1)


@pytest.mark.parametrize("wrapper", [
    pytest.param((), id="plain"),
    pytest.param(("valgrind", "--quiet"), id="memcheck",
                 marks=pytest.mark.full)])
def test_transport_survives_hostile_packets(wrapper):
    rng = random.Random(1)
    states = set()
    with BareCard(memfree=False, wrapper=wrapper) as card:
        card.open()
        card.activate_port()
        for _ in range(400):
            transport = rng.choice([RC, RC, RC, UC, UD])
            card.connect(transport, LID + 1)
            card.post_first_receive()
            remote = 0, BUFFER, card.key, 0
            if transport == RC:
                card.post_first_send(*rng.choice([
                    (SEND, card.data(600)), (0x10, remote, card.data(600)),
                    (0x12, remote, (0, 1, 0, 0), card.data())]))
            for _ in range(20):
                card.send_frame(hostile_frame(rng, card, transport))
            card.sync()
            card.command("TO_RST", 0, QPN, 2, OUTBOX)
            states.add(card.load(OUTBOX + 8) >> 28)
            card.ring(0x20, 4 << 24 | CQN, card.cq_producer())
        assert states == {3, 6}, "some QPs stay in RTS, and some fail"
        assert card.log() == ""
