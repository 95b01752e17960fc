# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every firmware command and every allocation may fail, and firmware may lie.

Each sweep fails the first, then the second, and so on, until an attempt ends
before the fault's turn comes. test_starved_probe.py has a probe's allocations.
The call must fail with EIO or ENOMEM, or cope, and the card must then hold
what it held before. A destroy always succeeds.
"""

import errno
import re
from contextlib import contextmanager
from itertools import count

import pytest

import leaks
from faults import DRIVER, Card, Log
from raw import (BOTH_MODES, BOTH_MODES_DEBUG, SHORT_QUEUES, SMALL_TABLES,
                 TINY_TABLES, address, allow_failures, dialogue, each_card,
                 raw, reload_driver)

pytestmark = pytest.mark.ib_cluster(**BOTH_MODES)
full = pytest.mark.full
DEBUG = pytest.mark.ib_cluster(**BOTH_MODES_DEBUG)
NO_DMA_DEBUG = pytest.mark.ib_cluster(**BOTH_MODES_DEBUG | dict(
    kernel_options=(*SHORT_QUEUES, "dma_debug=off")))

QUERY_DEV_LIM, QUERY_FW, QUERY_DDR, QUERY_ADAPTER = 3, 4, 5, 6
MAD_IFC = 0x24
GIVEN_UP = "the self-test of .* (failed|could not)|starting again without"

# The number is a completion vector. Vector 1 gets its EQ on first use.
MAKERS = ["get_context 0", "alloc_pd 0", "reg_mr 0", "reg_dmabuf 0",
          "rereg_mr 0", "alloc_mw 0", "create_cq 0", "resize_cq 0",
          "create_srq 0", "modify_srq 0", "query_srq 0", "create_qp 0",
          "modify_qp 0", "query_qp 0", "attach_mcast 0", "query_port 0"]
MEMFREE_ONLY = ["add_db_page 0"]
FIRST_ON_A_VECTOR = "create_cq 1"
DESTROYERS = ["dealloc_pd 0", "dereg_mr 0", "dealloc_mw 0", "destroy_cq 0",
              "destroy_srq 0", "destroy_qp 0", "detach_mcast 0"]

# kmemleak and DMA debugging stop watching if an allocation of theirs fails,
# and the IRQ core later warns if it could not make its files in /proc.
MOST_CACHES = "!(kmemleak_*|radix_tree_node|proc_dir_entry)"

# The words that hardware/init.md gives a field which stock reads.
READ_BY_STOCK = {
    QUERY_FW: [0x00, 0x04, 0x0c, 0x10, 0x20, 0x24, 0x30, 0x34, 0x38, 0x40,
               0x44, 0x48, 0x4c, 0x50, 0x54, 0x58, 0x5c, 0x60, 0x64],
    QUERY_DDR: [0x00, 0x04],
    QUERY_DEV_LIM: [0x10, 0x14, 0x18, 0x1c, 0x20, 0x28, 0x34, 0x38, 0x3c, 0x44,
                    0x48, 0x50, 0x54, 0x64, 0x80, 0x84, 0x88, 0x8c, 0x90, 0xa0,
                    0xa4],
    QUERY_ADAPTER: [0x10],
}
EXTREMES = [0, 0xffffffff]


def by_command(node, index, program, nth):
    node.set("fail-command", nth, index)
    failure = int(program.ask(0).split()[0])
    hit = not node.get("fail-command", index)
    node.set("fail-command", 0, index)
    return failure, hit


def by_allocation(node, index, program, nth):
    return map(int, program.ask(nth).split())


def sweep(node, index, program, verb, fail):
    """The errno of each attempt that met its fault, and what the card held
    before each attempt."""
    failures, holdings = [], []
    for nth in count(1):
        assert program.ask(verb) == "ready"
        holdings.append(leaks.on_the_card(node, index))
        failure, hit = fail(node, index, program, nth)
        if not hit:
            assert not failure, verb
            print(f"{verb}: {failures}")
            return failures, holdings
        failures.append(failure)


def sweep_verbs(node, index, verbs, fail):
    resets, failures = node.get("resets", index), {}
    verbs = verbs + MEMFREE_ONLY * (index == 0)
    with dialogue(node, raw("steps", index)) as program:
        for verb in verbs:
            failures[verb], holdings = sweep(node, index, program, verb, fail)
            # An EQ stays, even if the CQ that it was made for then fails.
            allowed = [holdings[0], holdings[-(verb == FIRST_ON_A_VECTOR)]]
            assert not [held for held in holdings if held not in allowed], (
                verb, allowed)
    assert node.get("resets", index) == resets
    return failures


@contextmanager
def freshly_loaded(node):
    """Unloading warns of any number that is still taken."""
    node.run("modprobe -r ib_mthca")
    with leaks.nothing_leaked(node):
        # Or a region's MTT entries would depend on where its pages lie.
        reload_driver(node, f"{SMALL_TABLES} large_pages=0")
        yield
        node.run("modprobe -r ib_mthca")


def errnos(failures, verbs):
    return {code for verb in verbs for code in failures[verb]}


def test_nth_command_of_each_verb(node):
    leaks.watch_iommu(node)
    with freshly_loaded(node):
        for index in 0, 1:
            failures = sweep_verbs(node, index, [FIRST_ON_A_VECTOR, *MAKERS],
                                   by_command)
            assert (len(failures[FIRST_ON_A_VECTOR])
                    > len(failures["create_cq 0"]) > 0)
            # The core first asks for the QP's port, and can do without.
            assert failures["attach_mcast 0"].pop(0) == 0
            assert errnos(failures, failures) == {errno.EIO}


@pytest.mark.parametrize("caches", [
    pytest.param(MOST_CACHES, id="most", marks=DEBUG),
    pytest.param("radix_tree_node", id="tree-nodes",
                 marks=[NO_DMA_DEBUG, full])])
def test_nth_allocation_of_each_verb(node, caches):
    allow_failures(node, caches)
    with freshly_loaded(node):
        for index in 0, 1:
            failures = sweep_verbs(node, index, MAKERS + DESTROYERS,
                                   by_allocation)
            assert errnos(failures, DESTROYERS) <= {0}
            # 0: there was a fallback, or the kernel could do without.
            assert errnos(failures, failures) <= {0, errno.ENOMEM}
            refused = [verb for verb in MAKERS if any(failures[verb])]
            assert refused
            assert caches != MOST_CACHES or all(
                verb in refused for verb in MAKERS
                if verb.startswith(("get_", "alloc_", "reg_", "create_")))
    leaks.assert_checkers_silent(node, dma_debug=caches == MOST_CACHES)


@full
@DEBUG
def test_nth_allocation_of_the_first_cq_on_a_vector(node):
    """Its EQ stays once it is made, so then the card must start afresh."""
    allow_failures(node, MOST_CACHES)
    failures = []
    with freshly_loaded(node):
        regions = node.get("regions", 1)
        for nth in count(1):
            with dialogue(node, raw("steps", 1)) as program:
                program.ask(FIRST_ON_A_VECTOR)
                failure, hit = by_allocation(node, 1, program, nth)
            if not hit:
                break
            failures.append(failure)
            if node.get("regions", 1) != regions:
                card = Card(node, 1)
                card.unbind()
                card.bind()
    print(failures)
    assert not failure and set(failures) <= {0, errno.ENOMEM}
    assert failures.count(errno.ENOMEM) > 32    # the EQ's pages
    leaks.assert_checkers_silent(node)


def unbind_both(node, options):
    leaks.watch_iommu(node)
    reload_driver(node, options)
    for index in 0, 1:
        node.run(f"echo {address(index)} >{DRIVER}/unbind")


@pytest.mark.parametrize("options", [
    "proven_only=1", pytest.param("proven_only=0", marks=full)])
def test_nth_command_of_the_probe(node, options):
    """A probe sleeps for a second, so both cards take their turns at once."""
    unbind_both(node, f"{TINY_TABLES} {options}")
    refused, unfinished = [0, 0], {0, 1}
    with leaks.nothing_leaked(node):
        for nth in count(1):
            log, jobs = Log(node), {}
            for index in unfinished:
                node.set("fail-command", nth, index)
                jobs[index] = node.start(
                    f"echo {address(index)} >{DRIVER}/bind")
            for index, job in jobs.items():
                failed = node.wait(job, check=False).status
                hit = not node.get("fail-command", index)
                node.set("fail-command", 0, index)
                if not failed:
                    # The RDMA core does without the answer to some queries,
                    # and the driver without what fails its self-test.
                    assert not hit or re.search(
                        f"{address(index)}.*({GIVEN_UP})", str(log)
                    ) or node.get("failed-opcode", index) == MAD_IFC
                    node.run(f"echo {address(index)} >{DRIVER}/unbind")
                assert not any(leaks.on_the_card(node, index).values()), nth
                refused[index] += bool(failed)
                if not hit:
                    assert not failed
                    unfinished.remove(index)
            if not unfinished:
                break
    print(f"{refused} of {nth - 1} failed commands failed the probe")
    assert min(refused) > 25
    node.run("modprobe -r ib_mthca")


def bend(node, index, words, value):
    node.set("bend-answers", "/".join(
        f"{opcode}:{offset}:{value}" for opcode, offset in words), index)


@full
@each_card
@pytest.mark.parametrize("value", EXTREMES, ids=hex)
def test_words_that_stock_ignores_never_fail_a_probe(node, index, value):
    """KUnit does this for the unused fields of the other words."""
    unbind_both(node, "")
    bend(node, index, [(opcode, offset)
                       for opcode, read in READ_BY_STOCK.items()
                       for offset in range(0, 0x100, 4)
                       if offset not in read], value)
    node.run(f"echo {address(index)} >{DRIVER}/bind")
    node.run(raw("cycle 3", index))
    node.set("bend-answers", "", index)


@full
@pytest.mark.spoils     # the model prints only its first 100 violations
def test_absurd_answers_are_refused_or_do_no_harm(node):
    """The model keeps its real limits, so it objects when the driver believes
    a lie. The kernel must not, and the card must keep to its own memory."""
    unbind_both(node, TINY_TABLES)
    refused = 0
    with leaks.nothing_leaked(node):
        for word, value in [((opcode, offset), value)
                            for opcode, read in READ_BY_STOCK.items()
                            for offset in read for value in EXTREMES]:
            jobs = []
            for index in 0, 1:
                bend(node, index, [word], value)
                jobs.append(node.start(
                    f"echo {address(index)} >{DRIVER}/bind || exit\n"
                    f"({raw('fuzz 1 100', index)})\n"
                    f"echo {address(index)} >{DRIVER}/unbind"))
            refused += sum(bool(node.wait(job, check=False).status)
                           for job in jobs)
            assert not [complaint for complaint in node.complaints()
                        if "infinihost: violation" not in complaint
                        or "dma-failed" in complaint], (word, value)
    print(f"{refused} probes were refused")
    assert refused > 20
