# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The card that a report of mthca-check describes, as settings of the model.

Documentation/first-try.md has the format.
"""

import re
from pathlib import Path

from . import Failure

VERSION = 1
LARGEST_MIB = 16
# By PCI device
CARDS = {"5a44": "tavor", "6278": "arbel-compat", "6282": "arbel",
         "6274": "sinai", "5e8c": "sinai"}
REQUIRED = ("pci-id", "query-fw", "query-dev-lim", "query-adapter")

HEADING = re.compile(r"^mthca-report (\d{1,9})$", re.MULTILINE)
UNVERSIONED = re.compile(r"^driver: ", re.MULTILINE)
SECTION = re.compile(r"^== cat /sys/kernel/debug/ib_mthca/\S+\n(pci-id .*"
                     r"(?:\n.+)*)", re.MULTILINE)
FIELD = re.compile(r"^(pci-id|query-[a-z-]+) (.*)$", re.MULTILINE)
PCI_ID = re.compile(r"(15b3|1867):([0-9a-f]{4})")
ANSWER = re.compile(r"[0-9a-f]{512}")


def _text(path: Path) -> str:
    """Without what mail and editors add: a BOM, CRs and trailing spaces."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read((LARGEST_MIB << 20) + 1)
    if len(text) > LARGEST_MIB << 20:
        raise Failure(f"{path} is larger than any report: {LARGEST_MIB} MiB")
    return "\n".join(line.rstrip() for line in text.splitlines())


def _first_card(path: Path) -> dict[str, str]:
    text = _text(path)
    if not (heading := HEADING.search(text)):
        raise Failure(
            f"{path} is from an older mthca-check, which did not record "
            "firmware's answers: make the report again with this release"
            if UNVERSIONED.search(text)
            else f"{path} is not a report of mthca-check")
    if int(heading[1]) != VERSION:
        raise Failure(f"{path} has version {heading[1]} of the format, and "
                      f"this release reads version {VERSION}")
    if not (section := SECTION.search(text)):
        raise Failure(
            f"{path} lacks firmware's answers: run mthca-check as root, with "
            "mthca-ng's driver running the card and debugfs mounted")
    return dict(FIELD.findall(section[1].lower()))


def read(path: Path) -> tuple[str, list[str]]:
    """The type and the card options of the first card that has answers."""
    fields = _first_card(path)
    if missing := [name for name in REQUIRED if name not in fields]:
        raise Failure(f"{path} has lost its line {missing[0]}")

    pci_id = PCI_ID.fullmatch(fields.pop("pci-id"))
    if not pci_id or pci_id[2] not in CARDS:
        raise Failure(f"{path}: pci-id is not an InfiniHost's")
    for name, answer in fields.items():
        if not ANSWER.fullmatch(answer):
            raise Failure(f"{path}: {name} is not 512 hexadecimal digits; "
                          "was the line wrapped on its way?")
    return CARDS[pci_id[2]], [
        f"vendor-id=0x{pci_id[1]}", f"device-id=0x{pci_id[2]}",
        *(f"{name}={answer}" for name, answer in fields.items())]
