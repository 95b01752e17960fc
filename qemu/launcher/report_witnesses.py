# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Finding damage in version 1 of the report, which has no checksum.

Its other sections show much of what the driver made of firmware's answers, so
the two must agree. The rules are those of the drivers that wrote version 1,
and must not follow today's. The text has no spaces, as report.py explains.
"""

import re
from collections.abc import Iterator

from . import Failure

Answers = dict[str, bytes]
TOPSPIN_MARK = b"\x05\xad"
UNITS = {"K": 10, "M": 20, "G": 30}
# QUERY_DEV_LIM's bits, and the bits of device_cap_flags that they become
CAPABILITIES = {8: 1, 9: 2, 19: 3, 17: 4, 20: 6}


def _bits(answer: bytes, word: int, low: int, width: int) -> int:
    return int.from_bytes(answer[word:word + 4], "big") >> low & ~(-1 << width)


def _range(answer: bytes, offset: int) -> tuple[int, int]:
    return (int.from_bytes(answer[offset:offset + 8], "big"),
            int.from_bytes(answer[offset + 8:offset + 16], "big"))


def _find(pattern: str, text: str) -> str:
    return match[1] if (match := re.search(pattern, text)) else ""


def _agree(line: str, what: str, said: object, witness: str,
           shown: object) -> None:
    """A witness that the report lacks proves nothing."""
    if shown != "" and str(said) != str(shown):
        raise Failure(f"it has been changed: {what} is {said} by its line "
                      f"{line}, but {shown} by {witness}")


def _board(adapter: bytes) -> str:
    name = (adapter[0x40:0x80]
            if adapter[0x20:0x22] == adapter[-2:] == TOPSPIN_MARK
            else bytes(adapter[0xf0 + (index ^ 3)] for index in range(16)))
    return name.partition(b"\0")[0].decode("latin-1")


def _check_summary(summary: str, tavor_mode: bool, answers: Answers) -> None:
    firmware, adapter = answers["query-fw"], answers["query-adapter"]
    witness = "its line 'card:'"
    _agree("query-fw", "the firmware",
           f"{_bits(firmware, 0, 0, 16)}.{_bits(firmware, 4, 0, 16)}."
           f"{_bits(firmware, 4, 16, 16)}",
           witness, _find(r",firmware([\d.]+)$", summary))
    if re.fullmatch(r"[\w.-]*", board := _board(adapter), re.ASCII):
        _agree("query-adapter", "the board", board,
               witness, _find(r",board([\w.-]+),firmware", summary))
    if tavor_mode:
        _agree("query-adapter", "the revision",
               f"{_bits(adapter, 8, 0, 32):x}",
               witness, _find(r",revision([0-9a-f]+),", summary))


def _limits(limits: bytes, tavor_mode: bool) -> Iterator[tuple[str, int]]:
    """What ibv_devinfo shows, by its name there."""
    def power(word: int, low: int, width: int, most: int) -> int:
        return 1 << min(_bits(limits, word, low, width), most)

    yield "phys_port_cnt", _bits(limits, 0x34, 0, 4)
    yield "local_ca_ack_delay", _bits(limits, 0x34, 16, 5)
    yield "gid_tbl_len", power(0x38, 0, 4, 5)
    yield "max_pkeys", power(0x3c, 0, 4, 7)
    yield "max_cqe", power(0x18, 16, 8, 24) - 1
    yield "max_qp_init_rd_atom", power(0x28, 16, 6, 7)
    yield "max_pd", 32768 - _bits(limits, 0x64, 28, 4)
    yield "max_qp_wr", (power(0x10, 16, 8, 16) - 1 if tavor_mode
                        else power(0x10, 16, 8, 15))
    if _bits(limits, 0x44, 6, 1):
        yield "max_srq", power(0x14, 16, 5, 31) - power(0x14, 28, 4, 31)
        yield "max_srq_wr", (power(0x10, 24, 8, 16) - 1 if tavor_mode
                             else power(0x10, 24, 8, 14))


def _check_limits(device: str, limits: bytes, tavor_mode: bool) -> None:
    def agree(what: str, said: object, shown: object) -> None:
        _agree("query-dev-lim", what, said, "ibv_devinfo", shown)

    for name, value in _limits(limits, tavor_mode):
        agree(name, value, _find(rf"{name}:(\d+)", device))
    # A table's size is a power of two, of which firmware keeps some.
    for name, word in ("max_qp", 0x10), ("max_cq", 0x18), ("max_mr", 0x20):
        if shown := _find(rf"{name}:(\d{{1,9}})", device):
            kept = 1 << _bits(limits, word, 8, 4)
            agree(name, (1 << (int(shown) + kept - 1).bit_length()) - kept,
                  shown)
    agree("page_size_cap",
          f"{-1 << _bits(limits, 0x48, 0, 8) & 0xffffffff:x}",
          _find("page_size_cap:0x([0-9a-f]{8})", device))
    if flags := _find("device_cap_flags:0x([0-9a-f]{8})", device):
        for bit, flag in CAPABILITIES.items():
            agree(f"bit {flag} of device_cap_flags",
                  _bits(limits, 0x44, bit, 1), int(flags, 16) >> flag & 1)


def _check_memory(pci: str, tavor_mode: bool, answers: Answers) -> None:
    bar = re.search(r"Region4:Memoryat[^[]{,80}\[size=(\d{1,4})([KMG])\]", pci)
    if "query-ddr" not in answers:
        if bar:
            raise Failure("it has lost its line query-ddr: by lspci, the "
                          "card has memory")
        return
    start, end = _range(answers["query-ddr"], 0)
    changed = ("it has been changed: the card's memory is "
               f"{start:#x} to {end:#x} by its line query-ddr, but")
    if bar:
        size = int(bar[1]) << UNITS[bar[2]]
        if start & (size - 1) or end - start >= size:
            raise Failure(f"{changed} its BAR has {bar[1]} {bar[2]}iB by "
                          "lspci")
    first, last = _range(answers["query-fw"], 0x20)
    if tavor_mode and not start < first <= last <= end:
        raise Failure(f"{changed} firmware's part is {first:#x} to {last:#x} "
                      "by query-fw")


def _after(marker: str, text: str, *ends: str) -> str:
    part = text.partition(marker)[2]
    for end in ends:
        part = part.partition(end)[0]
    return part


def check(text: str, address: str, pci_id: str, tavor_mode: bool,
          answers: Answers) -> None:
    """Raise Failure if the report disagrees with that card's answers."""
    pci = _after(f"==lspci-vvnn-s{address}", text, "==")
    _agree("pci-id", "the device", pci_id, "lspci",
           _find(r"\[([0-9a-f]{4}:[0-9a-f]{4})\]", pci))
    _check_memory(pci, tavor_mode, answers)
    if line := re.search(rf"card:([^:]{{1,64}})at{re.escape(address)}:"
                         r"([^:]{,200},firmware[\d.]+)", text):
        _check_summary(line[2], tavor_mode, answers)
        _check_limits(
            _after(f"hca_id:{line[1]}transport:", text, "hca_id:", "=="),
            answers["query-dev-lim"], tavor_mode)
