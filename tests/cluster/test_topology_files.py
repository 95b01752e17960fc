# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Topology files as people have them, wrong ones, and seeded damage."""

import os
import random
import re
import time

import pytest

from bare_fabric import bare_fabric
from bench.fat_tree import fat_tree
from launcher import Failure, streams
from topologies import RACK, RACKS, wiring

pytestmark = pytest.mark.host

SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR, XDR = range(1, 10)
DUMP = """#
# Topology file: generated on Mon Jan  5 10:00:00 2026
#

Chassis 1 (guid 0x8f10400401e2c)
Hostname: core

# Spine Nodes
vendid=0x8f1
devid=0x5a06
sysimgguid=0x8f10400401e2c\t\t# Chassis 1
switchguid=0xa1(a1)\t# ISR9096 Spine 1 Chip 1
Switch\t41 "S-00000000000000a1"\t\t# "MF0;a "b" #1" enhanced port 0 lid 6 lmc 0
[1][ext 7]\t"H-00000000000000b0"[2](b0) \t\t# "db 1xSDR HCA-1" lid 4 4xEDR
[2]\t"H-00000000000000c0"[1](c1) \t\t# "web" lid 5 2xNDR s=4 w=16 v=4
[3]\t"R-00000000000000d0"[1](d1) \t\t# "router" lid 7 4xFDR10
[4]\t"H-00000000000000e0"[1](e1) \t\t# "old" lid 8 1xSDR

Non-Chassis Nodes

rtguid=0xd0
Rt\t1 "R-00000000000000d0"\t\t# "router"
[1](d1) \t"S-00000000000000a1"[3]\t\t# lid 7 lmc 0 "MF0" lid 6 4xFDR10

sysimgguid=0xb3
caguid=0xb0
Ca\t2 "H-00000000000000b0"\t\t# "db 1xSDR HCA-1"
[2](b0) \t"S-00000000000000a1"[1][ext 7]\t\t# lid 4 lmc 0 "MF0" lid 6 4xEDR

caguid=0xc0
Ca\t1 "H-00000000000000c0"\t\t# "web" (scp)
[1](c1) \t"S-00000000000000a1"[2]\t\t# lid 5 lmc 0 "MF0" lid 6 2xNDR

Ca\t1 "H-00000000000000e0"\t\t# "old"
"""
IBSIM = """Switch\t8 "Switch1"
[1]\t"Hca1"[1] s=2
[2] "Hca2" w=12

Hca 2 "Hca1"
[1] "Switch1" [1]
Hca 2 "Hca2"
"""
PORT_REPORT = """\
CA     5  2 0x00000000000000b2 4x FDR10 - SW     6  2 0x00000000000000a1 \
( 'db' - 'it's - a switch' )
SW     6  8 0x00000000000000a1 ?? ???           'it's - a switch'
SW     6  3 0x00000000000000a1 2x HDR - CA 65535  1 0x00000000000000b3 \
( 'it's - a switch' - 'db' )
SW     6  1 0x00000000000000a1 4x ??? - CA     4  1 0x00000000000000b1 \
( 'it's - a switch' - 'db' )
"""
HOST = 'Ca 2 "a"\n[1] "s"[1]\n'
SWITCH = 'Switch 4 "s"\n'


@pytest.mark.parametrize("saved", [
    lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: text.replace("\t", "   ").rstrip(),
    lambda text: text.replace(" ", "\xa0"),
    lambda text: text.replace("Switch", "\x1b[01;31m\x1b[KSwitch\x1b[m\x1b[K"),
    lambda text: re.sub("(?m)^(Ca|Switch)", lambda m: " " + m[0].lower(), text)
], ids=["as-printed", "windows", "old-mac", "pasted", "from-the-web",
        "coloured", "retyped"])
def test_a_dump(tmp_path, saved):
    with bare_fabric(tmp_path, saved(DUMP), guests=2) as fabric:
        assert [(member.type, member.guid, member.description, {
            port: (end.guid, end.far_guid, end.far_port, end.speed)
            for port, end in member.cables.items()})
            for member in fabric.members()] == [
            (2, 0xa1, 'MF0;a "b" #1', {
                1: (0xa1, 0xb0, 2, EDR), 2: (0xa1, 0xc0, 1, NDR),
                3: (0xa1, 0xd0, 1, FDR10), 4: (0xa1, 0xe0, 1, SDR)}),
            (3, 0xd0, "router", {1: (0xd1, 0xa1, 3, FDR10)}),
            (1, 0xb0, "db 1xSDR HCA-1", {2: (0xb0, 0xa1, 1, EDR)}),
            (1, 0xc0, "web", {1: (0xc1, 0xa1, 2, NDR)}),
            (1, 0xe0, "old", {1: (0xe1, 0xa1, 4, SDR)})]
        assert [list(ends) for ends in fabric.ends] == [
            ["side", "cable2"], ["side", "cable1"]]
        assert "card0.system-guid=0xb3" in fabric.config_of(0).card_options


