# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Our driver under KASAN, UBSAN, lockdep, kmemleak and DMA debugging."""

import pytest

import kunit
import leaks
from fabric import running
from halves import driver_in_use
from raw import (BOTH_MODES_DEBUG, SMALL_TABLES, each_card, fuzz, raw,
                 reload_driver, use_vector_1)

pytestmark = pytest.mark.ib_cluster(kernel="debug", bring_up=False)

TRAFFIC = """set -e
ibv_rc_pingpong -c -e -n 20 &
NODE=1 guest-pair ibv_rc_pingpong -c -e -n 20
wait $!"""
UNLOAD = "killall -KILL --wait opensm && rmmod ib_mthca"
QUESTIONS = """set -e
cd /sys/class/infiniband/mthca0
cat /proc/interrupts hca_type hw_rev board_id fw_ver
echo renamed >node_desc
smpquery -t 20000 -D nodedesc 0
perfquery -t 20000
for kind in qp cq srq mr; do rdma -dd resource show $kind; done"""


@pytest.mark.parametrize("card", ["arbel"])
def test_kunit(node, card):
    kunit.check(node.run("""set -e
        glob=/sys/module/kunit/parameters/filter_glob
        printf 'mthca_*' >$glob
        modprobe ib_mthca
        cat /sys/kernel/debug/kunit/*/results
        rmmod ib_mthca
        printf none >$glob""").stdout)


@pytest.mark.parametrize("card", [
    "arbel", pytest.param("tavor", marks=pytest.mark.full)])
def test_ten_loads_with_an_opensm_sweep_and_traffic(node, card):
    for _ in range(10):
        node.run("rdma-up")
        assert driver_in_use(node) == "ng"
        assert node.run(TRAFFIC).stdout.count("20 iters in") == 2
        node.run(UNLOAD)
    leaks.assert_checkers_silent(node)


@pytest.mark.full
@pytest.mark.ib_cluster(**BOTH_MODES_DEBUG)
def test_management_with_the_rarer_settings(node):
    """INTx and the command doorbell, and all that an operator can ask."""
    reload_driver(node,
                  f"{SMALL_TABLES} msi_x=0 fw_cmd_doorbell=1 tune_pci=1")
    node.run(raw("cycle 1", 1))
    node.run("rdma-up")
    with running(node, ["busy-user"]):
        answers = node.run(QUESTIONS, timeout=900).stdout
    for part in ("ib_mthca@pci", "renamed", "MT25208", "PortXmitData",
                 "hw_qpn", "hw_cqn", "hw_srqn", "mtt_entries"):
        assert part in answers
    node.run(UNLOAD)


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(**BOTH_MODES_DEBUG)
@each_card
def test_long_fuzz(node, index):
    """kmemleak triples the cost of a call, so it watches a shorter run."""
    reload_driver(node, SMALL_TABLES)
    use_vector_1(node, index)
    node.run("echo 0 >/sys/devices/system/cpu/cpu1/online")     # it is quicker
    with leaks.nothing_leaked(node, index):
        fuzz(node, seed=2, calls=3000, index=index)
        leaks.assert_checkers_silent(node)
        node.run("echo off >/sys/kernel/debug/kmemleak")
        fuzz(node, seed=3, calls=100_000, index=index)
    leaks.assert_checkers_silent(node, kmemleak=False)
