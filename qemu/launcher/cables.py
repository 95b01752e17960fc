# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The cables of two nodes that have no switch between them."""

import os
import socket
from pathlib import Path

from .machine import CABLES, Cables


def _listener(work: Path, name: str) -> socket.socket:
    (work / name).unlink(missing_ok=True)
    # The folder's own path may be too long for a socket's.
    folder = os.open(work, os.O_PATH)
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(f"/proc/self/fd/{folder}/{name}")
    finally:
        os.close(folder)
    listener.listen()
    return listener


def back_to_back(work: Path, node: int) -> Cables:
    """Node 0 listens, and node 1 connects again whenever either is back."""
    return {name: f"{name}.socket" if node else
            _listener(work, f"{name}.socket") for name in CABLES}
