# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The guests' disks. Each is an overlay on a root that they share, or on a
layer of packages over that. An overlay names its base as a file beside it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from . import sandbox, space

BASES = {"in/disk": "root.qcow2", "in/layer": "layer.qcow2"}


def blank(parts: Mapping[str, Path]) -> Path:
    return parts["in/disk"] / (
        "over-layer.qcow2" if "in/layer" in parts else "over-root.qcow2")


class Disks:
    """Those that end with the run."""

    def __init__(self, parts: Mapping[str, Path], work: Path) -> None:
        self._work = work
        self._first = (parts["in/saved"] / "disk.qcow2" if "in/saved" in parts
                       else blank(parts))
        for point, name in BASES.items():
            if point in parts:
                (work / name).symlink_to(
                    sandbox.seen(point, parts[point]) / name)

    def file(self, node: int) -> Path:
        return self._work / f"node{node}.qcow2"

    def of(self, node: int) -> str:
        """As QEMU's -drive takes it."""
        if not self.file(node).exists():
            with space.temporary().writing():
                shutil.copyfile(self._first, self.file(node))
        return f"file=out/{self.file(node).name},format=qcow2,cache=unsafe"
