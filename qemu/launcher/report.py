# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The card that a report of mthca-check describes, as settings of the model.

Documentation/first-try.md has the format. Mail changes a report's spaces,
line ends and encoding, and puts quotation marks before its lines. So all of
those are dropped first, and every pattern is for the text that is left.
"""

import quopri
import re
from pathlib import Path

from . import Failure, report_failure, report_witnesses, streams

VERSION = 3
LARGEST_MIB = 16
# By PCI device
CARDS = {"5a44": "tavor", "6278": "arbel-compat", "6282": "arbel",
         "6274": "sinai", "5e8c": "sinai"}
ANSWERS = ("query-fw", "query-dev-lim", "query-adapter", "query-ddr")
ANSWER_DIGITS = 512
CHECKSUM_MODULUS = 65521

IGNORED = re.compile(rb"[^!-~]|[>|+]")
NUMBERED = re.compile(r"\{(\d{4,9}):([0-9a-f]{4}|end)\}")
# The first is for a mail that also mentions the heading.
HEADINGS = (re.compile(r"mthca-report(\d{1,9})(?=driver:|\{0001:)"),
            re.compile(r"mthca-report(\d{1,9})"))
SECTION = re.compile(r"==cat/sys/kernel/debug/ib_mthca/"
                     r"([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)")
FIELD = re.compile(f"(pci-id|{'|'.join(ANSWERS)}|large-pages|bar[02]-size"
                   "|failed-to)")
PCI_ID = re.compile(r"(15b3|1867):([0-9a-f]{4})")
LAST_SECTION = "==kernel_log"

Fields = dict[str, str]


def _text(path: Path) -> str:
    with open(path, "rb") as file:
        data = file.read((LARGEST_MIB << 20) + 1)
    if len(data) > LARGEST_MIB << 20:
        raise Failure(f"it is larger than any report: {LARGEST_MIB} MiB")
    data = data.replace(b"\0", b"")     # UTF-16's
    # A section begins with ==, so only quoted-printable has this.
    if b"=3D=3D" in data:
        data = quopri.decodestring(data)
    return IGNORED.sub(b"", data).decode()


def _checked(text: str) -> str:
    """The text of the numbered lines, if all are there and unchanged."""
    _, *parts = NUMBERED.split(text)
    lines: list[str] = []
    total = 0
    for number, checksum, line in zip(parts[::3], parts[1::3], parts[2::3]):
        due, found = len(lines) + 1, int(number)
        if found != due:
            raise Failure(
                f"line {found:04} stands where line {due:04} should"
                if found < due else f"it has lost line {due:04}"
                + f" and those up to {found - 1:04}" * (found > due + 1))
        if checksum == "end":
            return "".join(lines)
        for letter in filter(str.isalnum, line):
            total = (total * 36 + int(letter, 36)) % CHECKSUM_MODULUS
        if total != int(checksum, 16):
            raise _changed(due, parts[3 * due:3 * due + 1])
        lines.append(line)
    raise Failure(f"it is cut short after line {len(lines):04}")


def _changed(number: int, following: list[str]) -> Failure:
    if not following:
        return Failure(f"it is cut short at line {number:04}")
    if int(following[0]) == number + 2:
        return Failure(f"the start of line {number + 1:04} is lost or changed")
    return Failure(f"line {number:04} does not match its checksum: it has "
                   "been changed, or text has been put after it")


def _body(text: str) -> tuple[int, str]:
    """The format's version, and the report without what surrounds it."""
    heading = HEADINGS[0].search(text) or HEADINGS[1].search(text)
    if not heading:
        raise Failure("it is not a report of mthca-check, or has lost its "
                      f"first line, such as 'mthca-report {VERSION}'")
    version, text = int(heading[1]), text[heading.end():]
    if not 1 <= version <= VERSION:
        raise Failure(f"it has version {version} of the format, and this "
                      f"release reads versions 1 to {VERSION}")
    if text.startswith("driver:" if version > 1 else "{0001:"):
        raise Failure("its first line has been changed: what follows is not "
                      f"version {version} of the format")
    if version > 1:
        return version, _checked(text)
    following = HEADINGS[0].search(text)
    return version, text[:following.start() if following else None]


