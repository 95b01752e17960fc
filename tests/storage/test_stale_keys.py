# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A key is dead once its invalidation completes, and works before it is sent.

The model holds a firmware command for as long as a test wants, which makes
the driver's window that wide. module/steps.c has the steps.
"""

from contextlib import contextmanager

import pytest

import leaks
from fabric import eventually
from faults import ASYNC_EQ, INVALID_REQUEST, Card, Log
from storage import FAST_PAIR, connections, restart_fabric
from storage_rig import Rig

FAST_REG = "drivers/infiniband/hw/mthca/verbs/fast_reg"
COMMAND_CONTEXTS = 8

STRICT = FAST_PAIR | dict(kernel="debug", iommu=True,
                          kernel_options=("kmemleak=off",))
HIDDEN_DDR = dict(card="tavor", peer_card="arbel-compat",
                  card_options=("hide-ddr=on",))
SETTINGS = {
    ("mem-free", "tavor-mode"): FAST_PAIR,
    ("strict-arbel", "strict-tavor"): STRICT,
    ("strict-sinai", "strict-arbel-compat"):
        STRICT | dict(card="sinai", peer_card="arbel-compat"),
    ("strict-hidden-tavor", "strict-hidden-arbel-compat"): STRICT | HIDDEN_DDR,
}

each_card = pytest.mark.parametrize("number", [
    pytest.param(number, id=name, marks=[
        pytest.mark.ib_cluster(**setting),
        *[pytest.mark.full] * (setting is not FAST_PAIR)])
    for names, setting in SETTINGS.items()
    for number, name in enumerate(names)])


@contextmanager
def opened(nodes, number, pause=()):
    rig = Rig(nodes[number], nodes.config.kernel)
    # Using the key also puts it into the card's cache.
    rig.run("rig_open", "register_region", *pause, "works")
    yield rig
    rig.run("rig_close")


def invalidation_waits(rig):
    with rig.holding("HW2SW_MPT"):
        rig.run("post_invalidation", "nothing_completes", "works")
    rig.run("invalidation_completes", "is_dead", "send_arrives")


def registration_holds_the_send(rig):
    with rig.holding("SW2HW_MPT"):
        rig.run("post_registration", "nothing_completes")
    rig.run("send_arrives", "works")


def flush_waits(rig):
    with rig.holding("HW2SW_MPT"):
        rig.run("post_invalidation_in_error", "nothing_completes", "works")
    rig.run("invalidation_is_flushed", "is_dead")


def call_waits(rig, step):
    with rig.holding("HW2SW_MPT"):
        job = rig.start("post_silent_invalidation", step)
        eventually(lambda: rig.card.held() or job.ended.is_set())
        assert not rig.node.wait_for(job.ended, 1), f"{step} did not wait"
        rig.run("works")
    rig.finish(job)
    rig.run("is_dead")


def drain_waits(rig):
    call_waits(rig, "drain")


def destroy_waits(rig):
    call_waits(rig, "destroy_qp")


def deregistration_waits(rig):
    call_waits(rig, "deregister")


def long_writes_stop(rig):
    rig.run("invalidate_under_writes", "is_dead")


def bounds_and_rights(rig):
    rig.run("bounds_are_exact", "rights_change")


def refusals_change_nothing(rig):
    rig.run("bad_requests_are_refused", "global_key_is_refused",
            "nothing_completes", "works")


def full_queue_keeps_its_order(rig):
    with rig.holding("HW2SW_MPT"):
        rig.run("fill_queue")
    rig.run("queue_empties_in_order")


def changes_share_a_round(rig):
    with rig.holding("HW2SW_MPT"):
        rig.run("post_silent_invalidation", "nothing_completes",
                "change_100_times")
        before = rig.card.get("commands")
    rig.run("send_arrives", "works")
    # Two would do, but the subnet manager's queries count as well.
    assert rig.card.get("commands") - before < 20


def a_round_uses_every_command_context(rig):
    """The first round waits, so that all else comes in the second."""
    rig.card.hold("HW2SW_MPT")
    try:
        rig.run("post_silent_invalidation")
        eventually(rig.card.held)
        rig.run("post_many_registrations")
        rig.card.hold("SW2HW_MPT")
        eventually(lambda: rig.card.held() == COMMAND_CONTEXTS)
        rig.run("nothing_completes")
    finally:
        rig.card.release()
    rig.run("send_arrives", "works", "free_many_regions")


def a_late_event_misses_a_destroyed_qp(rig):
    """Its gate has been freed by the time its ring's key is taken back."""
    before, log = connections(rig.node), Log(rig.node)
    with rig.holding("HW2SW_MPT"):
        job = rig.start("destroy_qp")
        eventually(rig.card.held)
        [qpn] = before - connections(rig.node)
        rig.card.set("inject-event", f"{ASYNC_EQ}:{INVALID_REQUEST}:{qpn}")
        rig.run("nothing_completes")
    rig.finish(job)
    assert "invalid request" not in str(log)


SCENARIOS = (invalidation_waits, registration_holds_the_send, flush_waits,
             drain_waits, destroy_waits, deregistration_waits,
             long_writes_stop, bounds_and_rights, refusals_change_nothing,
             full_queue_keeps_its_order, changes_share_a_round,
             a_round_uses_every_command_context,
             a_late_event_misses_a_destroyed_qp)


@each_card
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_keys(nodes, number, scenario):
    with opened(nodes, number) as rig:
        scenario(rig)


@pytest.mark.ib_cluster(**FAST_PAIR)
def test_a_card_in_tavor_mode_holds_32256_regions_of_nvme(nodes):
    with opened(nodes, 1) as rig:
        rig.run("nvme_regions_fit")


@pytest.mark.full
@each_card
@pytest.mark.parametrize("consumer", ["srp", "nvme", "rds"])
def test_reuse(nodes, number, consumer):
    with opened(nodes, number) as rig:
        rig.run(f"reuse_as_{consumer}")


@pytest.mark.full
@each_card
def test_a_dead_card_flushes_only_after_its_dma(nodes, number):
    card = Card(nodes[number])
    with card.restarting("catastrophic error"):
        with card.kept_dead(), opened(nodes, number) as rig:
            with rig.holding("HW2SW_MPT"):
                rig.run("post_invalidation", "nothing_completes")
                job = rig.start("invalidation_is_flushed", "dma_is_off")
                card.die()
                rig.finish(job)
        card.devlink("recover")
    restart_fabric(nodes)
    if nodes.config.kernel == "debug":
        leaks.assert_checkers_silent(nodes[number], kmemleak=False)


def planted(name, edit, *scenarios):
    guests = pytest.mark.ib_cluster(**FAST_PAIR, driver_edits=(edit,))
    return pytest.param(scenarios, id=name, marks=guests)


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.parametrize("scenarios", [
    planted("gate-opens-early",
            (f"{FAST_REG}/gate.c", "wqe->round > gate->ended", "false"),
            invalidation_waits, registration_holds_the_send, flush_waits,
            drain_waits),
    planted("invalidation-is-skipped",
            (f"{FAST_REG}/region.c", "*round = mthca_invalidate(fast, fmr);",
             "*round = 0;"),
            invalidation_waits, flush_waits, long_writes_stop)])
def test_planted_fault_is_found(nodes, scenarios):
    for number in 0, 1:
        for scenario in scenarios:
            # A faulty driver may report the first registration too early.
            with opened(nodes, number, pause=["nothing_completes"]) as rig:
                with pytest.raises(AssertionError, match="not true|not wait"):
                    scenario(rig)
