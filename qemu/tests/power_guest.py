# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The big-endian guest. It has no Python for the agent, only a console."""

import os
import re
import select
import subprocess
import time
from dataclasses import replace

from launcher import builds, machine, sandbox
from launcher.logs import KERNEL_WARNING, VIOLATION

STATUS = re.compile(r"^status (\d+)\r?\n", re.MULTILINE)


class PowerGuest:
    """Node 1 of a cluster that was made with `leave_peer`."""

    def __init__(self, nodes):
        sockets = {name: end.fileno() for name, end in nodes.cables[1].items()}
        config = replace(nodes.config, card_options=("bridge=none",))
        argv = [
            "/in/qemu/qemu-system-ppc64", "-L", "/in/qemu/firmware",
            "-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg",
            "-machine", "pseries,cap-cfpc=broken,cap-sbbc=broken,"
            "cap-ibs=broken,cap-ccf-assist=off", "-cpu", "power9",
            "-m", "2048", "-serial", "stdio", "-kernel", "/in/kernel/vmlinuz",
            "-initrd", "/in/initrd/initrd.cpio",
            "-append", "loglevel=5 panic=-1 LD_LIBRARY_PATH=/lib64",
            *machine.network(config, 1, sockets)]
        self.log = ""
        self._qemu = subprocess.Popen(
            sandbox.command(argv, read={"/in/qemu": builds.qemu("ppc64"),
                                        "/in/kernel": builds.kernel("ppc64"),
                                        "/in/initrd": builds.ppc64_initrd()}),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
            stderr=subprocess.STDOUT, pass_fds=sockets.values())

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
