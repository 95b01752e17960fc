# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a card is told between its death and its reset."""

import re

import pytest

from faults import Card, Log
from halves import PAIR

pytestmark = pytest.mark.ib_cluster(**PAIR, bring_up=False, qemu_options=(
    "-trace", "enable=infinihost_command"))


def commands_to_close(card, stop):
    """The commands up to the next start's first, less those that vary."""
    log = card.node.work / f"qemu{card.node.number}.log"
    start = log.stat().st_size
    stop()
    names = re.findall(r"infinihost_command (\w+)/", log.read_text()[start:])
    first = "QUERY_FW" if card.get("icm-pages") else "SYS_EN"
    return [name for name in names[:names.index(first)]
            if name not in ("MAD_IFC", "2ERR")]


@pytest.mark.parametrize("number", [0, 1], ids=["mem-free", "tavor-mode"])
def test_a_failed_card_is_closed_as_at_an_unload(nodes, number):
    """The trace gate holds an unload to what stock sends."""
    card = Card(nodes[number])
    card.run("modprobe ib_mthca")

    def unbind():
        card.unbind()
        card.bind()

    def die():
        with card.restarting("catastrophic error"):
            card.die()

    usual = commands_to_close(card, unbind)
    failed = commands_to_close(card, die)
    assert sorted(failed) == sorted(usual)
    assert failed[failed.index("CLOSE_IB"):] == usual[usual.index("CLOSE_IB"):]


def test_silent_firmware_is_cut_off(nodes):
    card, log = Card(nodes[0]), Log(nodes[0])
    card.run("modprobe ib_mthca")
    with card.restarting("catastrophic error"):
        card.set("firmware-silent", 1)
        card.die()
    assert "cannot close the card: no answer" in str(log)
