# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What to boot."""

from dataclasses import dataclass
from pathlib import Path

CARDS = ("tavor", "arbel-compat", "arbel", "sinai", "rxe")
HALVES = ("ng", "stock")
KERNELS = ("distro", "debug")


@dataclass(frozen=True)
class Config:
    card: str = "arbel"
    driver: str = "ng"
    provider: str = "ng"
    kernel: str = "distro"
    nodes: int = 1
    cpus: int = 2
    memory: int = 2048                      # MiB
    share: Path | None = None
    cards: int = 1                          # in each node
    peer_card: str | None = None            # node 1's, if it differs
    iommu: bool = False
    card_options: tuple[str, ...] = ()      # the model's NAME=VALUE
    module_options: tuple[str, ...] = ()    # ib_mthca's NAME=VALUE
    kernel_options: tuple[str, ...] = ()
    bring_up: bool = True                   # False: stop before rdma-up

    def card_of(self, node: int) -> str:
        return self.peer_card if node and self.peer_card else self.card
