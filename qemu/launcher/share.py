# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The host's folder that the guests share."""

import os
from collections.abc import Sequence
from pathlib import Path

from .guest import Guest

# The device is in qemu/share/.
QEMU_OPTIONS = ("-device", "shared-folder,path=share,tag=share")
# The folder keeps its host path too, unless that would hide the guest's files.
MOUNT = """
mount -t virtiofs share /share && guest-agent --watch-lock-waits /share || exit
if [ -z "$(ls -A -- "$1" 2>/dev/null)" ] && mkdir -p -- "$1"; then
    mount --bind /share "$1" && printf %s "$1"
fi"""


def mount(guests: Sequence[Guest], folder: Path) -> None:
    """Mount the folder, and make it the one in which commands start."""
    jobs = [guest.start(["sh", "-c", MOUNT, "sh", os.fspath(folder)])
            for guest in guests]
    for guest, job in zip(guests, jobs):
        guest.cwd = guest.wait(job, 300).stdout or "/share"
