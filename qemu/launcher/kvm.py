# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Whether KVM runs a guest. Under a hypervisor it may open and do no more."""

import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from . import Failure, builds, image, machine, sandbox
from .config import Config

TRIAL_SECONDS = 5
ADVICE = "leave out --accel kvm"


def check(config: Config, work: Path) -> None:
    """The kernel must get as far as starting its console."""
    try:
        os.close(os.open("/dev/kvm", os.O_RDWR))
    except OSError as error:
        raise Failure(f"cannot open /dev/kvm: {error.strerror}; {ADVICE}")
    argv = ["in/qemu/qemu-system-x86_64", "-L", "in/qemu/firmware",
            *machine.board(replace(config, memory=512)), "-serial", "stdio",
            "-kernel", "in/kernel/vmlinuz", "-append", "console=ttyS0"]
    read = {"in/qemu": image.part(builds.qemu),
            "in/kernel": image.part(builds.kernel, config.kernel)}
    log = work / "kvm.log"
    with open(log, "w") as output, subprocess.Popen(
            sandbox.of_guests(argv, work, read, {}, kvm=True),
            stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            start_new_session=True) as trial:
        deadline = time.monotonic() + TRIAL_SECONDS
        try:
            while b"Linux version" not in (said := log.read_bytes()):
                if trial.poll() is not None or time.monotonic() > deadline:
                    raise Failure("\n".join([
                        f"/dev/kvm opens, but does not run a guest; {ADVICE}",
                        *said.decode(errors="replace").splitlines()[:3]]))
                time.sleep(0.05)
        finally:
            sandbox.kill(trial)
