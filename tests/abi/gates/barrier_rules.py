# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where each half needs barriers: wqe.md section 10, eq.md and commands.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Rule:
    name: str
    access: str  # "load", "store" or "store or call"
    origin: str
    barrier: str
    forward: bool
    routines: str  # each function so named must make the access


class Ordering(NamedTuple):
    """One that arm64's code cannot show, mostly because it is between CPUs."""

    name: str
    statement: str  # as barrier_census.py gives it
    places: int


@dataclass(frozen=True)
class Half:
    sources: Path
    rules: list[Rule]
    orderings: list[Ordering]
    owner_load: str
    # By architecture and kind: the instruction, perhaps with its origin.
    barriers: dict[str, dict[str, str]]


SEND = r"mthca_post_send_{0}(_list)?|wr_complete_{0}|mthca_mw_bind"
RECV = r"mthca_post_(srq_)?recv_{0}(_list)?"
BOTH = "(tavor|memfree)"
POLL = rf"mthca_poll_cq_{BOTH}_(single|many)"
HAND_BACK = (r"(mthca_publish|mmio_write64_be).*"
             r"(mthca_cq_hand_back|ring_consumed)")
HANDERS = (r"mthca_poll_cq_memfree_(single|many)|end_poll|mthca_cq_sweep|"
           r"mthca_backlog_add_or_tell|tell_locked.*")
PROVIDER_RULES = [
    Rule("WQE before link", "store", r"prev->link_size, size", "write",
         False, SEND.format(BOTH)),
    Rule("WQEs or record before send doorbell", "store",
         r"mmio_write64_be.*mthca_sq_ring", "write", False,
         SEND.format(BOTH)),
    Rule("WQEs before receive doorbell", "store",
         r"mmio_write64_be.*\| ring_recv", "write", False,
         RECV.format("tavor")),
    Rule("WQEs before record", "store",
         r"mthca_publish.*mthca_wq_update_record", "write", False,
         SEND.format("memfree") + "|" + RECV.format("memfree")),
    Rule("arm record before doorbell", "store",
         r"mmio_write64_be.*mthca_cq_arm_memfree", "write", False,
         "mthca_cq_arm_memfree"),
    Rule("doorbell before the next CPU's", "store", r"mmio_write64_be",
         "mmio", True, SEND.format(BOTH) + "|" + RECV.format("tavor")),
    Rule("owner before the rest of the CQE", "load",
         r"cqe->\w+.*\| take .*take_cqe\(", "read",
         False, POLL + "|mthca_cq_step"),
    Rule("owner before moving the CQE", "load",
         r"count_pending (while|mthca_cqe_is_ready)", "read", True,
         r"count_pending.*"),
    Rule("a stopped card's flag before its last CQEs", "load",
         r"has_ended return !mthca_cqe_is_ready", "read", False, ""),
    Rule("CQE stores before consumer update", "store", HAND_BACK, "write",
         False, HANDERS),
    Rule("CQE loads before consumer update", "store", HAND_BACK, "read", False,
         HANDERS),
]
PROVIDER_ORDERINGS = [
    Ordering("x86's read barrier", r"read_barrier: .*signal_fence", 1),
    Ordering("a 32-bit host's arm record", r"write_arm_record: udma_to", 1),
    Ordering("a word that another thread publishes", r"peek: .*_acquire", 1),
    Ordering("taking a lock", r"fetch_or.*_acquire", 1),
    Ordering("leaving a lock", r"store.*->sequence.*_release", 1),
    Ordering("a lock before what it changes", r"thread_fence.*_release", 1),
    Ordering("a lock-free read's start", r"load.*->sequence.*_acquire", 1),
    Ordering("a lock-free read's end", r"thread_fence.*_acquire", 1),
    Ordering("a slot's last use: release", r"->retired.*_release", 2),
    Ordering("a slot's last use: acquire", r"->retired.*_acquire", 1),
]

POST = r"mthca_{0}_post_({1})"
KERNEL_POLL = rf"mthca_{BOTH}_(poll|publish)_cq"
# The store itself, not the flag that ppc64 sets for the unlock.
DOORBELL = r"^(?!.*mmiowb).*writeq\(swab64"
CONSUMER = rf"{DOORBELL}.*\| mthca_cq_publish |\| mthca_cq_publish WRITE_ONCE"
# These two are called with the lock held, as the lock gate checks.
RING = (r"(?!.*mthca_(gate_pass|hold_send))"
        rf"{DOORBELL}.*\| mthca_ring_(send|recv) ")
