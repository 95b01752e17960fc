# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Things that happen to a card. Each returns when the card is fit again.

These are the faults of Documentation/faults.md, but for EEH and hibernation.
"""

import json
import re
import signal
import time
from contextlib import contextmanager, suppress

from fabric import eventually

DRIVER = "/sys/bus/pci/drivers/ib_mthca"
RESET_DISABLE = "/sys/module/ib_mthca/parameters/catas_reset_disable"
CATASTROPHE, CQ_FAULT, ECC, INVALID_REQUEST = 0x08, 0x04, 0x0e, 0x10
ASYNC_EQ, PARITY = 2, 5
COMMAND_TIMEOUT = 60
PROMPTLY = COMMAND_TIMEOUT - 5
PATIENCE = 400
# The debug kernel prints an errno as a number.
GONE = "it has left the bus|no answer.*(ENODEV|-19)"

# Linux may freeze ext4's journal while an NFS server waits for it. It then
# gives up the sleep, before it has told any driver.
FROZEN_JOURNAL = r"\(1 tasks refusing to freeze.*task:nfsd .*jbd2_log_wait"
SLEEP_TRIES = 5

# After a sleep, QEMU's firmware leaves extended configuration space and ACPI's
# registers switched off: the root ports would report no error, and the next
# sleep would end at once.
RESTORE_CHIPSET = """setpci -s 00:00.0 60.l=1:1 &&
setpci -s 00:1f.0 40.l=601 44.b=80 && setpci -d 1b36:000c ECAP_AER+2c.l=7"""


class Log:
    """What the kernel says from now on. Reading it costs the guest nothing."""

    def __init__(self, node):
        self._path = node.work / f"console{node.number}.log"
        self._start = self._path.stat().st_size

    def __str__(self):
        return self._path.read_bytes()[self._start:].decode(errors="replace")

    def wait(self, pattern, timeout=PATIENCE):
        with suppress(AssertionError):
            eventually(lambda: re.search(pattern, str(self)), timeout)
        assert re.search(pattern, str(self)), f"no {pattern!r} in:\n{self}"


class Card:
    def __init__(self, node, index=0):
        self.node, self.index = node, index
        self.name = f"mthca{index}"
        self.address = f"0000:{index + 1:02x}:00.0"
        self.reporter = f"pci/{self.address} reporter fw_fatal"
        self.run = node.run
        self.run("dmesg --console-level info")

    def get(self, name):
        return self.node.get(name, self.index)

    def set(self, name, value):
        self.node.set(name, value, self.index)

    def hold(self, name):
        """Commands of this name neither act nor complete until release()."""
        self.set("hold-command", name)

    def release(self):
        self.set("hold-command", "")

    def held(self):
        return self.get("held-commands")

    def bind(self, check=True):
        return self.run(f"echo {self.address} >{DRIVER}/bind", check=check)

    def unbind(self):
        self.run(f"echo {self.address} >{DRIVER}/unbind", PROMPTLY)

    def query(self):
        """Starts a process that needs an answer from firmware."""
        return self.node.start(
            ["cat", f"/sys/class/infiniband/{self.name}/ports/1/state"])

    def devlink(self, verb):
        return self.run(f"devlink -j health {verb} {self.reporter}").stdout

    def health(self):
        [[reporter]] = json.loads(self.devlink("show"))["health"].values()
        return reporter["state"]

    def masters_the_bus(self):
        command = self.run(["setpci", "-s", self.address, "COMMAND"]).stdout
        return bool(int(command, 16) & 4)

    def cqs_of(self, owner):
        shown = self.run(f"rdma -j -dd resource show cq dev {self.name}")
        return [cq["drv_hw_cqn"] for cq in json.loads(shown.stdout)
                if cq.get("comm") == owner]

    @contextmanager
    def restarting(self, cause=None, resets=1):
        """The card must stop for this cause, and be let go of in less than
        a command's timeout. One during the start would be a second cause."""
        log, before = Log(self.node), self.get("resets")
        yield log
        eventually(lambda: self.get("resets") > before, PROMPTLY)
        log.wait(f"{self.name}: MT2")
        causes = re.findall(f"{self.address}: card stopped: (.*)", str(log))
        assert len(causes) == bool(cause), log
        assert not cause or re.search(cause, causes[0]), log
        assert self.get("resets") == before + resets

    @contextmanager
    def kept_dead(self):
        self.run(f"echo 1 >{RESET_DISABLE}")
        yield
        self.run(f"echo 0 >{RESET_DISABLE}")

    def die(self):
        """At once: without its event, the error can go unseen for 5 s."""
        self.set("catastrophic-error", PARITY)
        self.set("inject-event", f"{ASYNC_EQ}:{CATASTROPHE}:0")

    def report_pci_error(self, error):
        """The root port does, since an MT23108 has no AER."""
        self.node.qmp("human-monitor-command", **{
            "command-line": f"pcie_aer_inject_error slot{self.index} {error}"})

    def reseat(self):
        def accepted():
            with suppress(Exception):
                self.set("seated", True)
            return self.get("seated")
        eventually(accepted, PROMPTLY)


