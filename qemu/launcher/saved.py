# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guests that have booted once, and are then started from their memory.

The memory is a file that every guest maps privately, so they share the pages
that they do not change. No card is in the state, nor our driver or provider.
"""

import re
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from . import (EXPORTED, Failure, builds, cache, disks, image, machine,
               sandbox, scratch, streams)
from .agent import Agent, Kind, Message
from .config import Config
from .emulator import Command, Emulator
from .guest import Guest
from .logs import Logs

# `make check` uses about 8 GiB in turn. With less room, each state would be
# dropped before its next use.
MOST_BYTES = 10 << 30
BOOT_SECONDS = 900
# These are about how the kernel finds devices as it boots.
NEED_THE_CARD = re.compile("pci|iommu|acpi")
DEVICES_ONLY: Command = "migrate-set-capabilities", {"capabilities": [
    {"capability": "x-ignore-shared", "state": True},
    {"capability": "events", "state": True}]}
RESTORE: list[Command] = [
    DEVICES_ONLY,
    # QEMU would send Ethernet frames down the InfiniBand cables too.
    ("migrate-set-parameters", {"announce-rounds": 0}),
    ("migrate-incoming", {"uri": "file:in/saved/devices"})]

# What each guest would otherwise read and link for itself
WARM_UP = """
modprobe -a virtiofs
for program in bash env {programs}; do
    cat $(which $program) $(ldd $(which $program) | grep -o '/[^ ]*')
done >/dev/null
{more}
sync"""
PLAIN = WARM_UP.format(programs="modprobe opensm ibv_devinfo",
                       more="modprobe -a ib_uverbs ib_umad rdma_ucm")
FOR_SYSTEMD = WARM_UP.format(
    programs="modprobe opensm ibv_devinfo udevadm systemctl dbus-daemon "
    "/usr/lib/systemd/systemd", more="""
find /usr/lib/systemd/system* /usr/lib/udev/rules.d -type f -exec cat {} + \\
    >/dev/null
modprobe -qab autofs4 binfmt_misc configfs drm efi_pstore nfnetlink \\
    $(sed '/^#/d' /etc/rdma/modules/{rdma,infiniband,srp_daemon}.conf)
for _ in devices their-children; do
    modprobe -qab $(find /sys/devices -name modalias -exec sort -u {} +)
done
ldconfig -X && /usr/lib/systemd/systemd-update-done""")


def _memory(config: Config, access: str) -> list[str]:
    return ["-object", f"memory-backend-file,id=ram,size={config.memory}M,"
            f"mem-path=in/saved/memory,{access}", "-machine",
            "memory-backend=ram"]


def arguments(config: Config) -> list[str]:
    """In place of a kernel. RESTORE then starts the guest."""
    return [*_memory(config, "readonly=on,rom=off,share=off"),
            # QEMU would add this with a kernel, and the state has it.
            "-option-rom", "linuxboot_dma.bin", "-incoming", "defer"]


def _boot_and_save(config: Config, qemu: Emulator) -> None:
    ended, saved, greeted = (threading.Event() for _ in range(3))

    def listen() -> None:
        for event in qemu.events():
            if event.get("event") == "MIGRATION":
                if event["data"]["status"] == "completed":
                    saved.set()
                    qemu.tell([("quit", {})])
            if "error" in event or event.get("event") == "BLOCK_IO_ERROR" or \
                    event.get("data", {}).get("status") == "failed":
                qemu.kill()
        ended.set()

    def wait(event: threading.Event, otherwise: str) -> None:
        while not event.wait(0.1):
            if ended.is_set() or time.monotonic() > deadline:
                raise Failure(f"the guest {otherwise}")

    threading.Thread(target=listen, daemon=True).start()
    guest = Guest(Agent(qemu.channel, greeted.set), "the guest")
    deadline = time.monotonic() + BOOT_SECONDS
    wait(greeted, "did not boot")
    wait(guest.start(FOR_SYSTEMD if config.systemd else PLAIN).ended,
         "stopped after its boot")
    greeted.clear()
    guest.agent.send(Message(Kind.START_OVER, 0))
    wait(greeted, "stopped after its boot")
    qemu.tell([DEVICES_ONLY, ("migrate", {"uri": "file:in/saved/devices"})])
    if not (ended.wait(BOOT_SECONDS) and saved.is_set()):
        raise Failure("the guest could not be saved")


def _save(config: Config, parts: Mapping[str, Path], folder: Path) -> None:
    streams.say("booting a guest, from which later ones will start")
    with scratch.folder() as work:
        logs = Logs(work, 0)
        disk = disks.Disks(parts, work)
        argv = [*machine.host(config, 0, disk.of(0), {}),
                *machine.kernel(config), *_memory(config, "share=on")]
        with closing(Emulator(
                lambda channels: sandbox.of_guests(
                    argv + channels, work, parts, {"in/saved": folder}),
                [], logs.qemu)) as qemu:
            try:
                _boot_and_save(config, qemu)
            except Failure as failure:
                raise Failure("\n".join([
                    str(failure), *(logs.complaints() or logs.tails())]))
        shutil.copyfile(disk.file(0), folder / "disk.qcow2")
        shutil.copyfile(logs.console, folder / "console.log")


def state(config: Config, parts: Mapping[str, Path]) -> Path | None:
    """None if these guests need a real boot."""
    # Firmware tells the kernel which devices an IOMMU covers. A 32-bit kernel
    # gives a late card a BAR above 4 GiB, whose address its ioremap() cuts.
    if (config.keep or config.iommu or config.accel == "kvm"
            or config.qemu_arguments() or config.kernel.endswith("-i386")
            or NEED_THE_CARD.search(" ".join(config.kernel_options))):
        return None
    key = cache.digest([], [
        str(image.part(builds.qemu_python)), PLAIN, FOR_SYSTEMD,
        *machine.host(replace(config, nodes=1), 0, "", {}),
        *machine.kernel(config),
        *((parts[point] / "id").read_text() for point in
          ("in/boot", "in/disk", "in/layer") if point in parts)])
    name = ("distro" if config.kernel == "distro" else "other") + "-saved"

    def fill(folder: Path, _: int) -> None:
        cache.trim("saved", MOST_BYTES)
        _save(config, parts, folder)

    # An image runs where there is no place for a cache, too.
    with suppress(*[OSError] * EXPORTED):
        return cache.filled(name, key, fill)
    return None
