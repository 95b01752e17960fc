# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Builds and runs QEMU guests that have an emulated InfiniHost card."""

from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
# Whether this is the copy in an image that qemu/export has made
EXPORTED = (TOP / "parts").is_dir()


class Failure(Exception):
    """A fault whose message tells the user the cause."""
