# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guests that only the tests and the benchmarks need."""

from dataclasses import dataclass

from launcher.config import Config, Edit


@dataclass(frozen=True)
class Variant(Config):
    system: str = "root"                    # the root that is the disk
    peer_card: str | None = None            # of all but node 0, if it differs
    leave_peer: bool = False                # the caller starts node 1
    bring_up: bool = True                   # False: stop before rdma-up
    driver_edits: tuple[Edit, ...] = ()
    provider_edits: tuple[Edit, ...] = ()
    qemu_options: tuple[str, ...] = ()

    def root(self) -> str:
        return self.system

    def card_of(self, node: int) -> str:
        return self.peer_card if node and self.peer_card else self.card

    def started(self) -> range:
        return range(self.nodes - self.leave_peer)

    def loads_driver(self) -> bool:
        return self.bring_up

    def edits(self, half: str) -> tuple[Edit, ...]:
        return self.driver_edits if half == "driver" else self.provider_edits

    def qemu_arguments(self) -> tuple[str, ...]:
        return self.qemu_options
