# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Builds and runs QEMU guests that have an emulated InfiniHost card."""

import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
# Whether this is the copy in an image that qemu/export has made
EXPORTED = (TOP / "parts").is_dir()


class Failure(Exception):
    """A fault whose message tells the user the cause."""


def version() -> str:
    """With the commit, if this is a git checkout or was made from one."""
    if EXPORTED:
        return (TOP / "VERSION").read_text().strip()
    return subprocess.check_output([TOP / "packaging/version"],
                                   text=True).strip()
