# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A kernel that the user has built, and whether guests can run on it."""

import re
from pathlib import Path

from . import Failure
from .config import Config

IMAGE = "arch/x86/boot/bzImage"
PRODUCTS = (".config", IMAGE, "Module.symvers", "modules.order")

ALWAYS = {
    "the guest is a 64-bit PC": "X86_64 PCI ACPI",
    "its programs need it": "BINFMT_ELF BINFMT_SCRIPT FUTEX UNIX PROC_FS "
                            "SYSFS TMPFS DEVTMPFS UNIX98_PTYS TIMERFD",
    "it boots from an initrd": "BLK_DEV_INITRD",
    "its console is a serial port": "PRINTK SERIAL_8250_CONSOLE",
    "it has a disk": "VIRTIO_PCI VIRTIO_BLK EXT4_FS",
    "the launcher runs commands through it": "VIRTIO_CONSOLE",
    "guests have an Ethernet": "INET VIRTIO_NET",
    "the driver is a module": "MODULES",
    "RDMA programs need it": "INFINIBAND INFINIBAND_USER_ACCESS "
                             "INFINIBAND_ADDR_TRANS",
    "OpenSM needs it": "INFINIBAND_USER_MAD",
}
HARMFUL = {
    "CC_IS_CLANG": "the driver is built with gcc",
    "MODULE_SIG_FORCE": "the driver is not signed",
    "TRIM_UNUSED_KSYMS": "the driver needs the RDMA core's symbols",
    "INFINIBAND_MTHCA": "a driver that is built in cannot be replaced",
}


def source_of(tree: Path) -> Path:
    """A tree that was built with O= has a link to its source."""
    return (tree / "source").resolve() if (tree / "source").is_dir() else tree


def stamps(tree: Path) -> list[str]:
    """Facts that change whenever the kernel or a module is built again."""
    modules = [re.sub(r"^kernel/|\.k?o$", "", line) + ".ko" for line in
               (tree / "modules.order").read_text().splitlines()]
    files = [tree / name for name in (*PRODUCTS, *modules)]
    return [f"{file} {file.stat().st_mtime_ns}" for file in files]


def _needs(config: Config) -> dict[str, str]:
    return ALWAYS | {f"{option} needs it": names for option, names, used in (
        ("--share", "VIRTIO_FS", config.share),
        ("--systemd", "CGROUPS INOTIFY_USER SIGNALFD EPOLL FHANDLE NET_NS",
         config.systemd),
        ("--iommu", "INTEL_IOMMU", config.iommu),
        ("--card rxe", "RDMA_RXE", config.card == "rxe"),
        ("--driver stock", "INFINIBAND_MTHCA", config.driver == "stock"),
    ) if used}


def check(config: Config) -> None:
    tree = Path(config.kernel)
    if not (tree / ".config").exists():
        raise Failure(f"{tree} is not a built kernel tree: it has no .config")
    settings = dict(re.findall(r"^CONFIG_(\w+)=([ym])\s*$",
                               (tree / ".config").read_text(errors="replace"),
                               re.MULTILINE))
    faults = [f"CONFIG_{name} is not set, and {why}"
              for why, names in _needs(config).items()
              for name in names.split() if name not in settings]
    if config.driver == "ng" and config.card != "rxe":
        faults += [f"CONFIG_{name} is y, and {why}"
                   for name, why in HARMFUL.items()
                   if settings.get(name) == "y"]
    if not faults:
        faults = [f"it has no {name}: run make there"
                  for name in PRODUCTS if not (tree / name).exists()]
    if faults:
        raise Failure("\n  ".join([f"guests cannot run on {tree}:", *faults]))
