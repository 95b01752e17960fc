# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mthca-check's report as a stored format, and a model made from it."""

import quopri
import random
import re
import subprocess
import textwrap

import pytest

from bench.variant import Variant
from launcher import TOP, Failure, cluster, report

# All are of one card.
STORED = {version: TOP / f"tests/expected/report-{version}.txt"
          for version in (1, 2, 3)}
# Stock, then ours, on a card that reserves too many EQs for ours
FAILED = TOP / "tests/expected/report-3-failed.txt"
MAKE_REPORT = ("mthca-check --output /tmp/report "
               "transfer.empty_rdma_needs_no_key >&2 && cat /tmp/report")
CARD = "arbel-compat", [
    "vendor-id=0x15b3", "device-id=0x6278", *map("=".join, re.findall(
        r"^(query-\S+) (.*)", STORED[1].read_text(), re.MULTILINE))]


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n"
                                for line in text.splitlines())


# In the order in which they can follow each other
MAIL = {
    "wrapped": each_line(lambda line: textwrap.fill(line, 72)),
    "chopped": lambda text: re.sub("(.{37})", "\\1\n", text),
    "reflowed": lambda text: textwrap.fill(text, 76, break_on_hyphens=False),
    "indented": each_line("    {}".format),
    "quoted": each_line("> {}".format),
    "quoted twice": each_line(">>{} ".format),
    "in a letter": "Subject: mthca-report 7\n\nGrüße,\n{}\n-- \nAnn, 2".format,
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "doubled line ends": lambda text: text.replace("\n", "\n\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "quoted-printable":
        lambda text: quopri.encodestring(text.encode()).decode()}
ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "my report").write_bytes(text.encode(encoding))
        return report.read(tmp_path / "my report")
    return read


