# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""From the model's lines to messages, whose fields have names and are masked.

A message is one thing that the card is told, such as a command with its
mailbox. Most come in an order that the workload alone decides. The others are
pooled by step.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from launcher import Failure

from . import layouts as L
from .layouts import Layout, layout

MEMFREE = ("arbel", "sinai")

# These steps wait for processes and the kernel's timers and work queues.
UNORDERED_STEPS = ("manage", "ipoib", "dismiss", "unplug")
# The pool for what can happen during any step: interrupt handling, MADs and
# the work of the kernel's own queues.
ANYTIME = "anytime"

TRANSPORTS = {0: "RC", 1: "UC", 3: "UD", 7: "MLX"}
OPCODES = {0x00: "nop", 0x08: "write", 0x09: "write_imm", 0x0a: "send",
           0x0b: "send_imm", 0x10: "read", 0x11: "compare_swap",
           0x12: "fetch_add", 0x18: "bind"}
REGISTERS = {0x6174c: "eq_arm", 0x8070c: "ecr_clear", 0xf0010: "reset",
             0xf00d8: "clr_int_high", 0xf00dc: "clr_int_low"}
EQ_SET_CI = range(0x72000, 0x72200, 8)
TRANSITION = re.compile(r"(RST|INIT|RTR|RTS|SQD|SQERR|)2(INIT|RT.|SQD|ERR)")
NAMES_OBJECT = re.compile(r".*_(MPT|CQ|SRQ|MGM)|QUERY_QP|2RST")
TERMINATOR_KEY = (0x100).to_bytes(4, "big")

_layout = cache(layout)


@dataclass
class Message:
    name: str
    ordered: bool
    step: str = ""
    fields: dict[str, str] = field(default_factory=dict)    # but those at 0
    # With no mask: each field, and those of each entry in a page list
    values: dict[str, int] = field(default_factory=dict, compare=False)
    entries: list[dict[str, int]] = field(default_factory=list, compare=False)

    def read(self, data: bytes, fields: Layout, prefix: str = "") -> None:
        """Take these fields, and by their words any bits outside them."""
        size, rest = 8 * len(data), int.from_bytes(data, "big")
        for name, start, width, mark in fields:
            if (shift := size - start - width) < 0:
                continue
            value = rest >> shift & (1 << width) - 1
            rest ^= value << shift
            self.values[prefix + name] = value
            if not value or mark == "!" or (mark == "~" and not self.ordered):
                continue
            masked = mark == "#" or (mark == "?" and not self.ordered)
            self.fields[prefix + name] = "set" if masked else hex(value)
        for offset in range(0, len(data) if rest else 0, 4):
            if word := rest >> size - 8 * offset - 32 & 0xffffffff:
                self.fields[f"{prefix}unnamed_{offset:#x}"] = hex(word)

    def read_list(self, data: bytes, size: int, fields: Layout,
                  prefix: str) -> None:
        """For a page list: the values that its entries take."""
        entries = []
        for at in range(0, len(data), size):
            entries.append(Message("", self.ordered))
            entries[-1].read(data[at:at + size], fields, prefix)
        self.entries = [entry.values for entry in entries]
        for name in {name for entry in entries for name in entry.fields}:
            self.fields[name] = "+".join(sorted(
                {entry.fields.get(name, "0") for entry in entries}))


@dataclass
class Trace:
    """One card's messages."""

    messages: list[Message] = field(default_factory=list)
    # By step and stream. WQEs are streams apart, as the card picks the moment.
    sequences: dict[tuple[str, str], list[Message]] = field(
        default_factory=lambda: defaultdict(list))
    pools: dict[str, list[Message]] = field(
        default_factory=lambda: defaultdict(list))


