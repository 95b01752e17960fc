# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guests that cannot run the launcher's agent, and have only a console."""

import os
import re
import select
import subprocess
import time
from dataclasses import replace

from launcher import builds, card, machine, sandbox
from launcher.logs import KERNEL_WARNING, VIOLATION

STATUS = re.compile(r"^status (\d+)\r?\n", re.MULTILINE)

# For each CPU: QEMU's board, and the kernel's name for its console
BOARDS = {
    "ppc64": (["-machine", "pseries,cap-cfpc=broken,cap-sbbc=broken,"
               "cap-ibs=broken,cap-ccf-assist=off", "-cpu", "power9"], "hvc0"),
    "aarch64": (["-machine", "virt,gic-version=3", "-cpu", "cortex-a57"],
                "ttyAMA0")}


class ConsoleGuest:
    """Node 1 of a cluster that was made with `leave_peer`."""

    def __init__(self, nodes, cpu, options, inputs, card_options=()):
        cables = nodes.cables[1]
        config = replace(nodes.config,
                         card_options=("bridge=none", *card_options))
        argv = [f"/in/qemu/qemu-system-{cpu}", "-L", "/in/qemu/firmware",
                *options, "-serial", "stdio",
                *machine.ethernet(1, cables),
                *card.arguments(config, 1, list(cables)[1:])]
        self.log = ""
        self._qemu = subprocess.Popen(
            sandbox.command(argv, read={"/in/qemu": builds.qemu(cpu),
                                        **inputs}),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
            stderr=subprocess.STDOUT,
            pass_fds=[end.fileno() for end in cables.values()])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._qemu.kill()
        self._qemu.wait()

    def run(self, command, timeout=600):
        self._qemu.stdin.write(f"{command}; echo status $?\n".encode())
        return self.wait(timeout)

    def wait(self, timeout=600):
        """What the console shows until the shell reports a status of 0."""
        start, deadline = len(self.log), time.monotonic() + timeout
        console = self._qemu.stdout
        while not (status := STATUS.search(self.log, start)):
            left = max(0, deadline - time.monotonic())
            data = (select.select([console], [], [], left)[0]
                    and os.read(console.fileno(), 65536))
            assert data, f"the guest is dead or silent:\n{self.log[-4000:]}"
            self.log += data.decode(errors="replace").replace("\r", "")
        output = self.log[start:status.start()]
        assert status[1] == "0", output
        assert not KERNEL_WARNING.search(output), output
        assert not VIOLATION.findall(output)
        return output


class CrossGuest(ConsoleGuest):
    """Linux on another CPU, with our driver, provider and suite."""

    def __init__(self, nodes, arch, cpu):
        board, console = BOARDS[cpu]
        super().__init__(
            nodes, cpu,
            ["-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg",
             *board, "-m", "2048", "-kernel", "/in/kernel/vmlinuz",
             "-initrd", "/in/initrd/initrd.cpio", "-append",
             f"console={console} loglevel=5 panic=-1 LD_LIBRARY_PATH=/lib"],
            {"/in/kernel": builds.kernel(arch),
             "/in/initrd": builds.cross_initrd(arch)})
