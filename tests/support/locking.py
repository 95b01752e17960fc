# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Finding, in C source, the calls that reach guarded data without its lock.

A lock counts as held from where it is taken to its last release in that
function, or else to the end of the block. All locks of one kind count as one.
lockdep and the tests with threads look more closely, but only at the paths
that they run.
"""

import re
from typing import NamedTuple

FUNCTION = re.compile(r"^\w[^;{}#]*?(\w+)\((?:[^;{}()]|\([^()]*\))*\)"
                      r"(?:\s+__\w+\(.*)*\n(\{\n(?s:.*?)^\})", re.MULTILINE)
TAKING = re.compile(
    r"^(\t+).*?(?:guard\(\w+\)\(|scoped_guard\(\w+, "
    r"|\b(?:\w*mutex|\w*spin|xa|mthca|mthca_cq)_(?:try)?lock(?!_init)\w*\()"
    r"&?((?:[^(),]|\([^()]*\))*)", re.MULTILINE)


class Lock(NamedTuple):
    """The first three are regular expressions, each searched for."""

    lock: str       # in the argument of the call that takes it
    guards: str     # in the code that needs it
    alone: str = "^$"   # in the names of functions that may do without
    takers: tuple[str, ...] = ()    # need it for what `guards` cannot name


def unlocked_part(body, lock):
    for taking in TAKING.finditer(body):
        if re.search(lock, taking[2]):
            before, rest = body[:taking.start()], body[taking.end():]
            held = (re.match(rf"(?s).*unlock\w*\(&?{re.escape(taking[2])}",
                             rest)
                    or re.match(rf"(?s).*?\n\t{{,{len(taking[1]) - 1}}}}}",
                                rest))
            return before + unlocked_part(rest[held.end():], lock)
    return body


class Source:
    def __init__(self, folder):
        self.bodies, outside = {}, ""
        for path in sorted(folder.rglob("*.[ch]")):
            text = re.sub(r'/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', "",
                          path.read_text(), flags=re.DOTALL)
            # Static functions of two files may have one name.
            for name in dict(FUNCTION.findall(text)).keys() & self.bodies:
                text = re.sub(rf"\b{name}\b", f"{path.stem}_{name}", text)
            for name, body in FUNCTION.findall(text):
                self.bodies[name] = self.bodies.get(name, "") + body
            outside += FUNCTION.sub("", text)
        self.callers = {name: [] for name in self.bodies}
        for caller, body in self.bodies.items():
            for name in {*re.findall(r"(\w+)\(", body)} & self.bodies.keys():
                self.callers[name].append(caller)
        # Anything may call a function that is in a table of operations.
        self.entries = {name for name, callers in self.callers.items()
                        if not callers} | {*re.findall(r"= (\w+),", outside)}
        self.takings = {(name, lock) for name, body in self.bodies.items()
                        for _, lock in TAKING.findall(body)}

    def unlocked_calls(self, rule, takers):
        """Each is a chain from an entry point down to the guarded data."""
        code = self.bodies | {name: unlocked_part(self.bodies[name], rule.lock)
                              for name in takers}
        needs = re.compile(
            rf"{rule.guards}|lockdep_assert_held\(&\S*?(?:{rule.lock})")
        chains = [[name] for name in code if needs.search(code[name])]
        seen, found = set(), []
        for chain in chains:
            name = chain[0]
            if name not in seen and not re.search(rule.alone, name):
                seen.add(name)
                if name in self.entries:
                    found.append(" > ".join(chain))
                chains += [[caller, *chain] for caller in self.callers[name]
                           if re.search(rf"\b{name}\(", code[caller])]
        return found

    def faults(self, rules):
        """Also names each taking whose removal no rule would notice."""
        faults, idle = [], set(self.takings)
        for rule in rules:
            takings = {(name, lock) for name, lock in self.takings
                       if re.search(rule.lock, lock)}
            takers = {name for name, _ in takings}
            if not takers:
                faults.append(f"nothing takes {rule.lock}")
            faults += [f"{name} lacks {rule.lock}" for name in rule.takers
                       if name not in takers]
            known = self.unlocked_calls(rule, takers)
            faults += [f"{chain} lacks {rule.lock}" for chain in known]
            idle -= {(name, lock) for name, lock in takings
                     if name in rule.takers
                     or self.unlocked_calls(rule, takers - {name}) != known}
        return faults + [f"no rule needs {name} to take {lock}"
                         for name, lock in sorted(idle)]