def report_of(*options):
    run = subprocess.run(
        [TOP / "qemu/run", "--cpus", "1", *options, "--", "sh", "-c",
         MAKE_REPORT], stdin=subprocess.DEVNULL, capture_output=True,
        text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def plain(text):
    return re.sub(r"\n\{.*?\}\+|(?<=\n)\{.*?\} ?", "", text)


def mailed(text, chance):
    for change in MAIL.values():
        if chance.random() < 0.25:
            text = change(text)
    return text


def test_a_stored_report_boots_a_model_with_its_answers(read):
    """This card fails an open question, which is reported and no fault."""
    # The answers have the BARs' addresses, which were the BIOS's choice. An
    # option for PCI makes the guest boot with its card in place.
    again = report_of("--card-from", STORED[1], "--append", "pci=noaer",
                      "--card-option", "unkind=empty-write")
    assert again.startswith("mthca-report 3\n") and again.isascii()
    assert max(map(len, again.splitlines())) <= 68
    assert read(again) == CARD
    for fact in ("firmware 4.6.2", "large-pages passed, using up to 2048 KiB",
                 "Does an RDMA write of no bytes work? no"):
        assert fact in plain(again)


@pytest.mark.full
@pytest.mark.parametrize("card, personality", [
    ("arbel-compat", "arbel-compat-4.6.2"), ("sinai", "sinai-1.2.0")])
def test_a_new_report_does_too(tmp_path, read, card, personality):
    first = report_of("--card", card,
                      "--card-option", f"personality={personality}")
    assert "Does an RDMA write of no bytes work? yes" in plain(first)
    described = read(first)
    assert described[0] == card
    assert read(report_of("--card-from", tmp_path / "my report")) == described


def refusal_of(*options):
    run = subprocess.run(
        [TOP / "qemu/run", "--cpus", "1", *options, "--", "true"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert run.returncode and "failed the probe" in run.stderr, run.stderr
    return run.stderr


def test_a_stored_failure_happens_again():
    assert "firmware reports 32 for the number of reserved EQs" in refusal_of(
        "--card-from", FAILED)


@pytest.mark.full
@pytest.mark.parametrize("card, option, refusal", [
    ("arbel", "bend-answers=3:0x34:3", "reports 3 for the number of ports"),
    ("arbel", "bend-answers=" + "/".join(f"3:{word}:0xffffffff" for word
                                         in range(0x10, 0x94, 4)),
     "reports 15 for the number of ports"),
    ("sinai", "bend-answers=3:0x88:64", "reports 0 for the size of each EQC"),
    ("arbel", "bend-answers=4:0x34:0x82a51", "at bad offset 0x82a51"),
    ("tavor", "bend-answers=4:0x24:0", "starts at 0x"),
    ("tavor", "bar2-size=1M", "BAR 2 is smaller than the 8192 KiB"),
    ("arbel", "bar0-size=2M", "BAR 0 is not 1 MiB")],
    ids=["ports", "all ones", "entry size", "register", "memory", "BAR 2",
         "BAR 0"])
def test_a_failed_probe_is_reported_and_happens_again(tmp_path, card, option,
                                                      refusal):
    with cluster.boot(Variant(card=card, card_options=(option,), cpus=1,
                              bring_up=False)) as [node]:
        said = node.run("modprobe ib_mthca; mthca-check -o /tmp/report",
                        check=False).stdout
        (tmp_path / "report").write_text(node.run("cat /tmp/report").stdout)
        node.run("rmmod ib_mthca; test ! -e /sys/kernel/debug/ib_mthca")
    assert "PROBLEM:  the driver failed to" in said and refusal in said
    assert refusal in refusal_of("--card-from", tmp_path / "report")


@pytest.mark.host
@pytest.mark.parametrize("version", STORED)
def test_a_report_that_came_by_mail(read, version):
    text, chance = STORED[version].read_text(), random.Random(version)
    assert report.read(STORED[version]) == CARD
    for name, change in MAIL.items():
        assert read(change(text)) == CARD, name
    for _ in range(100):
        assert read(mailed(text, chance), chance.choice(ENCODINGS)) == CARD


@pytest.mark.host
def test_any_damage_to_version_2_is_named_with_its_line(read):
    lines, chance = STORED[2].read_text().splitlines(True), random.Random(2)
    for _ in range(400):
        number = chance.randrange(1, len(lines) - 1)
        line, rest = lines[number], lines[number + 1:]
        at = chance.choice([match.start()
                            for match in re.finditer("[0-9a-z]", line)])
        other = chance.choice("0123456789".replace(line[at], ""))
        damaged = chance.choice([
            rest, [], [line, line, *rest], [rest[0], line, *rest[1:]],
            [line[:at]], [line[:at], line[at + 1:], *rest],
            [line[:at], other, line[at + 1:], *rest],
            [line[:at], other, line[at:], *rest]])
        if damaged[:2] == ["{", "0"]:
            continue    # A longer way to write the same number
        near = "|".join(f"{number + step:04}" for step in (-1, 0, 1))
        with pytest.raises(Failure, match=f"line ({near})"):
            read(mailed("".join(lines[:number] + damaged), chance))


@pytest.mark.host
def test_no_lost_line_or_cut_makes_another_card_of_version_1(read):
    lines = STORED[1].read_text().splitlines(True)
    for number, line in enumerate(lines):
        for rest in lines[number + 1:], []:
            try:
                assert read("".join(lines[:number] + rest)) == CARD
                assert not line.startswith(("pci-id", "query-"))
            except Failure as failure:
                assert re.search("lost|cut short", str(failure))


@pytest.mark.host
def test_a_cut_that_spares_the_answers_of_version_1_is_noted(read, capfd):
    assert read(STORED[1].read_text().partition("== lspci")[0]) == CARD
    assert "it is cut short, but has all" in capfd.readouterr().err


MEM_FREE = {"15b3:6278": "15b3:6282", "(max_qp_wr:).*": "\\1 32768",
            "(max_srq_wr:).*": "\\1 16384"}


@pytest.mark.host
@pytest.mark.parametrize("version, edits, cause", [
    (1, {"mthca-report 1\n": ""}, "has lost its first line"),
    (1, {"(?s).*": ""}, "not a report"),
    (1, {"report 1": "report 4"}, "version 4 of the format, and this"),
    (1, {"report 1": "report 2"}, "first line has been changed"),
    (2, {"report 2": "report 1"}, "first line has been changed"),
    (2, {r".00(09|1.):.*\n": ""}, "lost line 0009 and those up to 0019"),
    (2, {r"(.0009:.*\n)": "\\1Why?\n"}, "0009 .* text has been put after"),
    (1, {"(?s)pci-id .*?\n\n": "cat: Permission denied\n"}, "as root"),
    (1, {"(?s)== cat.*?\n\n": ""}, "or its whole section"),
    (1, {"query-fw .*\n": ""}, "lost its line query-fw"),
    (1, {"(?s)query-ddr.*": ""}, "lost its line query-ddr"),
    (1, {"(query-fw .{60}).*": "\\1"}, "query-fw has 60 hexadecimal digits"),
    (1, {"(query-fw .{60}).": "\\1O"}, "query-fw has 'o0.*' after 60"),
    (1, {"(query-ddr )0(.*\n)": "\\g<0>\\g<1>1\\2"}, "two different lines"),
    (1, {"id 15b3:6278": "id 15b3:1003"}, "not an InfiniHost"),
    (1, {"id 15b3:6278": "id 15b3:6274"}, "15b3:6278 by lspci"),
    (1, {"fw 00000004": "fw 00000005"}, "5.6.2 by its line query-fw, but 4.6"),
    (1, {"305f544d": "315f544d"}, "the board is MT_10B"),
    (1, {"6278000000a0": "6278000000a1"}, "the revision is a1"),
    (1, {"10100a18": "100f0a18"}, "max_qp_wr is 32767 .* 65535 by ibv_dev"),
    (1, {"10100a18": "10100918"}, "max_qp is 65024"),
    (1, {"00370347": "00370247"}, "bit 1 of device_cap_flags"),
    (1, {"ddr 00000000d0": "ddr 00000000d8"}, "its BAR has 256 MiB"),
    (1, {"(ddr .{24})df": "\\1d7"}, "firmware's part is 0xdfa00000"),
    (1, {**MEM_FREE, "query-ddr.*\n": ""}, "by lspci, the card has memory"),
    (1, {**MEM_FREE, "(?s)query-ddr.*": ""}, "cut short after query-adapter"),
])
def test_a_report_that_cannot_serve(read, version, edits, cause):
    text = STORED[version].read_text()
    for old, new in edits.items():
        text = re.sub(old, new, text)
    with pytest.raises(Failure, match=cause):
        read(text)


@pytest.mark.host
def test_version_1_of_a_card_with_no_memory(read):
    text = re.sub("(query-ddr|\tRegion 4).*\n", "", STORED[1].read_text())
    for old, new in MEM_FREE.items():
        text = re.sub(old, new, text)
    assert read(text) == ("arbel", [CARD[1][0], "device-id=0x6282",
                                    *CARD[1][2:5]])
