# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The host's processes."""

import subprocess


def _living():
    return [line.split(None, 3) for line in subprocess.check_output(
        ["ps", "-eo", "state=,pid=,ppid=,comm="], text=True).splitlines()
        if not line.startswith("Z")]


def descendants(ancestor):
    """Their names, by process ID."""
    rows, family, names = _living(), [str(ancestor)], {}
    for member in family:
        children = {pid: name for _, pid, parent, name in rows
                    if parent == member}
        family += children
        names |= children
    return names


def is_running(process):
    return any(pid == process for _, pid, _, _ in _living())
