# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every statement in a half's source that orders memory accesses."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ORDERING = re.compile(r"""
    \b( (dma_|smp_|virt_)?[rw]?mb(__\w+)? | \w*barrier | mmio_flush_writes
      | mmio_wc_\w+ | atomic_\w+_fence | smp_\w+_(acquire|release|mb)
      | (atomic|xchg|cmpxchg|test|clear)\w*_(acquire|release|lock|unlock)
      | rcu_assign_pointer | rcu_dereference\w* )\(
    | \bmemory_order_(acquire|release|acq_rel|seq_cst)\b""", re.VERBOSE)


class Site(NamedTuple):
    path: str       # from the half's folder
    line: int
    text: str       # `FUNCTION: STATEMENT`, on one line

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


def _statements(source: str) -> Iterator[tuple[int, str]]:
    """Those that order, each with the line on which that begins."""
    code = re.sub(r"/\*.*?\*/|//[^\n]*",
                  lambda comment: "\n" * comment[0].count("\n"), source,
                  flags=re.DOTALL)
    function = ""
    for piece in re.finditer(r"[^;{}]*[;{}]", code):
        if piece[0].endswith("\n{"):
            function = [*re.findall(r"(\w+)\([^()]*\)\s*\{", piece[0]), ""][0]
        elif found := ORDERING.search(piece[0]):
            yield (code.count("\n", 0, piece.start() + found.start()) + 1,
                   f"{function}: {' '.join(piece[0].split())}")


def sites(folder: Path) -> list[Site]:
    return [Site(str(path.relative_to(folder)), line, text)
            for path in sorted(folder.rglob("*.[ch]"))
            for line, text in _statements(path.read_text())]
