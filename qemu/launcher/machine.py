# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One node's QEMU command line and initrd."""

import re
from pathlib import Path

from . import Failure, builds, card, sandbox
from .config import Config

CABLES = ("side", "cable1", "cable2")
DISK = "format=raw,if=virtio,cache=unsafe"
KERNEL_OPTIONS = ("console=ttyS0 loglevel=5 panic=-1 mitigations=off nokaslr "
                  "no_timer_check tsc=reliable net.ifnames=0")
# After an oops, or with a task stuck, a command may never end. A panic does.
END_ON_FAULTS = "oops=panic sysctl.kernel.hung_task_panic=1"


def initrd(config: Config) -> bytes:
    if config.boot_from:
        return (config.boot_from / "initrd").read_bytes()
    parts = [builds.boot(config.kernel, config.system),
             builds.programs(config.system)]
    if any(config.card_of(node) != "rxe" for node in range(config.nodes)):
        if config.driver == "ng":
            parts.append(builds.driver(config.kernel, config.driver_edits))
        if config.provider == "ng":
            parts.append(builds.provider(config.system, config.provider_edits))
    return b"".join((part / "initrd.cpio").read_bytes() for part in parts)


def _tsc_khz() -> int:
    """Guests read the host's TSC, and on a busy host they mismeasure it so
    badly that they hang. On x86, BogoMIPS is twice its rate in MHz."""
    bogomips = re.findall(r"bogomips\s*: (.*)",
                          Path("/proc/cpuinfo").read_text())
    if not bogomips:
        raise Failure("guests need an x86-64 host")
    return round(float(bogomips[0]) * 500)


def board(config: Config) -> list[str]:
    return ["-nodefaults", "-display", "none", "-no-reboot",
            "-machine", "q35,sata=off,smbus=off", "-accel", "tcg",
            "-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
            "-cpu", "Westmere", "-smp", str(config.cpus),
            "-m", str(config.memory)]


def kernel_options(config: Config, node: int, tsc_khz: str) -> str:
    peer = (node + 1) % config.nodes
    options = [KERNEL_OPTIONS, f"NODE={node}", f"PEER=192.0.2.{peer + 1}",
               f"CARD={config.card_of(node)}", f"tsc_early_khz={tsc_khz}",
               *config.kernel_options]
    if config.kernel == "debug":
        # Otherwise each load of the driver would run its unit tests.
        options.append("kunit.filter_glob=none")
    if config.iommu:
        options.append("intel_iommu=on iommu.strict=1")
    return " ".join(options)


def devices(config: Config, node: int, cables: list[str]) -> list[str]:
    """The Ethernet card and the HCAs. `cables` is CABLES, or empty."""
    return ["-device", "virtio-net-pci,romfile=,"
            f"mac=52:54:00:00:00:0{node + 1}" + ",netdev=side" * bool(cables),
            *card.arguments(config, node, cables[1:])]


def network(config: Config, node: int, sockets: dict[str, int]) -> list[str]:
    cables = [name for name in CABLES if name in sockets]
    argv = []
    for name in cables:
        argv += ["-netdev", f"stream,id={name},server=off,addr.type=fd,"
                            f"addr.str={sockets[name]}"]
    return argv + devices(config, node, cables)


def command(config: Config, node: int, work: Path,
            sockets: dict[str, int]) -> list[str]:
    """`sockets` are the inherited descriptors: agent, qmp and any cables."""
    options = kernel_options(config, node, str(_tsc_khz()))
    argv = [
        "/in/qemu/qemu-system-x86_64", "-L", "/in/qemu/firmware",
        *board(config),
        "-kernel", "/in/kernel/vmlinuz", "-initrd", "/out/initrd",
        "-append", f"{END_ON_FAULTS} {options}",
        "-serial", f"file:/out/console{node}.log",
        "-chardev", f"socket,id=qmp,fd={sockets['qmp']}",
        "-mon", "qmp,mode=control"]
    if config.iommu:
        argv += ["-device", "intel-iommu,intremap=off"]
    argv += [
        "-drive", f"file=/in/disk/root.ext4,{DISK}"
        + ",snapshot=on" * (not config.boot_from),
        "-chardev", f"socket,id=agent,fd={sockets['agent']}",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", "virtserialport,chardev=agent",
        *network(config, node, sockets), *config.qemu_options]
    read = {"/in/qemu": builds.qemu()}
    write = {"/out": work, "/var/tmp": work}
    if config.boot_from:
        read["/in/kernel"] = write["/in/disk"] = config.boot_from
    else:
        read["/in/kernel"] = builds.kernel(config.kernel)
        read["/in/disk"] = builds.disk(config.system)
    if config.share:
        write["/share"] = config.share
        argv += ["-virtfs", "local,path=/share,mount_tag=share,"
                            "security_model=none,multidevs=remap"]
    return sandbox.command(argv, read=read, write=write)