@pytest.mark.parametrize("words", [
    "Ångström lab".encode(), "Схема сети".encode(), "公司".encode(),
    "wait… café".encode("cp1252"),
    bytes(byte for byte in range(1, 256) if byte not in b'\n\r"')],
    ids=["swedish", "russian", "chinese", "windows-1252", "every-byte"])
def test_any_text_may_stand_in_comments_and_names(tmp_path, words):
    text = b"""# @ more
        Hostname: @ more
        devid=1 # @ more
        Switch 4 "@" # "@" @ port 0 lid 6 lmc 0
        Ca 1 "a" # "@"
        [1] "@"[1] # @ 4xDDR""".replace(b"@", words)
    with bare_fabric(tmp_path, text) as fabric:
        switch, host = fabric.members()
        assert {os.fsencode(name) for name in (
            switch.id, switch.description, host.description)} == {words}
        assert host.cables[1].speed == 2


def test_ibsims_dialect(tmp_path):
    with bare_fabric(tmp_path, IBSIM, guests=2) as fabric:
        assert [(guest.id, guest.cables[1].far_port, guest.cables[1].speed)
                for guest in fabric.guests] == [("Hca1", 1, 2), ("Hca2", 2, 0)]


def test_a_port_report(tmp_path):
    """Two ports that are called db count up, and so are one adapter's."""
    with bare_fabric(tmp_path, PORT_REPORT) as fabric:
        assert [(member.id, member.description, {
            port: (end.guid, end.far_port, end.speed)
            for port, end in member.cables.items()})
            for member in fabric.members()] == [
            ("H-00000000000000b1", "db", {1: (0xb1, 1, 0),
                                          2: (0xb2, 2, FDR10)}),
            ("S-00000000000000a1", "it's - a switch", {
                1: (0xa1, 1, 0), 2: (0xa1, 2, FDR10), 3: (0xa1, 1, HDR)}),
            ("H-00000000000000b3", "db", {1: (0xb3, 3, HDR)})]


@pytest.mark.parametrize("where", ["beside it", "in the working folder"])
def test_modules_aliases_and_commands(tmp_path, monkeypatch, where):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (tmp_path / ("rack" if where == "beside it" else "work/rack")).write_text(
        RACK.replace("\n", "\r\n"))
    with bare_fabric(tmp_path, RACKS) as fabric:
        assert wiring(fabric) == {
            ("east#host", 0x5000, 1, "east#top", 0x200000, 1, None),
            ("west#host", 0x77, 1, "west#top", 0x200100, 1, "4xDDR"),
            ("east#top", 0x200000, 7, "core", 0x200101, 1, "4xSDR"),
            ("west#top", 0x200100, 7, "core", 0x200101, 2, "1xSDR"),
            ("east#top", 0x200000, 8, "west#top", 0x200100, 8, "4xSDR")}
        assert [(member.id, port, setting) for member, port, setting
                in fabric.topologys_faults] == [
            ("core", 2, "PortMalformedPktErrors=16"),
            ("east#host", 1, "corruption=0"),
            ("west#top", 8, "unanswered=3:0x19")]


@pytest.mark.parametrize("commands, ports", [
    ('Unlink "s"', [1]), ('Unlink "t"[3]\nReLink "s"', [1, 2, 3]),
    ('clear "s"[2]\n# nothing\nDump\nLink "s"[4] "t"[2]', [1, 3, 4])])
def test_a_file_of_commands(tmp_path, commands, ports):
    (tmp_path / "script").write_text(commands + '\nReLink "a"')
    text = (f'do !script\n{HOST}{SWITCH}[2] "t"[2]\n[3] "t"[3]\nSwitch 4 "t"')
    with bare_fabric(tmp_path, text) as fabric:
        assert list(fabric.members()[1].cables) == ports


@pytest.mark.parametrize("line, warning", [
    ('[2] "s"[2]', "its cable leads from a port to itself"),
    ('[1] "a"[1] in the left rack', "taken for a comment: in the left rack"),
    ("do Reboot", "ibsim has no such command: Reboot"),
    ('do PerformanceSet "s"[1] PortOpRcvCounters.PortOpRcvPkts=1',
     "no port has that counter: PortOpRcvPkts")])
