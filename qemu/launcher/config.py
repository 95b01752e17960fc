# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What to boot."""

from dataclasses import dataclass
from pathlib import Path

CARDS = ("tavor", "arbel-compat", "arbel", "sinai", "rxe")
HALVES = ("ng", "stock")
KERNELS = ("distro", "debug")
MOST_NODES = 128

Edit = tuple[str, str, str]     # a source file, text in it, its replacement


@dataclass(frozen=True)
class Config:
    card: str = "arbel"
    driver: str = "ng"
    provider: str = "ng"
    kernel: str = "distro"                  # or a root, or a tree's path
    nodes: int = 1
    switch: bool = False
    topology: Path | None = None
    guests: tuple[str, ...] = ()            # names of the topology's adapters
    capture: Path | None = None
    explain: bool = False
    systemd: bool = False
    keep: Path | None = None                # the folder of the guests' disks
    opensm: Path | bool = True              # its settings, or whether it runs
    accel: str = "tcg"
    gdb: bool = False
    packages: tuple[str, ...] = ()
    cpus: int = 2
    memory: int = 2048                      # MiB
    share: Path | None = None
    cards: int = 1                          # in each node
    iommu: bool = False
    card_options: tuple[str, ...] = ()      # the model's NAME=VALUE
    module_options: tuple[str, ...] = ()    # ib_mthca's NAME=VALUE
    kernel_options: tuple[str, ...] = ()

    # What no option changes. A subclass may, as bench/variant.py does.

    def root(self) -> str:
        """Which of qemu/image/roots/ is the disk"""
        return "root"

    def card_of(self, node: int) -> str:
        return self.card

    def started(self) -> range:
        """The nodes that the launcher starts itself"""
        return range(self.nodes)

    def loads_driver(self) -> bool:
        return True

    def edits(self, half: str) -> tuple[Edit, ...]:
        """What is changed in the driver or the provider before it is built"""
        return ()

    def qemu_arguments(self) -> tuple[str, ...]:
        return ()