def unbind(card):
    with card.restarting():
        card.unbind()
        card.bind()


def surprise_removal(card):
    with card.restarting(GONE):
        card.set("seated", False)
        card.reseat()


def lost_pci_link(card):
    with card.restarting(GONE) as log:
        card.set("pci-link-up", False)
        log.wait("giving up after 3")
        card.set("pci-link-up", True)
        card.devlink("recover")


def catastrophic_error(card):
    with card.restarting("catastrophic error: parity"):
        card.set("catastrophic-error", PARITY)


def silent_firmware(card):
    with card.restarting("no answer to command") as log:
        card.set("firmware-silent", 1)
        query = card.query()
        log.wait("card stopped")
    assert card.node.wait(query, check=False).status


def late_firmware(card):
    """The answer comes when its mailbox and its EQ have been released."""
    delay = COMMAND_TIMEOUT + 15
    # Firmware's memory is freed only after a reset, so the unbind needs one.
    resets = 1 + bool(card.get("icm-pages"))
    with card.kept_dead(), \
            card.restarting("no answer to command", resets) as log:
        card.set("firmware-delay-ms", delay * 1000)
        card.query()
        log.wait("card stopped")
        answered = time.monotonic() + delay - COMMAND_TIMEOUT
        card.unbind()
        time.sleep(max(0, answered - time.monotonic()))
        card.bind()


def pci_error(card):
    with card.restarting("PCI error"):
        card.report_pci_error("DLP")
    assert "PCI error" in card.devlink("diagnose")


def function_reset(card):
    with card.restarting():
        card.run(f"echo 1 >/sys/bus/pci/devices/{card.address}/reset")


def kernel_cq_access_error(card):
    """The card runs on, and a reset by hand must not wait for the CQ."""
    with card.restarting("a CQ of the kernel has failed") as log:
        card.set("fail-cq", card.cqs_of("ib_ipoib")[0])
        log.wait("its ring is not writable")
        card.node.wait(card.query())
        assert "card stopped" not in str(log)
        card.run(f"echo 1 >/sys/bus/pci/devices/{card.address}/reset")


def status(node):
    return node.qmp("query-status")["status"]


def fall_asleep(node):
    """Returns the job that ends when the guest has woken."""
    def asleep():
        return status(node) == "suspended"

    for _ in range(SLEEP_TRIES):
        log = Log(node)
        job = node.start("echo deep >/sys/power/mem_sleep && "
                         "echo mem >/sys/power/state")
        with suppress(AssertionError):
            eventually(lambda: asleep() or job.ended.is_set(), PROMPTLY)
        if not re.search(FROZEN_JOURNAL, str(log), re.DOTALL):
            break
    assert asleep(), f"{job.stderr}{log}"
    return job


def suspend(card, meanwhile=lambda: None):
    """To RAM, in which the card loses its state."""
    node = card.node
    with card.restarting():
        job = fall_asleep(node)
        meanwhile()
        node.qmp("system_wakeup")
        node.wait(job)
    node.run(RESTORE_CHIPSET)


# After these the RDMA device is a new one.
RESTARTS = [
    unbind, surprise_removal, lost_pci_link, catastrophic_error,
    silent_firmware, late_firmware, pci_error, function_reset,
    kernel_cq_access_error, suspend]


def refused_release(card):
    """For a card that is destroying objects or changing keys all the time"""
    with card.restarting("would not (release|change)") as log:
        card.hold("HW2SW_MPT")
        eventually(card.held)
        # Held commands run before any other can.
        card.set("fail-command", 1)
        card.release()
        log.wait("card stopped")


def memory_error(card):
    """The card has lost count of its errors."""
    with card.restarting("uncorrected error in its memory"):
        card.set("inject-event", f"{ASYNC_EQ}:{ECC}:0/0:0/0x14:{1 << 31}")


def reboot(node):
    """The guest is of no use afterwards."""
    log = Log(node)
    node.qmp("set-action", shutdown="pause")
    node.start("busybox reboot -f -n")
    # Not by the kernel's last line, which a busy console can lose.
    with suppress(AssertionError):
        eventually(lambda: status(node) == "shutdown", PROMPTLY)
    assert status(node) == "shutdown", log
    assert node.logs.end_on_purpose("guest-reset", was_up=True), log


def slow_firmware(card):
    card.set("firmware-delay-ms", 3000)
    card.node.wait(card.query())
    card.set("firmware-delay-ms", 0)


def nonfatal_pci_error(card):
    log = Log(card.node)
    card.report_pci_error("COMP_TIME")
    log.wait("device recovery successful")


def link_flap(card):
    card.set("link1-up", False)
    assert "DOWN" in card.node.wait(card.query()).stdout
    card.set("link1-up", True)


def cq_overrun(card):
    log = Log(card.node)
    job = card.node.start(["busy-user", "--device", card.name, "--overrun"])
    eventually(lambda: "CQ error" in job.stdout or job.ended.is_set())
    log.wait("CQ .* failed: overrun")
    card.node.agent.signal(job, signal.SIGTERM)
    card.node.wait(job)
