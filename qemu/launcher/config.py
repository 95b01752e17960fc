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
    system: str = "root"                    # the root that is the disk
    nodes: int = 1
    switch: bool = False
    topology: Path | None = None
    capture: Path | None = None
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
    peer_card: str | None = None            # of all but node 0, if it differs
    leave_peer: bool = False                # the caller starts node 1
    iommu: bool = False
    card_options: tuple[str, ...] = ()      # the model's NAME=VALUE
    module_options: tuple[str, ...] = ()    # ib_mthca's NAME=VALUE
    kernel_options: tuple[str, ...] = ()
    qemu_options: tuple[str, ...] = ()
    driver_edits: tuple[Edit, ...] = ()     # made before it is built
    provider_edits: tuple[Edit, ...] = ()
    bring_up: bool = True                   # False: stop before rdma-up

    def card_of(self, node: int) -> str:
        return self.peer_card if node and self.peer_card else self.card