RINGERS = POST.format(BOTH, "send") + "|" + POST.format("tavor", ".*recv")
DRIVER_RULES = [
    Rule("WQE before link", "store", r"link_wqe WRITE_ONCE", "write", False,
         POST.format(BOTH, "send")),
    Rule("WQEs or record before doorbell", "store", DOORBELL, "doorbell",
         False, RINGERS + "|mthca_cq_arm"),
    Rule("WQEs before record", "store", r"mthca_publish_wqes WRITE_ONCE",
         "write", False, POST.format("memfree", "send|.*recv")),
    Rule("doorbell inside the lock", "store", RING,
         "unlock", True, RINGERS),
    Rule("doorbell before the next CPU's", "store", RING,
         "mmio", True, RINGERS),
    Rule("owner before the rest of the CQE", "load",
         r"cqe->\w+.*\| mthca_poll_\w+ [^|]*complete_(wqe|any)", "read",
         False, rf"mthca_{BOTH}_poll_cq"),
    Rule("owner before moving the CQE", "load",
         r"mthca_cqe_ready.*\| mthca_cq_count_pending ", "read", True, ""),
    Rule("CQE stores before consumer update", "store", CONSUMER, "write",
         False, KERNEL_POLL),
    Rule("CQE loads before consumer update", "store", CONSUMER, "read", False,
         KERNEL_POLL),
    Rule("arm record's count before its command", "store",
         r"arm_cq WRITE_ONCE\(record->tag", "write", False, ""),
    Rule("owner before the rest of the EQE", "load",
         r"eqe->(?!owner).*\| mthca_eq_consume ", "read", False, ""),
    Rule("EQE stores before consumer update", "store or call",
         r"\| mthca_eq_publish ", "write", False, ""),
    Rule("mailbox and parameters before the go bit", "store or call",
         r"iowrite32be\(words\[MTHCA_HCR_CONTROL\]", "all stores", False, ""),
    Rule("each word of a command doorbell before the next", "store or call",
         r"doorbell_post iowrite32be", "all stores", True, ""),
]


def handed_over(name: str, field: str, stores: int,
                loads: int) -> list[Ordering]:
    variable = rf"\(&\S*\b{field}\b"
    return [Ordering(f"{name}: release", "store_release" + variable, stores),
            Ordering(f"{name}: acquire", "load_acquire" + variable, loads)]


DRIVER_ORDERINGS = [
    *handed_over("DMA has stopped before memory is freed", "halted", 1, 1),
    *handed_over("the cause before the card's death", "dead", 1, 1),
    *handed_over("the card's last CQEs before a flush", "flushing", 1, 1),
    *handed_over("a request's ID before its completion", "posted", 1, 1),
    *handed_over("a slot's last use before its next", "retired", 1, 1),
    *handed_over("a gate's fields before its address", "gate", 1, 0),
    *handed_over("the card's last CQEs before a process is told", "stopped",
                 1, 0),
    *handed_over("a record page's fields before its address", "pages", 1, 1),
    Ordering("taking a doorbell record", r"test_and_set_bit_lock", 2),
    Ordering("giving it back", r"clear_bit_unlock", 1),
]

UNLOCK = r".*spin_unlock_irqrestore.*"
HALVES = {
    "provider": Half(
        TOP / "userspace/provider", PROVIDER_RULES, PROVIDER_ORDERINGS,
        "mthca_cqe_is_ready", {
            "arm64": {"write": "dmb oshst", "read": "dmb oshld",
                      "mmio": "dsb st"},
            "ppc64": {"write": "hwsync", "read": "(hw|lw)sync",
                      "mmio": "hwsync"}}),
    # The kernel's unlock orders MMIO: on ppc64, once writeq() has told it to.
    "driver": Half(
        TOP / "drivers/infiniband/hw/mthca", DRIVER_RULES, DRIVER_ORDERINGS,
        "mthca_cqe_ready|eqe->owner", {
            "arm64": {"write": "dmb oshst", "read": "dmb oshld",
                      "doorbell": "dmb oshst", "unlock": UNLOCK,
                      "mmio": UNLOCK, "all stores": "dsb st"},
            "ppc64": {"write": "(hw|lw)sync", "read": "(hw|lw)sync",
                      "doorbell": "hwsync", "unlock": UNLOCK,
                      "mmio": r".*mmiowb_set_pending.*",
                      "all stores": "hwsync"}}),
}