def test_what_is_left_out_is_named(tmp_path, monkeypatch, line, warning):
    said = []
    monkeypatch.setattr(streams, "say", said.append)
    with bare_fabric(tmp_path, HOST + SWITCH + line) as fabric:
        assert list(fabric.members()[1].cables) == [1]
    assert len(said) == 1 and re.search(f"line 4 .*{warning}$", said[0])


def test_an_early_dump_has_descriptions_without_quotes(tmp_path):
    text = """Switch 8 "S-00000000000000a1" # ISR9024 Voltaire port 0 lid 6
        Hca 2 "H-00000000000000b0" # db HCA-1
        [1] "S-00000000000000a1"[1]
        Hca 1 "named" # by someone"""
    with bare_fabric(tmp_path, text) as fabric:
        assert [member.description for member in fabric.members()] == [
            "ISR9024 Voltaire", "db HCA-1", "named"]


@pytest.mark.parametrize("rate, speed", [
    ("4xDDR", DDR), ("# 4xXDR", XDR), ("s=4", QDR), ("s=7 e=2", EDR),
    ("s=4 e=0", QDR), ("# lid 65535 lmc 0 12xFDR", FDR), ("# 4x???", 0)])
def test_ways_to_give_a_rate(tmp_path, rate, speed):
    with bare_fabric(tmp_path, f"{HOST.strip()} {rate}\n{SWITCH}") as fabric:
        assert fabric.guests[0].cables[1].speed == speed


def test_stray_lines_are_skipped_and_the_first_are_named(tmp_path,
                                                         monkeypatch):
    said = []
    monkeypatch.setattr(streams, "say", said.append)
    stray = "src/query_smp.c:199; umad (0,1,9 Attr 0x11:0) bad status 110\n"
    text = ('DR path slid 0; dlid 0; 0,1 -> new Switch {a1} portnum 0\n'
            f'colour=red\nCa 2 "a"\n{stray * 9}[1] "s"[1]\n{SWITCH}')
    with bare_fabric(tmp_path, text) as fabric:
        assert list(fabric.guests[0].cables) == [1]
    assert [re.search(r"line (\d+) is skipped", line)[1]
            for line in said] == ["2", "4", "5"]


SITE = """Switch 8 "s"
[1] "inside"[1]
[2] "H-00000000000000a0"[1](a1)
[3] "b0"[1]
[4] "b1"[1]
Ca 1 "inside" # "Mellanox Technologies Aggregation Node"
Ca 1 "H-00000000000000a0" # "alpha mlx5_0"
Ca 1 "b0" # "beta mlx5_0"
Ca 1 "b1" # "beta mlx5_1"
"""


@pytest.mark.parametrize("names, first", [
    ((), "alpha mlx5_0"), (("Beta MLX5_1",), "beta mlx5_1"),
    (("b1", "alpha"), "beta mlx5_1"), (("b1", "0xA0"), "beta mlx5_1"),
    (("b1", "0000:0000:0000:00a1"), "beta mlx5_1")])
def test_choosing_the_guests(tmp_path, names, first):
    with bare_fabric(tmp_path, SITE, 2, names=names) as fabric:
        assert [guest.description for guest in fabric.guests] == [
            first, "alpha mlx5_0" if names else "beta mlx5_0"]


@pytest.mark.parametrize("names, message", [
    (("beta",), 'adapters of line 8 and line 9 are both "beta"; give a GUID'),
    (("s",), 'no adapter has the description or GUID "s"'),
    (("alpha", "0xa0"), '"0xa0" is a guest already')])
def test_a_wrong_guest(tmp_path, names, message):
    with pytest.raises(Failure, match=message), \
            bare_fabric(tmp_path, SITE, 2, names=names):
        pass


