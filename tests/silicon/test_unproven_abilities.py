# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Cards that lack what stock never asks of one, and cards that are only slow.

The IOMMU is strict, so a self-test that strays from its memory fails.
"""

import json
import re
from contextlib import contextmanager

import pytest

from conformance import run_on
from fabric import eventually, running
from faults import ASYNC_EQ, CATASTROPHE, Card, Log
from raw import BOTH_MODES, each_card, raw
from two_cards import (ACTIVATE, TRAFFIC, load_for, name_of, script,
                       with_defaults)

pytestmark = pytest.mark.ib_cluster(**BOTH_MODES)

KIB, MIB = 2**10, 2**20
COMPLAINT = re.compile(r"ib_mthca 0000\S+ (.*(?:self-test|again without).*)\r")


def offered(hca):
    """Its completion vectors, and the page size that a huge page gets."""
    shown = hca.run(f"ibv_devinfo -v -d {hca.name}").stdout
    hca.run("echo 2 >/proc/sys/vm/nr_hugepages")
    with running(hca.node, raw("huge-region 4", hca.index)) as job:
        assert job.stdout == "ready\n", job.stderr
        regions = json.loads(hca.run("rdma -j -dd resource show mr").stdout)
    hca.run("echo 0 >/proc/sys/vm/nr_hugepages")
    return (int(re.search(r"num_comp_vectors:\s+(\d+)", shown)[1]),
            max(regions, key=lambda region: region["mrlen"])["drv_page_size"])


def load(hca, options=""):
    """Returns what the driver says that it has given up."""
    log = Log(hca.node)
    load_for(hca, options)
    assert name_of(hca) == hca.name, str(log)
    return COMPLAINT.findall(str(log))


def carry_traffic(hca):
    for step in ACTIVATE, TRAFFIC:
        hca.run(script(step, hca))


@contextmanager
def lacking(hca, name, value):
    usual = hca.get(name)
    hca.run("modprobe -r ib_mthca")
    hca.set(name, value)
    try:
        yield
    finally:
        hca.run("modprobe -r ib_mthca")
        hca.set(name, usual)


@each_card
def test_kernel_consumers_get_the_vectors(node, index):
    hca = with_defaults(node, index)
    hca.run("modprobe ib_ipoib recv_queue_size=16 send_queue_size=16")
    cqs = json.loads(
        hca.run(f"rdma -j -dd resource show cq dev {hca.name}").stdout)
    hca.run("modprobe -r ib_ipoib")
    assert len({cq["drv_eqn"] for cq in cqs if cq["comm"] == "ib_ipoib"}) == 2


SOUND = [{"large-pages": "passed, using up to 2048 KiB",
          "extra-vectors": "passed, using 1", "large-mtt": large_mtt}
         for large_mtt in ("passed, using 262144 KiB",
                           "untried, using 65536 KiB")]
NO_PAGES = {"large-pages": "failed, using up to 4 KiB"}
NO_VECTORS = {"extra-vectors": "failed, using 0"}
NO_MTT = {"large-mtt": "failed, using 65536 KiB"}
UNKNOWN = {"large-pages": "inconclusive, using up to 4 KiB",
           "extra-vectors": "inconclusive, using 0",
           "large-mtt": "inconclusive, using 65536 KiB"}
STUCK = "moving-command-events"

# The card, its property and value, and the verdicts that differ from SOUND
ODD_CARDS = [
    (0, "lacks", STUCK, {}),
    (0, "lacks", f"{STUCK}+large-pages+extra-cq-events",
     NO_PAGES | NO_VECTORS),
    (0, "lacks", "large-page-index+large-mtt", NO_PAGES | NO_MTT),
    (1, "lacks", "large-page-index+extra-cq-events", NO_PAGES | NO_VECTORS),
    (1, "mtt-page-limit", 64 * KIB,
     {"large-pages": "failed, using up to 64 KiB"}),
    (0, "mute-msix-from", 3, NO_VECTORS),
    (0, "icm-limit", 700 * MIB, NO_MTT),
    (0, "fail-next-cqe", True, UNKNOWN),
    pytest.param(0, "unkind", "all", {}, marks=pytest.mark.full),
    pytest.param(1, "unkind", "all", {}, marks=pytest.mark.full),
    pytest.param(1, "mute-msix-from", 3, NO_VECTORS, marks=pytest.mark.full),
    pytest.param(1, "lacks", f"{STUCK}+large-pages", NO_PAGES,
                 marks=pytest.mark.full),
]


def verdicts(hca):
    report = hca.run(f"cat /sys/kernel/debug/ib_mthca/{hca.address}").stdout
    return {name: verdict for name, _, verdict in (
        line.partition(" ") for line in report.splitlines())
        if name in SOUND[0]}


def check_verdicts(hca, complaints, changed):
    """What is offered follows them, and it moves data and brings events."""
    expected = SOUND[hca.index] | changed
    assert verdicts(hca) == expected
    assert len(complaints) == len(changed)
    assert sum("could not be run" in line for line in complaints) == sum(
        "inconclusive" in verdict for verdict in changed.values())

    vectors, kib = (int(re.search(r"\d+", expected[name])[0])
                    for name in ("extra-vectors", "large-pages"))
    assert offered(hca) == (1 + vectors, kib * KIB)
    hca.run(script(ACTIVATE, hca))
    report = hca.run(["mthca-conformance", "--device", hca.name,
                      "memory.huge_pages", "notify.every_vector"]).stdout
    assert len(re.findall(r"^ok \d \S+$", report, re.M)) == 2, report


@each_card
def test_a_sound_card_passes_its_self_tests(node, index):
    hca = Card(node, index)
    assert load(hca) == []
    assert verdicts(hca) == SOUND[index]
    assert offered(hca) == (2, 2 * MIB)


@pytest.mark.parametrize("index, name, value, changed", ODD_CARDS,
                         ids=lambda each: "" if isinstance(each, dict)
                         else str(each))
def test_each_verdict_is_true_of_the_card(node, index, name, value, changed):
    hca = Card(node, index)
    with lacking(hca, name, value):
        check_verdicts(hca, load(hca), changed)


def test_a_test_without_room_does_not_blame_the_card(node):
    """The MTT has no run for the larger pages. A host without contiguous
    memory takes the same path."""
    hca = Card(node, 1)
    [complaint] = load(hca, "num_mtt=128 num_cq=1024")
    assert "large pages could not be run" in complaint
    assert verdicts(hca)["large-pages"] == "inconclusive, using up to 1024 KiB"
    hca.run("modprobe -r ib_mthca")


@pytest.mark.full
@pytest.mark.ib_cluster(
    cards=1, bring_up=True, kernel_options=(), card_options=(
        "mtt-page-limit=4K", "mute-msix-from=3", "icm-limit=700M"))
@pytest.mark.parametrize("card", ["arbel", "tavor"])
def test_the_suite_passes_on_a_card_that_lacks_them_all(node, card):
    given_up = re.findall("self-test of|again without",
                          node.run("dmesg").stdout)
    assert len(given_up) == {"arbel": 3, "tavor": 2}[card]
    assert run_on(node, "ng", "ng").failures == {}


@each_card
def test_proven_only_needs_none_of_them(node, index):
    hca = Card(node, index)
    with lacking(hca, "icm-limit", 700 * MIB):
        assert load(hca, "proven_only=1") == []
        assert offered(hca) == (1, 4 * KIB)
        assert "MEM_WINDOW" not in hca.run("ibv_devinfo -v").stdout
        carry_traffic(hca)
        assert "SKIP needs re-registration" in hca.run(
            ["mthca-conformance", "-d", hca.name, "rereg.rights"]).stdout


@contextmanager
def never_reset(hca):
    resets, log = hca.get("resets"), Log(hca.node)
    yield log
    assert "card stopped" not in str(log)
    assert hca.get("resets") == resets


def test_firmware_that_is_slow_to_take_a_command(node):
    """Both cards at once, as it takes 15 s."""
    cards = with_defaults(node, 0), Card(node, 1)
    with never_reset(cards[0]), never_reset(cards[1]):
        jobs = []
        for hca in cards:
            writes = hca.get("mmio-writes")
            hca.set("firmware-busy-ms", 15000)
            jobs.append(hca.query())
            eventually(lambda: hca.get("mmio-writes") >= writes + 7)
            hca.set("firmware-busy-ms", 0)
            jobs.append(node.start(
                f"cat /sys/class/infiniband/{hca.name}/ports/2/state"))
        for job in jobs:
            node.wait(job)


@each_card
def test_a_lost_command_interrupt(node, index):
    hca = with_defaults(node, index)
    with never_reset(hca) as log:
        hca.set("lose-command-interrupts", 1)
        for _ in range(3):
            node.wait(hca.query(), 30)
    assert "completed without its interrupt" in str(log)


@each_card
def test_a_catastrophe_event_alone(node, index):
    hca = with_defaults(node, index)
    with never_reset(hca) as log:
        hca.set("inject-event", f"{ASYNC_EQ}:{CATASTROPHE}:0")
        log.wait("catastrophic error event")
        node.wait(hca.query())


def test_a_card_that_dies_after_every_start_is_given_up(node):
    hca = Card(node)
    load(hca, "proven_only=1 num_cq=1024")
    for _ in range(9):
        with hca.restarting("parity"):
            hca.die()
    log = Log(node)
    hca.die()
    log.wait("giving up after 10 faults")
    assert hca.health() == "error"
    assert not name_of(hca) and not hca.masters_the_bus()
    hca.devlink("recover")
    with hca.restarting("parity"):
        hca.die()
