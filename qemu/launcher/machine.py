# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One node's QEMU command line and initrd."""

import re
from pathlib import Path

from . import Failure, builds, card, image, sandbox, share
from .config import Config

CABLES = ("side", "cable1", "cable2")
DISK = "format=raw,if=virtio,cache=unsafe"
KERNEL_OPTIONS = ("console=ttyS0 loglevel=5 panic=-1 mitigations=off nokaslr "
                  "no_timer_check tsc=reliable net.ifnames=0 printk.time=1 "
                  # Testing ciphers and sampling jitter are slow to emulate.
                  "cryptomgr.notests initcall_blacklist=jent_mod_init")
# After an oops, or with a task stuck, a command may never end. A panic does.
END_ON_FAULTS = "oops=panic sysctl.kernel.hung_task_panic=1"
# Warnings are looked for on the console, so they must reach it.
HIDES_WARNINGS = re.compile(r"(?<!\S)(quiet|loglevel=[0-4])(?!\S)")
# Translated code, most of which runs once, would otherwise fill up to 1 GiB.
CODE_MIB, DEBUG_CODE_MIB = 48, 512


def initrd(config: Config) -> bytes:
    if config.boot_loader:
        return b""
    if config.boot_from:
        return (config.boot_from / "initrd").read_bytes()
    found = [image.part(builds.boot, config.kernel, config.system),
             image.part(builds.programs, config.system)]
    if any(config.card_of(node) != "rxe" for node in range(config.nodes)):
        if config.driver == "ng":
            found.append(image.part(builds.driver, config.kernel,
                                    config.driver_edits))
        if config.provider == "ng":
            found.append(image.part(builds.provider, config.system,
                                    config.provider_edits))
    return b"".join((part / "initrd.cpio").read_bytes() for part in found)


def parts(config: Config) -> dict[str, Path]:
    """What QEMU reads, by mount point."""
    found = {"in/qemu": image.part(builds.qemu)}
    if config.boot_from:
        return found | {"in/kernel": config.boot_from}
    found["in/kernel"] = image.part(builds.kernel, config.kernel)
    found["in/disk"] = image.part(builds.disk, config.system)
    if config.packages:
        found["in/layer"] = image.part(builds.layer, config.packages,
                                       config.system)
    return found


def _tsc_khz() -> int:
    """Guests read the host's TSC, and on a busy host they mismeasure it so
    badly that they hang. On x86, BogoMIPS is twice its rate in MHz."""
    bogomips = re.findall(r"bogomips\s*: (.*)",
                          Path("/proc/cpuinfo").read_text())
    if not bogomips:
        raise Failure("guests need an x86-64 host")
    return round(float(bogomips[0]) * 500)


def board(config: Config) -> list[str]:
    code = CODE_MIB if config.kernel == "distro" else DEBUG_CODE_MIB
    cpu = (["-accel", "kvm", "-cpu", "host"] if config.accel == "kvm" else
           ["-accel", f"tcg,tb-size={code}", "-cpu", "Westmere"])
    return ["-nodefaults", "-display", "none", "-no-reboot",
            "-machine", "q35,sata=off,smbus=off", *cpu,
            "-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
            "-smp", str(config.cpus), "-m", str(config.memory)]


def kernel_options(config: Config, node: int, port: int) -> str:
    peer = (node + 1) % config.nodes
    options = [END_ON_FAULTS, KERNEL_OPTIONS, f"tsc_early_khz={_tsc_khz()}",
               f"NODE={node}", f"NODES={config.nodes}",
               f"PEER=192.0.2.{peer + 1}", f"CARD={config.card_of(node)}",
               f"IB_PORT={port}", *["LAYER=1"] * bool(config.packages)]
    if config.kernel == "debug":
        # Otherwise each load of the driver would run its unit tests.
        options.append("kunit.filter_glob=none")
    if config.iommu:
        options.append("intel_iommu=on iommu.strict=1")
    options += config.kernel_options
    if HIDES_WARNINGS.search(" ".join(config.kernel_options)):
        options.append("loglevel=5")
    return " ".join(options)


def network(config: Config, node: int, sockets: dict[str, int]) -> list[str]:
    """The Ethernet card, the HCAs, and their cables."""
    ends = {name: f"server=off,addr.type=fd,addr.str={sockets[name]}"
            for name in CABLES if name in sockets}
    if config.only_node is not None:
        # The two launchers may start in either order.
        role = "server=off,reconnect-ms=500" if node else "server=on"
        ends = {name: f"{role},addr.type=unix,addr.path=image/{name}.socket"
                for name in CABLES}
    argv = []
    for name, end in ends.items():
        argv += ["-netdev", f"stream,id={name},{end}"]
    return [*argv, "-device", "virtio-net-pci,romfile=,"
            f"mac=52:54:00:00:00:{node + 1:02x}" + ",netdev=side" * bool(ends),
            *card.arguments(config, node, list(ends)[1:])]


def command(config: Config, node: int, work: Path,
            sockets: dict[str, int]) -> list[str]:
    """`sockets` are inherited: agent, qmp, events and any cables."""
    port = 2 if "cable2" in sockets and "cable1" not in sockets else 1
    kernel = ["-kernel", "in/kernel/vmlinuz", "-initrd", "out/initrd",
              "-append", kernel_options(config, node, port)]
    argv = [
        "in/qemu/qemu-system-x86_64", "-L", "in/qemu/firmware", *board(config),
        *kernel * (not config.boot_loader),
        "-serial", f"file:out/console{node}.log",
        "-chardev", f"socket,id=qmp,fd={sockets['qmp']}",
        "-mon", "qmp,mode=control",
        "-chardev", f"socket,id=events,fd={sockets['events']}",
        "-mon", "events,mode=control"]
    write = {}
    if config.boot_from:
        write["in/disk"] = config.boot_from
    if config.iommu:
        argv += ["-device", "intel-iommu,intremap=off"]
    argv += ["-drive", f"file=in/disk/root.ext4,{DISK}"
             + ",snapshot=on" * (not config.boot_from)]
    if config.packages:
        argv += ["-drive", f"file=in/layer/layer.ext4,{DISK},snapshot=on"]
    argv += [
        "-chardev", f"socket,id=agent,fd={sockets['agent']}",
        "-device", "virtio-serial-pci,max_ports=2",
        "-device", "virtserialport,chardev=agent",
        *network(config, node, sockets), *config.qemu_options]
    if config.gdb:
        argv += ["-gdb", f"unix:out/gdb{node},server=on,wait=off"]
    if config.share:
        write["share"] = config.share
        argv += share.QEMU_OPTIONS
    return sandbox.of_guests(argv, work, parts(config), write,
                             kvm=config.accel == "kvm")