def _sections(text: str) -> list[tuple[str, Fields]]:
    """Each one's PCI address, and its lines by their first words."""
    starts = [match for match in SECTION.finditer(text)
              if not text.startswith("cat:", match.end())]
    before = text[:starts[0].start() if starts else None]
    if ("query-adapter" in before
            or before.count("==lspci") > len(SECTION.findall(before))):
        raise Failure("it has lost a card's line '== cat /sys/kernel/debug/"
                      "ib_mthca/ADDRESS', or its whole section")
    if not starts:
        raise Failure(
            "it lacks firmware's answers: run mthca-check as root, with "
            "mthca-ng's driver loaded and debugfs mounted"
            if LAST_SECTION in text
            else "it is cut short before firmware's answers")
    ends = [match.start() for match in starts[1:]] + [len(text)]
    return [(start[1], _fields(text[start.end():end].partition("==")[0]))
            for start, end in zip(starts, ends)]


def _fields(section: str) -> Fields:
    fields: Fields = {}
    _, *words = FIELD.split(section.lower())
    for name, value in zip(words[::2], words[1::2]):
        if fields.setdefault(name, value) != value:
            raise Failure(f"it has two different lines {name}")
    return fields


def _choose(sections: list[tuple[str, Fields]]) -> tuple[str, Fields]:
    """A card that failed the probe, or else the first.

    A joined report has a section from each step. A hang may have cut one
    short, and another may have the answers that a failed probe did not reach.
    """
    failed = [each for each in sections if "failed-to" in each[1]]
    started = [each for each in sections if "large-pages" in each[1]]
    address, fields = [*failed, *started, *sections][0]
    for other_address, other in started:
        if other_address == address:
            fields = other | fields
    return address, fields


def _answer(name: str, fields: Fields) -> bytes:
    if name not in fields:
        raise Failure(f"it has lost its line {name}")
    if wrong := re.search("[^0-9a-f]", fields[name]):
        raise Failure(f"{name} has {fields[name][wrong.start():][:20]!r} "
                      f"after {wrong.start()} hexadecimal digits")
    if len(fields[name]) != ANSWER_DIGITS:
        raise Failure(f"{name} has {len(fields[name])} hexadecimal digits, "
                      f"and not {ANSWER_DIGITS}")
    return bytes.fromhex(fields[name])


def _read(path: Path) -> tuple[str, list[str]]:
    version, text = _body(_text(path))
    sections = _sections(text)
    address, fields = _choose(sections) if version > 2 else sections[0]
    if "pci-id" not in fields:
        raise Failure("it has lost its line pci-id")
    pci_id = PCI_ID.fullmatch(fields["pci-id"])
    if not pci_id or pci_id[2] not in CARDS:
        raise Failure("its pci-id is not an InfiniHost's")
    card = CARDS[pci_id[2]]
    identity = [f"vendor-id=0x{pci_id[1]}", f"device-id=0x{pci_id[2]}"]
    if "failed-to" in fields:
        answers = {name: _answer(name, fields) for name in ANSWERS
                   if name in fields}
        streams.say(f"{path}: the card at {address} failed the probe, and "
                    f"{len(answers)} of firmware's answers are known")
        return card, identity + report_failure.options(card, answers, fields)
    tavor_mode = card in ("tavor", "arbel-compat")
    answers = {name: _answer(name, fields) for name in ANSWERS
               if name != "query-ddr" or name in fields or tavor_mode}
    if version == 1:
        # Only what follows it shows that a mem-free card had no memory.
        if "query-ddr" not in answers and "large-pages" not in fields:
            raise Failure("it is cut short after query-adapter")
        report_witnesses.check(text, address, pci_id[0], tavor_mode, answers)
        if LAST_SECTION not in text:
            streams.say(f"{path}: it is cut short, but has all the answers")
    return card, identity + [f"{name}={answer.hex()}"
                             for name, answer in answers.items()]


def read(path: Path) -> tuple[str, list[str]]:
    """The type and the card options of a card that has answers."""
    try:
        return _read(path)
    except Failure as failure:
        raise Failure(f"{path}: {failure}") from None
