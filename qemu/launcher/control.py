# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""QMP and qtest clients, from the Python library in QEMU's source tree."""

import asyncio
import importlib
import socket
import sys
from typing import Any

from . import builds, image


def library(module: str) -> Any:
    folder = str(image.part(builds.qemu_python))
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(f"qemu.{module}")


def monitor(end: socket.socket) -> Any:
    """A connected QEMUMonitorProtocol, which the caller closes."""
    asyncio.set_event_loop(asyncio.new_event_loop())
    client = library("qmp.legacy").QEMUMonitorProtocol(end.dup())
    client.connect()
    return client


def qtest(end: socket.socket) -> Any:
    """A connected QEMUQtestProtocol, which the caller closes."""
    client = library("machine.qtest").QEMUQtestProtocol(sock=end.dup())
    client.connect()
    return client
