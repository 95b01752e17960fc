# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Failing the Nth allocation of a probe, for every N, in both modes.

The work grows with the square of the number of allocations, and most are not
the driver's. So only the kinds that it makes count, the RDMA core has no
client but MAD and SA, and a card has one port with one GID and one P_Key. A
probe sleeps for a second, so four cards share the turns.
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest

import leaks
from raw import (BOTH_MODES_DEBUG, SHORT_QUEUES, TINY_TABLES, address,
                 allow_failures, dialogue)

pytestmark = [pytest.mark.full, pytest.mark.spoils]

MODES = ["arbel", "tavor", "arbel", "tavor"]
NO_CLIENTS = ("initcall_blacklist=ib_uverbs_init,ib_umad_init,ib_cm_init,"
              "iw_cm_init,cma_init,ucma_init")
ONE_OF_EACH = "3:0x34:0xf4381/3:0x38:0/3:0x3c:0"


def sweep(node, programs, step):
    """Counts the probes that met their fault, by mode and by outcome."""
    outcomes, unfinished = Counter(), dict(enumerate(programs))
    for nth in count(1, 2 * step):
        for index, program in unfinished.items():
            program.say(nth + index // 2 * step)
        for index, program in list(unfinished.items()):
            failure, hit = map(int, program.hear().split())
            assert not any(leaks.on_the_card(node, index).values()), nth
            if hit:
                outcomes[MODES[index], "failed" if failure else "coped"] += 1
            else:
                assert not failure
                del unfinished[index]
        if not unfinished:
            print(outcomes)
            return outcomes


def guests(*options):
    return pytest.mark.ib_cluster(**BOTH_MODES_DEBUG | dict(
        cpus=1, cards=4, card_options=("card1.type=tavor", "card3.type=tavor"),
        kernel_options=(*SHORT_QUEUES, NO_CLIENTS, *options)))


@contextmanager
def starvers(node):
    node.run("echo 0 >/sys/bus/pci/drivers_autoprobe && "
             f"modprobe ib_mthca {TINY_TABLES}")
    with leaks.nothing_leaked(node), ExitStack() as stack:
        for index in range(len(MODES)):
            node.set("bend-answers", ONE_OF_EACH, index)
            # Or each probe would run ACPI's interpreter, and double the work.
            node.run(f"echo 1 >/sys/bus/pci/devices/{address(index)}/enable")
        yield [stack.enter_context(
            dialogue(node, f"starve-probe {address(index)}"))
            for index in range(len(MODES))]


@guests()
def test_nth_allocation_of_the_probe(node):
    allow_failures(node, "kmalloc-*")
    with starvers(node) as programs:
        # kmemleak makes a probe four times slower, so it watches a sample.
        sweep(node, programs, step=31)
        leaks.assert_checkers_silent(node)
        node.run("echo off >/sys/kernel/debug/kmemleak")
        outcomes = sweep(node, programs, step=1)
    assert min(outcomes[mode, "failed"] for mode in MODES) > 100
    leaks.assert_checkers_silent(node, kmemleak=False)


@guests("dma_debug=off")
def test_nth_tree_node_of_the_probe(node):
    """Those of IDAs and XArrays. DMA debugging cannot bear to lose one."""
    allow_failures(node, "radix_tree_node")
    node.run("echo 99 >/sys/kernel/debug/fail_page_alloc/min-order")
    with starvers(node) as programs:
        outcomes = sweep(node, programs, step=1)
    assert {mode for mode, _ in outcomes} == set(MODES)
    leaks.assert_checkers_silent(node, dma_debug=False)
