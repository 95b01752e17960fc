# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A PC with the stick in it, and a disk of its own."""

import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from launcher import builds, card, control, cpu, machine, sandbox
from launcher.config import Config
from launcher.logs import KERNEL_WARNING, VIOLATION

REPORTS, BOOT = "stick.img@@1M", "stick.img@@33M"
OVMF = "/usr/share/OVMF"
FINISHED = "Finished. You can switch the host off."
PATIENCE_SECONDS = 900
# These cards are as old as x86-64.
OLDEST_CPU = "Opteron_G1"
# Emulation is slow, and a model's link needs no time to train.
BRIEF = (f"CHECK=atomic LINK_SECONDS=1 {cpu.clock_options()} mitigations=off "
         "cryptomgr.notests initcall_blacklist=jent_mod_init")
# The host's disk looks much like the stick, and is marked as needing a check.
MAKE_DISK = r"""
truncate -s 16M disk.img
echo type=0e | sfdisk -q disk.img
mkfs.fat -F 16 -s 1 -n MTHCA --offset 2048 disk.img
printf '\1' | dd of=disk.img bs=1 seek=$((0x100025)) conv=notrunc status=none
cp disk.img disk.before"""


def tools():
    return builds.layer(
        (*builds.LIVE_PACKAGES, "ovmf", "qemu-system-x86")) / "root"


class Host:
    def __init__(self, folder, firmware, options=""):
        self.folder, self.firmware = folder, firmware
        self.monitor = self._qemu = None
        shutil.copyfile(builds.live() / "stick.img", folder / "stick.img")
        keys = ".ms" * (firmware == "secure-boot")
        self.run(f"""{MAKE_DISK}
            cp -L {OVMF}/OVMF_CODE_4M{keys}.fd code.fd
            cp -L {OVMF}/OVMF_VARS_4M{keys}.fd variables.fd
            mtype -i {BOOT} ::grub/grub.cfg |
                sed 's/^set options="/&{BRIEF} {options} /' >grub.cfg
            mcopy -o -i {BOOT} grub.cfg ::grub""")

    def _sandboxed(self, argv):
        return sandbox.command(
            argv, base=tools(), cwd="/out", read={"/in/qemu": builds.qemu()},
            write={"/out": self.folder})

    def run(self, script):
        return subprocess.check_output(
            self._sandboxed(["bash", "-eo", "pipefail", "-c", script]),
            stdin=subprocess.DEVNULL, text=True)

    def _firmware(self):
        if self.firmware == "bios":
            return []
        flash = "if=pflash,format=raw,file="
        secure = ["-machine", "smm=on", "-global",
                  "driver=cfi.pflash01,property=secure,value=on"]
        return [*secure * (self.firmware == "secure-boot"),
                "-drive", f"{flash}code.fd,readonly=on",
                "-drive", f"{flash}variables.fd"]

    def power(self, *card_options, kind="arbel", protected=False):
        """The project's QEMU has no USB, so the stick is on virtio. So is the
        host's disk, which Linux can therefore see."""
        config = Config(card=kind, driver="stock", cpus=1, memory=512,
                        card_options=card_options)
        return self._power([
            "/in/qemu/qemu-system-x86_64", "-L", "/in/qemu/firmware",
            *machine.board(config), *card.arguments(config, 0, []),
            "-device", "virtio-blk-pci,drive=disk",
            "-device", "virtio-blk-pci,drive=stick,bootindex=0"], protected)

    def power_with_usb(self, controller):
        """Debian's QEMU has USB, IDE and a screen, but no card."""
        return self._power([
            "qemu-system-x86_64", "-nodefaults", "-display", "none", "-m",
            "256", "-vga", "std", "-device", "ide-hd,drive=disk",
            "-device", controller,
            "-device", "usb-storage,drive=stick,bootindex=0"], False)

    @contextmanager
    def _power(self, board, protected):
        """Leaving cuts the power."""
        ours, theirs = socket.socketpair()
        (self.folder / "console.log").write_text("")
        argv = [
            *board, "-cpu", OLDEST_CPU, *self._firmware(),
            "-serial", "file:console.log", "-mon", "qmp,mode=control",
            "-chardev", f"socket,id=qmp,fd={theirs.fileno()}",
            "-drive", "if=none,id=disk,format=raw,file=disk.img",
            "-drive", "if=none,id=stick,format=raw,file=stick.img"
            + ",readonly=on" * protected]
        with ours, open(self.folder / "qemu.log", "w") as log:
            with theirs:
                self._qemu = subprocess.Popen(
                    self._sandboxed(argv), stdin=subprocess.DEVNULL,
                    stdout=log, stderr=log, pass_fds=[theirs.fileno()])
            try:
                self.monitor = control.monitor(ours)
                yield
                self.monitor.cmd("stop")
                self.monitor.close()
            finally:
                self._qemu.kill()
                self._qemu.wait()
        assert not VIOLATION.findall((self.folder / "qemu.log").read_text())
        assert not KERNEL_WARNING.search(self.console()), self.console()
        self.run("cmp disk.img disk.before")

    def console(self):
        return (self.folder / "console.log").read_text(errors="replace")

    def wait(self, condition):
        """It gives up once the console has been silent for long."""
        shown = None
        while not condition():
            earlier, shown = shown, self.console()
            if shown != earlier:
                deadline = time.monotonic() + PATIENCE_SECONDS
            assert (self._qemu.poll() is None and time.monotonic() < deadline
                    and FINISHED not in shown
                    or condition()), self.console()[-6000:]
            time.sleep(0.1)

    def expect(self, pattern):
        self.wait(lambda: re.search(pattern, self.console(), re.DOTALL))

    def screen(self):
        """The text that a VGA card shows"""
        self.monitor.cmd("pmemsave", val=0xb8000, size=0x8000,
                         filename="screen")
        return (self.folder / "screen").read_bytes()[::2].decode("cp437")

    def hold(self, command):
        self.monitor.cmd("qom-set", path="card0", property="hold-command",
                         value=command)

    def await_held_command(self):
        self.wait(lambda: self.monitor.cmd("qom-get", path="card0",
                                           property="held-commands"))

    def finish(self, *card_options, **settings):
        """Boots, and returns the verdict."""
        with self.power(*card_options, **settings):
            self.expect(FINISHED)
        return self.console().partition("== Verdict")[2]

    def files(self):
        return self.run(f"mdir -b -i {REPORTS} ::").replace("::/", "").split()

    def modules(self):
        return set(re.findall(r"([\w-]+)\.ko$", self.run(
            f"mtype -i {BOOT} ::initrd | zstd -d | cpio --quiet -t"),
            re.MULTILINE))

    def fetch(self, name="report.txt"):
        self.run(f"mcopy -o -i {REPORTS} ::{name} fetched.txt")
        return self.folder / "fetched.txt"

    def report(self):
        """Its plain text"""
        text = re.sub(r"\n\{[^}]*\}\+", "", self.fetch().read_text())
        return re.sub(r"\n\{[^}]*\} ?", "\n", text)