class Decoder:
    """Has a method `on_WORD` for each word that can begin a line."""

    def __init__(self, card: str) -> None:
        self.trace = Trace()
        self.step = ""
        self.memfree = card in MEMFREE
        self.interrupts = False
        self.kernel_uar = -1
        self.last = Message("", False)

    def begin(self, name: str, anytime: bool = False,
              stream: str = "control") -> Message:
        ordered = not anytime and self.step not in UNORDERED_STEPS
        self.last = Message(name, ordered, self.step)
        self.trace.messages.append(self.last)
        if ordered:
            self.trace.sequences[self.step, stream].append(self.last)
        else:
            self.trace.pools[ANYTIME if anytime else self.step].append(
                self.last)
        return self.last

    def on_config(self, data: bytes, offset: int, owner: str = "") -> None:
        self.begin(f"{owner}config_{offset:#04x}").fields.update(
            size=str(len(data)), value="0x" + data.hex())

    def on_bridge_config(self, data: bytes, offset: int) -> None:
        self.on_config(data, offset, "bridge_")

    def on_register(self, data: bytes, offset: int) -> None:
        if offset in EQ_SET_CI:
            name, mark = f"eq_set_ci_{EQ_SET_CI.index(offset)}", "~"
        else:
            name = REGISTERS.get(offset, f"register_{offset:#x}")
            if name == "reset" and self.step == "recovery":
                self.step, self.interrupts = "restart", False
            mark = "?" * (name == "ecr_clear")
        self.begin(name, self.interrupts).read(
            data, _layout(f"0/31:0=value{mark}"))

    def on_command(self, data: bytes, name: str, by_doorbell: int) -> None:
        by_event = bool(data[0x19] & 0x40)
        self.interrupts |= by_event
        if name == "MAD_IFC":
            name += ":relayed" if data[0x1a] & 0x40 else ":own"
            modifier = L.MAD_MODIFIER
        elif NAMES_OBJECT.fullmatch(name) or TRANSITION.fullmatch(name):
            modifier = L.OBJECT
        else:
            modifier = L.MTT_COUNT if name == "WRITE_MTT" else L.MODIFIER
        immediate = name in ("MAP_EQ", "SET_ICM_SIZE", "ARM_SRQ")
        self.begin(name, name.startswith("MAD_IFC")).read(data, [
            *L.HCR, *modifier, *(L.IMMEDIATE if immediate else L.POINTER),
            *(L.EVENT_TOKEN if by_event else L.POLLED_TOKEN)], "HCR.")
        if by_doorbell:
            self.last.fields["HCR.by_doorbell"] = "set"

    def on_mailbox(self, data: bytes) -> None:
        name = self.last.name
        if name.startswith("MAP_"):
            self.last.read_list(data, 16, L.MAP_ENTRY, "")
        elif name == "WRITE_MTT":
            self.last.read(data[:16], L.WRITE_MTT)
            # An odd number of pages is padded with an absent entry.
            self.on_mtt(data[16:].removesuffix(bytes(8)))
        else:
            self.last.read(data, self.mailbox_layout(name))
        if name == "SW2HW_CQ" and self.kernel_uar < 0:
            self.kernel_uar = int.from_bytes(data[13:16], "big")

    def mailbox_layout(self, name: str) -> Layout:
        return L.QP if TRANSITION.fullmatch(name) else {
            "INIT_HCA": L.INIT_HCA, "INIT_IB": L.INIT_IB, "SET_IB": L.SET_IB,
            "SW2HW_MPT": L.MPT, "SW2HW_CQ": L.CQ, "RESIZE_CQ": L.CQ,
            "SW2HW_EQ": L.MEMFREE_EQ if self.memfree else L.TAVOR_EQ,
            "SW2HW_SRQ": L.MEMFREE_SRQ if self.memfree else L.TAVOR_SRQ,
            "WRITE_MGM": L.MGM, "MGID_HASH": L.MGID, "MAD_IFC:own": L.OWN_MAD,
            "MAD_IFC:relayed": L.RELAYED_MAD}.get(name, [])

    def on_mtt(self, data: bytes) -> None:
        self.last.read_list(data, 8, L.MTT_ENTRY, "MTT.")

    def on_doorbell(self, data: bytes, uar: int, offset: int) -> None:
        anytime, command = uar == self.kernel_uar, data[0]
        if offset == 0x10:
            name = "send_doorbell"
            fields = L.MEMFREE_SEND if self.memfree else L.TAVOR_SEND
        elif offset == 0x18:
            name, fields = "receive_doorbell", L.RECEIVE
        elif offset == 0x20 and self.memfree:
            name, fields = "cq_doorbell", L.MEMFREE_CQ
        elif offset == 0x20:
            name = f"cq_doorbell:{command}"
            fields = L.TAVOR_CQ_ADVANCE if command == 1 else L.TAVOR_CQ_ARM
        elif offset == 0x28:
            name, anytime = f"eq_doorbell:{command}", self.interrupts
            fields = L.EQ_CONSUMER if command == 4 else L.EQ_DOORBELL
        else:
            name, fields = f"doorbell_{offset:#x}", []
        self.begin(name, anytime).read(data, fields)

    def on_link(self, data: bytes) -> None:
        self.last.read(data, _layout(L.LINK), "link.")

    def on_record(self, data: bytes) -> None:
        self.last.read(data, _layout(L.RECORD), "record.")

    def on_consumer(self, data: bytes) -> None:
        self.last.read(data, _layout(L.RECORD), "consumer.")

    def segments(self, transport: str, opcode: str) -> tuple[int, Layout]:
        """The size and fields of what comes before a send WQE's data."""
        if transport == "MLX":
            return 16, L.MLX_HEADER
        if transport == "UD" and opcode != "nop":
            size, fields = 64, L.MEMFREE_UD if self.memfree else L.TAVOR_UD
        elif opcode.startswith(("write", "read")):
            size, fields = 32, L.REMOTE
        else:
            size, fields = {
                "compare_swap": (48, L.ATOMIC), "fetch_add": (48, L.ATOMIC),
                "bind": (48, L.BIND)}.get(opcode, (16, []))
        return size, L.SEND_HEADER + fields

    def on_send(self, data: bytes, uar: int, st: int, opcode: int) -> None:
        transport, operation = TRANSPORTS[st], OPCODES.get(opcode, hex(opcode))
        size, fields = self.segments(transport, operation)
        self.begin(f"WQE:{transport}:{operation}", uar == self.kernel_uar,
                   "sends").read(data[:size], fields)
        self.read_data(data[size:], terminated=False)

    def on_receive(self, data: bytes, uar: int, st: int, srq: int) -> None:
        self.begin(f"WQE:{'SRQ' if srq else TRANSPORTS[st]}:receive",
                   uar == self.kernel_uar, "receives").read(
                       data[:16], L.RECEIVE_HEADER)
        self.read_data(data[16:], terminated=self.memfree or bool(srq))

    def read_data(self, data: bytes, terminated: bool) -> None:
        """What follows a terminator, or pads inline data, is stale."""
        for index in range(len(data)):
            if not data:
                break
            prefix, size = f"data{index}.", 16
            if data[0] & 0x80:
                length = int.from_bytes(data[:4], "big") & 0x3ff
                size = (4 + length + 15) // 16 * 16
                self.last.read(data[:4], _layout(L.INLINE), prefix)
            else:
                self.last.read(data[:size], _layout(L.DATA), prefix)
            if terminated and data[4:8] == TERMINATOR_KEY:
                self.last.fields[prefix + "lkey"] = "terminator"
                break
            data = data[size:]

    def on_av(self, data: bytes, in_ddr: int) -> None:
        self.last.read(data, _layout(L.AV), "av.")
        if in_ddr:
            self.last.fields["av.in_ddr"] = "set"

    def on_packet(self, data: bytes) -> None:
        grh = L.GRH if data[1] & 1 else []
        self.last.read(data, [*L.LRH, *grh, *_layout(
            L.TRANSPORT, 48 if grh else 8, "BTH.")], "packet.")


def decode(record: str) -> dict[str, Trace]:
    """By card. `record` is what workload.record() returns."""
    decoders: dict[str, Decoder] = {}
    step = ""
    for number, line in enumerate(record.splitlines(), 1):
        try:
            card, word, *rest = line.split()
            if card == "step":
                step = word
                continue
            if card not in decoders:
                decoders[card] = Decoder(card)
            # Each card's recovery becomes the step "restart" at its reset.
            if (step, decoders[card].step) != ("recovery", "restart"):
                decoders[card].step = step
            arguments = dict(pair.split("=") for pair in rest[:-1])
            getattr(decoders[card], f"on_{word}")(bytes.fromhex(rest[-1]), **{
                name: int(value) if value.isdigit() else value
                for name, value in arguments.items()})
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Failure(f"line {number} is not part of a trace: "
                          f"{line[:60]!r}") from error
    if not decoders:
        raise Failure("the trace is empty")
    return {card: decoder.trace for card, decoder in decoders.items()}
