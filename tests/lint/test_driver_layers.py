# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""In the driver, calls go one way: down the layers, and in no circle of files.

Naming another file's function or table counts as calling it. This reads the
sources, and relies on the kernel's layout of a definition.
"""

import re
from graphlib import CycleError, TopologicalSorter

import pytest

from launcher import TOP
from sources import DRIVER

pytestmark = pytest.mark.quick

LAYERS = ["hw", "fw", "res", "verbs", ""]
# Every layer above hw/ may use these.
SHARED = {"params.c", "params.h", "trace.h"}
COMMENT = re.compile(r"/\*.*?\*/", re.S)
DEFINITION = re.compile(
    r"^(static )?(?:\w[^\n(;=]*\W)?(mthca_\w+)(?:\([^;{]*\n| = ){$", re.M)
USE = re.compile(r"(?<!struct )(?<!enum )(?<!union )\bmthca_\w+")


def driver():
    return {str(path.relative_to(TOP / DRIVER)):
            COMMENT.sub("", path.read_text())
            for path in (TOP / DRIVER).rglob("*.[ch]")}


def calls(sources):
    """For each file, the files that it calls."""
    homes = {}
    # A header may have a stub for a function that can be left out.
    for name in sorted(sources, key=lambda name: name.endswith(".c")):
        for static, symbol in DEFINITION.findall(sources[name]):
            if not static or name.endswith(".h"):
                homes[symbol] = name
    return {name: {homes[symbol] for line in text.splitlines()
                   if line.startswith("\t") for symbol in USE.findall(line)
                   if symbol in homes} - {name}
            for name, text in sources.items()}


def height(name):
    return LAYERS.index(name.split("/")[0] if "/" in name else "")


def faults(sources):
    graph = calls(sources)
    found = [f"{name} uses {other}" for name, text in sources.items()
             for other in graph[name] | set(
                 re.findall(r'^#include "(.*)"', text, re.M))
             if other not in SHARED and height(other) > height(name)]
    # The header of the top layer stands in for a devlink.c that is left out.
    graph["card.h"].discard("stages.c")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        found.append("circle: " + " calls ".join(reversed(error.args[1])))
    return found


def test_calls_go_one_way():
    assert faults(driver()) == []


@pytest.mark.parametrize("name, line, fault", [
    ("res/eq.c", "\tmthca_cq_notify(cq);", "res/eq.c uses verbs/event.c"),
    ("fw/cmd.c", '#include "res/hca.h"', "fw/cmd.c uses res/hca.h"),
    ("verbs/poll.c", "\tmthca_cq_stop(cq);", "poll.c calls verbs/cq.c"),
    ("res/memory.c", "\tmthca_close_hca(hca);", "memory.c calls res/setup.c"),
    ("verbs/queue.h", "\tmthca_qp_reset(qp);", "queue.h calls verbs/qp.c"),
], ids=["upward", "include", "verbs", "resources", "inline"])
def test_a_planted_call_is_found(name, line, fault):
    sources = driver()
    sources[name] += f"{line}\n"
    assert fault in "\n".join(faults(sources))
