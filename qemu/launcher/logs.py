# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a node's console and QEMU's messages complain of."""

import re
from collections import Counter
from pathlib import Path

from .streams import say

REPORT_LINES = 120
VIOLATIONS_OF_A_KIND = 20

# It need not begin a line, as programs write to the console too.
STAMP = r"\[ *\d+\.\d+\] "
# Older kernels number an oops, as in "[#1]", without calling it one.
CRASH_WORDS = (r"BUG: kernel NULL|BUG: unable to handle|kernel BUG|Oops"
               r"|.*: [0-9a-f]{4} \[#\d+\]|INFO: task .* blocked|Kernel panic")
CRASH = re.compile(f"{STAMP}({CRASH_WORDS})", re.MULTILINE)
# DMA debugging objects to a cache line that is mapped twice. Verbs allow that,
# the kernel's own clients do it, and on x86 it does no harm. It would on other
# hosts, so it is still a fault when our driver is the one that maps.
OVERLAP = r"kernel/dma/debug\.c:\d+ (at )?(add_dma_entry|active_cacheline_)"
OUR_OVERLAP = (r"DMA-API: .*overlapping.*\n((?!.*Mapped at).*\n){,200}"
               r".*Mapped at.*\n(.*[ _]dma_.*\n)+.*\[ib_mthca\]")
KERNEL_WARNING = re.compile(
    rf"{STAMP}({CRASH_WORDS}|WARNING:(?!.*{OVERLAP})|BUG:|watchdog: BUG:"
    r"|UBSAN:|INFO: trying to register|rcu: INFO:|DMAR: .*fault"
    rf"|.*DMA-API: .*(driver|pending)|{OUR_OVERLAP}"
    r"|kmemleak: \d+ new suspected)", re.MULTILINE)
PANIC = re.compile(f"{STAMP}Kernel panic", re.MULTILINE)
ON_PURPOSE = re.compile(
    f"{STAMP}(reboot: (Restarting|Power down|machine)|sysrq: Resetting)",
    re.MULTILINE)
# See qemu-reset-request.patch.
RESET_REQUEST = "the guest has asked for a reset"
VIOLATION = re.compile(r"^.*infinihost: violation: .*$", re.MULTILINE)


class Follower:
    """Reads each whole line of a growing file once."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path = path
        self._offset = 0

    def read(self) -> str:
        if self._path.stat().st_size <= self._offset + 1:
            return ""
        with open(self._path, "rb") as log:
            log.seek(self._offset)
            data = log.read().rpartition(b"\n")[0]
        self._offset += len(data)
        return data.decode(errors="replace")


def violations(messages: str) -> list[str]:
    """The first few of each kind, so that a flood of one hides no other."""
    counts: Counter[str] = Counter()
    found = []
    for line in VIOLATION.findall(messages):
        kind = line.partition("violation: ")[2].partition(":")[0]
        counts[kind] += 1
        if counts[kind] <= VIOLATIONS_OF_A_KIND:
            found.append(line)
    return found


def kernel_reports(console: str) -> list[str]:
    """The first warning, and the crash if one follows it."""
    crash = CRASH.search(console)
    split = crash.start() if crash else len(console)
    return ["\n".join(["the kernel warned:",
                       *part[warning.start():].splitlines()[:REPORT_LINES]])
            for part in (console[:split], console[split:])
            if (warning := KERNEL_WARNING.search(part))]


class Logs:
    def __init__(self, work: Path, node: int) -> None:
        self.console = work / f"console{node}.log"
        self.qemu = work / f"qemu{node}.log"
        self.panicked = False
        self._node = node
        self._unreported = Follower(self.console), Follower(self.qemu)
        self._unwatched = Follower(self.console), Follower(self.qemu)
        self._last_boot = Follower(self.console), Follower(self.qemu)
        self.first_complaint = ""

    def complaints(self) -> list[str]:
        """Those since the last call, in full."""
        console, messages = (log.read() for log in self._unreported)
        return violations(messages) + kernel_reports(console)

    def watch(self) -> None:
        """Announce the first complaint now, as the command may never end."""
        console, messages = (log.read() for log in self._unwatched)
        self.panicked |= bool(PANIC.search(console))
        if self.first_complaint:
            return
        if warning := KERNEL_WARNING.search(console):
            line = console[warning.start():].splitlines()[0]
        elif violation := VIOLATION.search(messages):
            line = violation[0]
        else:
            return
        self.first_complaint = line
        say(f"node {self._node}: {line}")

    def end_on_purpose(self, reason: str, was_up: bool) -> bool:
        """Whether the last boot did, given QMP's reason. A crash resets too.

        A reboot stops the other CPUs. If one of them is printing, the console
        never gets the kernel's last lines.
        """
        console, messages = (log.read() for log in self._last_boot)
        if not reason.startswith("guest-") or PANIC.search(console):
            return False
        asked = reason == "guest-shutdown" or RESET_REQUEST in messages
        return bool(ON_PURPOSE.search(console)) or (
            asked and was_up and not CRASH.search(console))

    def tails(self) -> list[str]:
        return [line for log in (self.console, self.qemu) for line in
                log.read_text(errors="replace").splitlines()[-20:]]
