# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Completion vectors, EQ overflow, and the numbers in `rdma resource`."""

import json
from collections import Counter
from contextlib import contextmanager

import pytest

from fabric import eventually

pytestmark = [pytest.mark.full, pytest.mark.ib_cluster(bring_up=False),
              pytest.mark.parametrize("card", ["arbel", "tavor"])]

COMPLETION, OVERFLOW, NO_SUCH_CQ = 0x00, 0x0f, 0xfffffe
EXTRA_EQ_ENTRIES, EXTRA_EQ_CQS = 4096, 3968
MASK_MSIX = "setpci -s 01:00.0 CAP_MSIX+2.w={}:4000"


@pytest.fixture
def host(node):
    node.run("modprobe ib_uverbs; modprobe -r ib_mthca; modprobe ib_mthca")
    return node


@contextmanager
def waiter(node, *arguments):
    """Yields a function that has cq-waiter obey some commands."""
    def await_lines(count):
        eventually(lambda: job.stdout.count("\n") >= count
                   or job.ended.is_set())
        assert "#" not in job.stdout and not job.ended.is_set(), job.stdout

    def tell(*commands):
        lines = job.stdout.count("\n") + len(commands)
        node.agent.feed(job, "\n".join([*commands, ""]).encode())
        await_lines(lines)

    job = node.start(["cq-waiter", *map(str, arguments)], stdin=True)
    await_lines(1)
    tell.qpn = int(job.stdout)
    yield tell
    node.agent.feed(job, b"")
    node.wait(job)


def resources(node, kind):
    shown = json.loads(node.run(f"rdma -j -dd resource show {kind}").stdout)
    return [each for each in shown if each.get("comm") == "cq-waiter"]


def eqns(node):
    return [cq["drv_eqn"] for cq in resources(node, "cq")]


def test_an_extra_eq_is_made_on_first_use(host, card):
    def has_interrupt():
        return "ib_mthca-comp1@" in host.run("cat /proc/interrupts").stdout

    with waiter(host, 0):
        [first] = eqns(host)
    assert not has_interrupt()
    with waiter(host, 1) as tell:
        assert has_interrupt() and eqns(host) != [first]
        tell("arm", "complete", "wait")


def test_each_completion_vector_is_hinted_to_its_own_cpu(host, card):
    with waiter(host, 1):
        hints = host.run("cat /proc/irq/*/ib_mthca-comp*/../affinity_hint")
    assert sorted(hints.stdout.split()) == ["1", "2"]


def test_a_full_eq_passes_cqs_to_vector_0(host, card):
    with waiter(host, 0), waiter(host, 1, EXTRA_EQ_CQS + 1):
        assert sorted(Counter(eqns(host)).values()) == [3, EXTRA_EQ_CQS]


def test_an_event_lost_in_an_overflow_is_replaced(host, card):
    with waiter(host, 1) as tell:
        [eqn] = eqns(host)
        tell("arm")
        host.run(MASK_MSIX.format("4000"))
        for _ in range(EXTRA_EQ_ENTRIES):
            host.set("inject-event", f"{eqn}:{COMPLETION}:{NO_SUCH_CQ}")
        tell("complete", "quiet")
        host.run(MASK_MSIX.format("0"))
        tell("wait", *["arm", "complete", "wait"] * 4, "quiet")
    assert f"EQ {eqn} overflowed" in host.run("dmesg").stdout


@pytest.mark.parametrize("armed", [False, True], ids=["unarmed", "armed"])
def test_overflows_keep_the_arm_sequence(host, card, armed):
    """A mem-free card ignores a request that has the last one's number, and
    the provider counts events, made-up ones too, modulo 4."""
    with waiter(host, 1) as tell, waiter(host, 1) as witness:
        [eqn] = set(eqns(host))
        for overflows in range(1, 6):
            tell("arm", "complete", "wait")
            for _ in range(overflows):
                if armed:
                    tell("arm")
                witness("arm")
                host.set("inject-event", f"{eqn}:{OVERFLOW}:0")
                witness("wait")     # CQs are notified in order of number
                # In Tavor mode the kernel cannot tell who is armed.
                tell("wait" if armed or card == "tavor" else "quiet")
            tell("arm", "complete", "wait", "quiet")


def test_resources_show_the_cards_numbers(host, card):
    with waiter(host, 0) as tell:
        [qp], [cq], [srq] = (resources(host, kind)
                             for kind in ("qp", "cq", "srq"))
        regions = resources(host, "mr")
    assert (qp["drv_hw_qpn"], qp["drv_sq_slots"]) == (tell.qpn, 4)
    assert qp["drv_uar"] == cq["drv_uar"] and cq["drv_hw_cqn"]
    assert (srq["drv_slots"], srq["drv_stride"]) == (4, 64)
    # The buffers of the three queues, a page each.
    assert [region["drv_mtt_entries"] for region in regions] == [1] * 3