@pytest.mark.parametrize("text, message", [
    ("", "it has no node"),
    (SWITCH, "it has 0 adapter(s), too few for 2 guest(s)"),
    (HOST + SWITCH, "it has 1 adapter(s)"),
    (HOST, 'line 2: there is no node "s"'),
    ('\n[1] "s"[1]', "line 2: a port comes before any node"),
    (HOST + "Swich 4", "line 3: this is no node, port or setting: Swich 4"),
    ("#\r\n#\r#\nSwich 4", "line 4: this is no node"),
    (HOST + HOST, 'line 3: line 1 has a node "a" already'),
    (HOST + '[1] "s"[2]\n' + SWITCH, "line 3: this cable contradicts line 2"),
    (HOST + '[3] "s"[2]', "line 3: the port is 3, not a number from 1 to 2"),
    (HOST + '[2] "s"[5]\n' + SWITCH, 'line 3: "s" has no port 5'),
    (HOST + '[2] "s"[1]\n' + SWITCH, "line 3: this cable contradicts line 2"),
    ('Switch 255 "s"', "line 1: the number of ports is 255"),
    ("caguid=0x" + "1" * 17, "line 1: caguid is 0x1111"),
    (HOST + '[2] "s"[2] 3xDDR', "line 3: no link has the rate 3xDDR"),
    (HOST + '[2] "s"[two]', "line 3: this is no node, port or setting"),
    ("CA     4  1 0x0002c90200010001 4x SDR - SW", "line 1: this is no node"),
    ("SW     4  1 0x0002c90200010001 4x SDR - CA", "line 1: this is no node"),
    ('Ca\t : 0x0000000000000100 ports 2 devid 0x6282 vendid 0x2c9 "a"',
     "line 1: this is a list of nodes, which shows no cables"),
    (SWITCH + '< [1]\t"a"[1]', "line 2: this shows only how two fabrics"),
    (bytes.fromhex("2b83e78f01000000"), "line 1: this is a cache of"),
    ('include "more"', 'line 1: cannot include "more": No such file'),
    ('include "kept.pcap"', 'line 1: cannot include "kept.pcap": --capture'),
    ('include "/"', 'line 1 of "/": cannot read it: Is a directory'),
    ('include "a topology"', 'line 1 of "a topology": files are nested more'),
    ("module=rack", "line 1: this is no node, port or setting"),
    (HOST + '[2] "rack@up"\n' + SWITCH, 'line 3: there is no alias "rack@up"'),
    (SWITCH + '@[1] "up"\n@[2] "up"', 'line 3: line 2 has an alias "@up"'),
    (HOST + SWITCH + 'do Link "a"[2] "s"[1]', "line 4: this cable contra"),
    (HOST + SWITCH + 'do Link "a"[2] "s"', "line 4: this command needs a"),
    (HOST + SWITCH + 'do Link "a"[2]', "line 4: this command is incomplete"),
    (HOST + SWITCH + 'do Error "s"[1] 101', "line 4: the error rate is 101"),
    (HOST + SWITCH + 'do Unlink "a"[0]', 'line 4: "a" has no port 0'),
    ('caguid=8\nCa 1 "a"\ncaguid=8\nCa 1 "b"',
     "line 4: the node of line 2 has the GUID 0x8 already"),
    (HOST + SWITCH + 'Ca 1 "b"', 'line 4: "b" is to be a guest, but has no'),
    ('Ca 4 "a"\n[3] "s"[1]\nCa 1 "b"\n' + SWITCH,
     'line 2: "a" is to be a guest, whose'),
    (HOST.encode("utf-16"), "line 1: this is binary data, or text in UTF-16"),
    ("#" * 2000, "line 1: a line has at most 1024 bytes"),
    ("".join(f'Ca 1 "{n}"\n' for n in range(20001)),
     "line 20001: a fabric has at most 20000 nodes and 200000 ports"),
], ids=lambda value: re.sub(r"\W+", "-", str(value)[:28]))
def test_a_wrong_file(tmp_path, text, message):
    capture = tmp_path / "kept.pcap"
    capture.write_text("earlier")
    with pytest.raises(Failure) as failure, \
            bare_fabric(tmp_path, text, guests=2, capture=capture):
        pass
    assert f"{tmp_path}/a topology: {message}" in str(failure.value)
    assert capture.read_text() == "earlier"


def test_a_fabric_near_the_limit(tmp_path):
    started = time.monotonic()
    with bare_fabric(tmp_path, fat_tree(200, 96, 20), flags=()) as fabric:
        assert len(fabric.members()) == 19420
    assert time.monotonic() - started < 120


def damaged(chance):
    data = bytearray(chance.choice([DUMP, IBSIM, PORT_REPORT, RACKS]).encode())
    for _ in range(chance.randint(1, 2)):
        at, source = (chance.randrange(len(data)) for _ in range(2))
        data[at:at + chance.choice([0, 1, 1, 30])] = chance.choice([
            b"", b"0", b"9" * 25, b'"', b"[", b"\n", chance.randbytes(1),
            data[source:source + 60]])
    return bytes(data)


@pytest.mark.parametrize("files", [
    150, pytest.param(3000, marks=pytest.mark.full)])
def test_seeded_damage(tmp_path, files):
    chance, refused = random.Random(files), 0
    (tmp_path / "rack").write_text(RACK)
    for _ in range(files):
        try:
            with bare_fabric(tmp_path, damaged(chance)):
                pass
        except Failure as failure:
            assert re.fullmatch(
                r'.*a topology: (line \d+( of "rack")?:|it has) [^\n]+',
                str(failure)), failure
            refused += 1
    assert files / 10 < refused < files * 9 / 10
