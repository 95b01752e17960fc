# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the nodes of a run start from: a kernel or a saved state, and disks."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from . import (arrival, builds, disks, image, kept, machine, sandbox, saved,
               space)
from .config import Config


class Supply:
    """Making it builds whatever is missing."""

    def __init__(self, config: Config, work: Path, stack: ExitStack) -> None:
        self.work = work
        self._write = {"share": config.share} if config.share else {}
        self._disks: disks.Disks | kept.Disks
        self.place = space.temporary()
        site = arrival.site_files(config)
        if config.keep:
            self._disks = stack.enter_context(kept.opened(config))
            self._write["in/kept"] = config.keep
            self.place = kept.place(config.keep)
            self._read = machine.parts(
                replace(config, packages=()) if self._disks.are_made()
                else config, not self._disks.have_modules_of(
                    image.part(builds.disk, config.root())))
        else:
            self._read = machine.parts(config)
        self.files = b"".join((part / "files.tar").read_bytes()
                              for part in arrival.parts(config)) + site
        self.saved = saved.state(config, self._read)
        if self.saved:
            self._read["in/saved"] = self.saved
        if config.keep:
            assert isinstance(self._disks, kept.Disks)
            self._disks.make(config, self._read)
        else:
            self._disks = disks.Disks(self._read, work)

    def command(self, config: Config, node: int, cables: machine.Cables,
                restore: bool, channels: list[str]) -> list[str]:
        if restore:
            assert self.saved
            shutil.copyfile(self.saved / "console.log",
                            self.work / f"console{node}.log")
        # The cache may have dropped the state since the first boot.
        read = {point: folder for point, folder in self._read.items()
                if restore or point != "in/saved"}
        return sandbox.of_guests(
            [*machine.host(config, node, self._disks.of(node), cables),
             *(saved.arguments if restore else machine.kernel)(config),
             *machine.additions(config, node, cables), *channels],
            self.work, read, self._write, kvm=config.accel == "kvm")
