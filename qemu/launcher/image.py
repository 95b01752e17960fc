# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""QEMU's arguments for an exported image, whose script has no launcher."""

from pathlib import Path

from . import machine
from .config import CARDS, Config

# The two nodes may start in either order.
CABLE_ENDS = ("server=on", "server=off,reconnect-ms=500")


def _arguments(config: Config, node: int) -> list[str]:
    cables = list(machine.CABLES) if config.nodes > 1 else []
    devices = machine.devices(config, node, cables)
    argv = [
        "-L", "qemu/firmware", *machine.board(config), "-serial", "mon:stdio",
        "-kernel", "vmlinuz", "-initrd", "initrd",
        "-append", machine.kernel_options(config, node, "@TSC_KHZ@"),
        "-drive", f"file=root.ext4,{machine.DISK},snapshot=on", *devices]
    for name in cables:
        # QEMU would warn of a cable that no port takes.
        if any(f"={name}" in device for device in devices):
            argv += ["-netdev", f"stream,id={name},{CABLE_ENDS[node]},"
                                f"addr.type=unix,addr.path={name}.socket"]
    return argv


def write_arguments(image: Path) -> None:
    """Write arguments/CARD/NODE, which has one argument on each line."""
    for card in CARDS:
        folder = image / "arguments" / card
        folder.mkdir(parents=True)
        for name, nodes, node in ("alone", 1, 0), ("0", 2, 0), ("1", 2, 1):
            config = Config(card=card, nodes=nodes, kernel_options=("quiet",))
            (folder / name).write_text(
                "".join(f"{word}\n" for word in _arguments(config, node)))
