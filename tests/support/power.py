# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Rebooting a node as its administrator would."""

import threading
import time


def until(node, condition, timeout=600):
    """Like `eventually`, but a guest's crash ends the wait."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        node.wait_for(threading.Event(), 0)


def reboot(node, command="reboot"):
    boots = node.boots
    node.start(command)
    until(node, lambda: node.boots > boots)
    node.wait_until_ready()
