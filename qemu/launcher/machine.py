# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One node's QEMU command line."""

import re
import socket
from collections.abc import Mapping
from pathlib import Path

from . import builds, card, cpu, image
from .config import Config

CABLES = ("side", "cable1", "cable2")
KERNEL_OPTIONS = ("console=ttyS0 loglevel=5 panic=-1 mitigations=off nokaslr "
                  # Testing ciphers and sampling jitter are slow to emulate.
                  "printk.time=1 cryptomgr.notests "
                  "initcall_blacklist=jent_mod_init")
# After an oops, or with a task stuck, a command may never end. A panic does.
END_ON_FAULTS = "oops=panic sysctl.kernel.hung_task_panic=1"
# Warnings are looked for on the console, so they must reach it, and alone.
HIDES_WARNINGS = re.compile(r"(?<!\S)(quiet|loglevel=[0-4])(?!\S)")
SILENT_SYSTEMD = ("systemd.show_status=no systemd.getty_auto=no "
                  "systemd.ssh_auto=no")
# QEMU translates all code again when its room for that is full, and would give
# each guest 1 GiB.
LEAST_CODE_MIB, MOST_CODE_MIB, CLUSTER_CODE_MIB = 48, 512, 4096
MOST_LOW_MIB = 2048
# The device is in qemu/share/. The owner is the guests' ordinary user.
SHARED_FOLDER = "shared-folder,path=share,tag=share,owner=1000"
# Otherwise QEMU would poll a descriptor for each queue, around each packet.
DIRECT = "ioeventfd=off"

# A socket, which may be listening, or the name of one that is in `work`
Cables = Mapping[str, socket.socket | str]


def parts(config: Config, old_disk: bool = False) -> dict[str, Path]:
    """What QEMU reads, by mount point."""
    found = {"in/qemu": image.part(builds.qemu),
             "in/kernel": image.part(builds.kernel, config.kernel),
             "in/boot": image.part(builds.boot, config.kernel, config.root(),
                                   *[True] * old_disk),
             "in/disk": image.part(builds.disk, config.root())}
    if config.packages:
        found["in/layer"] = image.part(builds.layer_disk, config.packages,
                                       config.root())
    return found


def board(config: Config) -> list[str]:
    code = min(max(CLUSTER_CODE_MIB // config.nodes, LEAST_CODE_MIB),
               MOST_CODE_MIB)
    processor = (["kvm", "-cpu", "host"] if config.accel == "kvm" else
                 [f"tcg,tb-size={code}", "-cpu", cpu.X86_64_V3])
    # Linux uses the memory above 4 GiB first, so even a small guest has some.
    low = min((config.memory + 1) // 2, MOST_LOW_MIB)
    return ["-nodefaults", "-display", "none", "-no-reboot",
            "-machine", f"q35,sata=off,smbus=off,max-ram-below-4g={low}M",
            "-accel", *processor,
            "-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
            "-smp", str(config.cpus), "-m", str(config.memory)]


def kernel_options(config: Config) -> str:
    options = [END_ON_FAULTS, KERNEL_OPTIONS, cpu.clock_options(),
               SILENT_SYSTEMD if config.systemd else "net.ifnames=0"]
    if config.kernel == "debug":
        # Otherwise each load of the driver would run its unit tests.
        options.append("kunit.filter_glob=none")
    if config.iommu:
        options.append("intel_iommu=on iommu.strict=1")
    options += config.kernel_options
    if HIDES_WARNINGS.search(" ".join(config.kernel_options)):
        options.append("loglevel=5")
    return " ".join(options)


def kernel(config: Config) -> list[str]:
    return ["-kernel", "in/kernel/vmlinuz", "-initrd", "in/boot/initrd.cpio",
            "-append", kernel_options(config)]


def mac(node: int) -> str:
    return f"52:54:00:00:00:{node + 1:02x}"


def _cable(end: socket.socket | str) -> str:
    if isinstance(end, str):
        return (f"server=off,addr.type=unix,addr.path=out/{end},"
                "reconnect-ms=100")
    listens = end.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
    return (f"server={'on' if listens else 'off'},addr.type=fd,"
            f"addr.str={end.fileno()}")


def ethernet(node: int, cables: Cables) -> list[str]:
    argv = []
    for name, end in cables.items():
        argv += ["-netdev", f"stream,id={name},{_cable(end)}"]
    # Restored with nothing to announce, it would crash QEMU at its next reset.
    return [*argv, "-device", f"virtio-net-pci,{DIRECT},romfile=,"
            f"guest_announce=off,mac={mac(node)}"
            + ",netdev=side" * bool(cables)]


def host(config: Config, node: int, disk: str, cables: Cables) -> list[str]:
    """All that a saved state has. Devices get their slots in this order."""
    return ["in/qemu/qemu-system-x86_64", "-L", "in/qemu/firmware",
            *board(config),
            "-serial", "chardev:console", "-chardev",
            f"file,id=console,path=out/console{node}.log,append=on",
            *["-device", "intel-iommu,intremap=off"] * config.iommu,
            "-drive", f"if=none,id=disk,{disk}",
            "-device", f"virtio-blk-pci,{DIRECT},drive=disk",
            "-device", f"virtio-serial-pci,{DIRECT},max_ports=2",
            "-device", "virtserialport,chardev=agent", *ethernet(node, cables)]


def additions(config: Config, node: int, cables: Cables) -> list[str]:
    """What a guest that was saved finds when it scans its bus again."""
    return [*card.arguments(config, node, list(cables)[1:]),
            *config.qemu_arguments(),
            *["-device", SHARED_FOLDER] * bool(config.share),
            *["-gdb", f"unix:out/gdb{node},server=on,wait=off"] * config.gdb]
