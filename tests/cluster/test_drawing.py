# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The picture of a fabric: what it says, whatever the names and the size."""

import random
from xml.etree import ElementTree

import pytest

from bare_fabric import bare_fabric
from bench.fat_tree import fat_tree
from launcher import Failure, drawing, status
from topologies import DUMP

pytestmark = pytest.mark.host


class NoGuests(list):
    def __init__(self, fabric):
        self.fabric = fabric


def texts(folder, fabric):
    drawing.draw(status.gather(NoGuests(fabric)), folder / "fabric.svg")
    return [element.text.replace("\xa0", " ").strip()
            for element in ElementTree.parse(folder / "fabric.svg").iter(
                "{http://www.w3.org/2000/svg}text")]


def test_states_and_faults(tmp_path):
    with bare_fabric(tmp_path, DUMP) as fabric:
        leaf0, leaf1 = fabric.members()[:2]
        fabric.plug(leaf0, 33, False)
        for port, setting in ((34, "Width = 1x"), (9, "loss=2%"),
                              (1, "loss=5"), (1, "loss=0"),
                              (1, "VL15Dropped=1")):
            fabric.fault(leaf1, port, setting)
        shown = "\n".join(texts(tmp_path, fabric))
    for part in ("port 33 to 1\npulled", "port 1 to 1\ndown",
                 "port 34 to 34\n1xHDR init\nleaf1 port 34: width=1x",
                 "leaf1\nport 9: loss=2\n", "port 1 to 1\n2xHDR init"):
        assert part in shown
    assert shown.count("=") == 2


@pytest.mark.parametrize("words, shown", [
    *((text.encode(), text) for text in (
        '<b>R&amp;D</b> & "co" &#65;', r"\N \G \l \n C:\dir\\", "a\\",
        '"]; 7 [label="x', "{a|b} <IMG SRC='/'/>", "Схема 公司 شبكة 😀")),
    (b"caf\xe9 \x01\x1b \xef\xbf\xbf", "caf\ufffd \ufffd\ufffd \ufffd"),
    (b"x" * 900, "x" * 80 + "…")], ids=range(8))
def test_a_description_stays_text(tmp_path, words, shown):
    text = b'Ca 1 "a"\n[1] "s"[1]\nSwitch 4 "s" # "%s"' % words
    with bare_fabric(tmp_path, text) as fabric:
        assert sorted(texts(tmp_path, fabric)) == sorted(
            ["a", shown, "port 1 to 1", "down"])


def tangle(switches):
    chance = random.Random(1)
    ends = [(switch, port) for switch in range(switches)
            for port in range(2, 10)]
    chance.shuffle(ends)
    return "".join(f'Switch 9 "leaf{n}"\nCa 1 "host{n}"\n[1] "leaf{n}"[1]\n'
                   for n in range(switches)) + "".join(
        f'do Link "leaf{a}"[{i}] "leaf{b}"[{j}]\n'
        for (a, i), (b, j) in zip(ends[::2], ends[1::2]))


@pytest.mark.parametrize("topology, faults, group", [
    (lambda: fat_tree(6, 12, 3), 1, "12 adapters"),
    (lambda: fat_tree(100, 48, 20), 1, "20 switches"),
    (lambda: fat_tree(100, 4, 2).replace('100 "spine', '101 "spine') + "".join(
        f'Ca 1 "in{n}" # "Aggregation Node"\n[1] "spine{n}"[101]\n'
        for n in range(2)), 1, "2 switches"),
    (lambda: tangle(500), 1, "498 switches"),
    (lambda: tangle(500), 300, "500 switches"),
    pytest.param(lambda: fat_tree(200, 96, 20), 1, "20 switches",
                 marks=pytest.mark.full)],
    ids=["small", "large", "aggregating", "tangled", "all-bad",
         "near-the-limit"])
def test_a_large_fabric_is_folded_but_for_its_trouble(tmp_path, topology,
                                                      faults, group):
    with bare_fabric(tmp_path, topology(), flags=()) as fabric:
        leaves = [member for member in fabric.members()
                  if member.id.startswith("leaf")]
        for leaf in leaves[3:3 + faults]:
            fabric.fault(leaf, 1, "loss=7")
        shown = texts(tmp_path, fabric)
    assert group in shown and "leaf3 port 1: loss=7" in shown
    assert len(shown) < 200


def test_without_graphviz_the_file_is_kept(tmp_path, monkeypatch):
    (tmp_path / "fabric.svg").write_text("earlier")
    with bare_fabric(tmp_path, DUMP) as fabric:
        monkeypatch.setenv("PATH", str(tmp_path))
        with pytest.raises(Failure, match="install the package graphviz"):
            texts(tmp_path, fabric)
    assert (tmp_path / "fabric.svg").read_text() == "earlier"
