# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What must hold between the messages of one trace.

Addresses and numbers differ between any two drivers, so a comparison cannot
see that two objects were given the same memory. These checks can.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from .decode import Message

PAGE_SHIFT = 12
RDB_ENTRY, MTT_ENTRY = 32, 8
RC = 0
# The commands that hand an object to the card, and that take it back
MAKES = re.compile(r"SW2HW_(MPT|CQ|SRQ|EQ)|RST2INIT")
DESTROYS = re.compile(r"HW2SW_(MPT|CQ|SRQ|EQ)|2RST")


def _object(message: Message) -> Hashable:
    kind = message.name.partition("_")[2] or "QP"
    return kind, message.values[
        "HCR.in_modifier" if kind == "EQ" else "HCR.number"]


class Holdings:
    """Follows what the card holds. Its methods yield what is wrong."""

    def __init__(self, memfree: bool) -> None:
        self.memfree = memfree
        self.bases: dict[str, int] = {}
        self.live: set[Hashable] = set()
        # By address space, and then by owner
        self.spans: dict[str, dict[Hashable, list[range]]] = defaultdict(dict)
        self.host_pages: dict[int, int | str] = {}  # to ICM page or command

    def claim(self, space: str, owner: Hashable, start: int,
              size: int = 1) -> Iterator[str]:
        owners = self.spans[space]
        if any(start < span.stop and span.start < start + size
               for spans in owners.values() for span in spans):
            yield f"shares its {space}"
        owners.setdefault(owner, []).append(range(start, start + size))

    def claim_run(self, table: str, owner: Hashable, start: int,
                  size: int) -> Iterator[str]:
        """The card is not told where these tables end: at the next one."""
        base = self.bases[f"{table.lower()}_base"]
        if start < base or any(base < other < start + size
                               for other in self.bases.values()):
            yield f"has a run outside the {table}"
        yield from self.claim(f"{table} run", owner, start, size)

    def open(self, values: dict[str, int]) -> Iterator[str]:
        # DDR is never at 0, so that means a table which is not there.
        self.bases = {name: base for name, base in values.items()
                      if name.endswith("_base") and (base or self.memfree)}
        sizes = {"mpt_base": 64 << values["log_mpt_sz"],
                 "mc_base": 1 << values["log_mc_entry_sz"]
                 + values["log_mc_table_sz"]}
        for name, base in self.bases.items():
            yield from self.claim("table", name, base, sizes.get(name, 1))

    def make(self, message: Message) -> Iterator[str]:
        owner, values = _object(message), message.values
        self.live.add(owner)
        if (message.name == "SW2HW_MPT" and values["region"]
                and values["length"] and not values["pa"]):
            shift = PAGE_SHIFT + values["page_size"]
            first = values["start"] >> shift
            last = values["start"] + values["length"] - 1 >> shift
            yield from self.claim_run("MTT", owner, values["mtt_addr"],
                                      (last - first + 1) * MTT_ENTRY)
            if any(entry["MTT.ptag"] % (1 << values["page_size"])
                   for entry in message.entries):
                yield "has a page that is not aligned to its size"
        for name, index in values.items():
            if self.memfree and name.endswith("db_index"):
                yield from self.claim("doorbell record", owner,
                                      values["usr_page"] << 32 | index)

    def connect(self, message: Message) -> Iterator[str]:
        values = message.values
        if values["st"] == RC:
            high = self.bases["rdb_base"] >> 32 << 32
            yield from self.claim_run(
                "RDB", _object(message), high | values["ra_buff_indx"],
                RDB_ENTRY << values["rra_max"])

    def destroy(self, owner: Hashable) -> None:
        self.live.discard(owner)
        for owners in self.spans.values():
            owners.pop(owner, None)

    def lend(self, message: Message) -> Iterator[str]:
        for entry in message.entries:
            for page in range(1 << entry["log2size"]):
                if entry["pa"] + page in self.host_pages:
                    yield "shares its host page"
                self.host_pages[entry["pa"] + page] = (
                    (entry["va"] >> PAGE_SHIFT) + page
                    if message.name == "MAP_ICM" else message.name)

    def take_back(self, message: Message) -> None:
        first = message.values["HCR.in_param"] >> PAGE_SHIFT
        gone = ({*range(first, first + message.values["HCR.in_modifier"])}
                if message.name == "UNMAP_ICM" else {message.name[2:]})
        self.host_pages = {page: use for page, use in self.host_pages.items()
                           if use not in gone}

    def follow(self, message: Message) -> Iterator[str]:
        name = message.name
        if name.startswith(("MAP_ICM", "MAP_FA")):
            yield from self.lend(message)
        elif name.startswith("UNMAP_"):
            self.take_back(message)
        elif name == "INIT_HCA":
            yield from self.open(message.values)
        elif not self.bases:
            return
        elif MAKES.fullmatch(name):
            yield from self.make(message)
        elif DESTROYS.fullmatch(name):
            self.destroy(_object(message))
        elif name == "INIT2RTR":
            yield from self.connect(message)
        elif name == "CLOSE_HCA":
            if self.live:
                yield "leaves objects behind"
            self.bases, self.live = {}, set()
            self.spans.clear()


def _unarmed_eqs(messages: list[Message]) -> Iterator[str]:
    """A handler tells the card how far it got, and then arms the EQ. Only a
    long lap or a poll does the first alone."""
    updates: Counter[int] = Counter()
    arms: Counter[int] = Counter()
    for message in messages:
        name, values = message.name, message.values
        if name.startswith("eq_set_ci_"):
            updates[int(name.rpartition("_")[2])] += 1
        elif name == "eq_doorbell:4":
            updates[values["eqn"]] += 1
        elif name == "eq_doorbell:2":
            arms[values["eqn"]] += 1
        elif name == "eq_arm":
            arms.update(eqn for eqn in range(32) if values["value"] >> eqn & 1)
    return (f"EQ_{eqn}" for eqn, count in updates.items()
            if 2 * arms[eqn] < count)


def broken(messages: list[Message],
           memfree: bool) -> Iterator[tuple[str, str, str]]:
    """The step, the subject and the fault of each broken relation."""
    holdings = Holdings(memfree)
    for message in messages:
        for fault in holdings.follow(message):
            yield message.step, message.name, fault
    for eq in _unarmed_eqs(messages):
        yield "anytime", eq, "is seldom armed again"
