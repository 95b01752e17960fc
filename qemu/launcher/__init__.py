# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Builds and runs QEMU guests that have an emulated InfiniHost card."""

import subprocess
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# pip installs this package as mthca_lab, with the sources inside it.
INSTALLED = (PACKAGE / "tree").is_dir()
TOP = PACKAGE / "tree" if INSTALLED else PACKAGE.parents[1]
# Whether this is the copy in an image that qemu/export has made
EXPORTED = (TOP / "parts").is_dir()


class Failure(Exception):
    """A fault whose message tells the user the cause."""


def command_name(command: str) -> str:
    """What users of this copy type for run, ctl, enter or export."""
    if EXPORTED and command in ("run", "ctl"):
        return command.replace("run", "launch")
    return f"mthca-lab {command}" if INSTALLED or EXPORTED \
        else f"qemu/{command}"


def version() -> str:
    """With the commit, if this is a git checkout or was made from one."""
    if EXPORTED or INSTALLED:
        return (TOP / "VERSION").read_text().strip()
    return subprocess.check_output([TOP / "packaging/version"],
                                   text=True).strip()
