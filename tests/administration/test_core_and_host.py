# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where the driver meets the RDMA core and the host, in both modes."""

import errno
import re

import pytest

import sources
from fabric import eventually, running
from faults import DRIVER, Card, Log
from raw import BOTH_MODES, SMALL_TABLES, each_card, raw
from two_cards import (ACTIVATE, DEVICES, TRAFFIC, load_for, name_of, script,
                       with_defaults)

pytestmark = [pytest.mark.ib_cluster(**BOTH_MODES), each_card]

# Opening issm changes the capability mask, of which firmware sends a trap.
CAUSE_A_TRAP = """cd /sys/class/infiniband_mad
for file in $(dirname $(grep -lx $1 issm*/ibdev)); do
    : </dev/infiniband/$file
done"""
QUERY_DEV_LIM, MAD_IFC = 0x03, 0x24


def reset(hca):
    log = Log(hca.node)
    hca.die()
    log.wait("MT2.*, firmware")
    return str(log)


@pytest.fixture
def hca(node, index):
    return with_defaults(node, index)


@pytest.fixture
def active(hca):
    hca.run(script(ACTIVATE, hca))
    return hca


def test_a_directed_route_trap_is_dropped(active):
    active.run(["directed-trap", active.name], timeout=60)
    assert "ACTIVE" in active.node.wait(active.query(), 60).stdout


def test_doorbell_pages_are_limited(hca):
    def mapped(memlock):
        report = hca.run(raw(f"record-pages {memlock}", hca.index)).stdout
        [(pages, failure)] = set(re.findall(r"(\d+) pages, errno (\d+)",
                                            report))
        return int(pages), int(failure)

    # The session's ring takes 2 pages. Tavor mode has no doorbell pages.
    assert mapped(10) == [(8, errno.ENOMEM), (64, 0)][hca.index]
    assert mapped(1000) == [(62, errno.ENOMEM), (64, 0)][hca.index]


def test_an_error_reply_of_firmwares_is_not_believed(active):
    active.set("bend-answers", f"{MAD_IFC}:4:{0x001c0000}")
    refused = active.node.wait(active.query(), check=False)
    active.set("bend-answers", "")
    assert "Input/output error" in refused.stderr
    assert "ACTIVE" in active.node.wait(active.query()).stdout


def test_the_card_works_in_a_container_and_comes_back(hca):
    hca.run("rdma system set netns exclusive && ip netns add box && "
            f"rdma dev set {hca.name} netns box")
    assert (name_of(hca), name_of(hca, "box")) == ("", hca.name)
    for step in ACTIVATE, CAUSE_A_TRAP, TRAFFIC:
        hca.run(script(step, hca, "box"))

    hca.run("ip netns delete box")
    eventually(lambda: hca.run(f"ibv_devinfo -d {hca.name}",
                               check=False).status == 0)
    for step in ACTIVATE, CAUSE_A_TRAP, TRAFFIC:
        hca.run(script(step, hca))
    hca.unbind()
    hca.bind()
    hca.run("until rdma system set netns shared; do sleep 0.2; done")


@pytest.mark.parametrize("kept", [
    pytest.param(False, id="old-kernel"),
    pytest.param(True, id="new-kernel", marks=[
        pytest.mark.full,
        pytest.mark.ib_cluster(system="unstable", kernel="unstable")])])
def test_a_reset_in_a_container(hca, kept):
    hca.run("rdma system set netns exclusive && ip netns add box && "
            f"rdma dev set {hca.name} netns box")
    log = reset(hca)
    assert name_of(hca, "box" if kept else None) == hca.name
    assert ("cannot put the card back" in log) != kept
    hca.run("ip netns delete box && "
            "until rdma system set netns shared; do sleep 0.2; done")
    eventually(lambda: name_of(hca) == hca.name)


def test_name_and_description_outlast_a_reset(hca):
    name = "rack%s-%d"
    hca.run(f"rdma dev set {hca.name} name '{name}' && "
            f"printf 'rack 7' >'{DEVICES}/{name}/node_desc'")
    reset(hca)
    assert name_of(hca) == name
    assert hca.run(["cat", f"{DEVICES}/{name}/node_desc"]).stdout == "rack 7\n"


def test_a_greedy_user_leaves_the_kernel_a_reserve(node, index):
    hca = Card(node, index)
    hca.run("modprobe -r ib_ipoib")
    load_for(hca, f"{SMALL_TABLES} num_qp=2048 num_cq=1024 num_mpt=2048")
    with running(hca.node, raw("hoard", hca.index)) as job:
        assert job.stdout == "ready\n", job.stderr
        hca.run("modprobe ib_ipoib recv_queue_size=16 send_queue_size=16")
        interfaces = hca.run(f"ls /sys/bus/pci/devices/{hca.address}/net")
        srqs = hca.get("srqs")
        hca.run("modprobe -r ib_ipoib")
        # Connected mode has one for each interface.
        assert srqs - hca.get("srqs") == 2
    assert len(interfaces.stdout.split()) == 2


@pytest.mark.parametrize("options, message, works", [
    ("num_mcg=131072", "num_mcg=131072 is out of range.* 2 to 65536",
     "num_mcg=65536 num_mtt=262144"),
    ("num_mtt=64", "num_mtt=64 is out of range.* 128 to", "num_mtt=128"),
    ("num_qp=16777216 rdb_per_qp=16", "rdb_per_qp=16 is out of .* 1 to 8",
     None),
], ids=["num_mcg", "num_mtt", "rdb_per_qp"])
def test_a_refused_size_is_named_with_its_limit(
        node, index, options, message, works):
    hca, log = Card(node, index), Log(node)
    load_for(hca, options)
    assert re.search(f"{hca.address}: {message}", str(log)), str(log)
    assert not name_of(hca)
    if works:
        load_for(hca, works)
        assert name_of(hca)


def test_tables_that_do_not_fit_are_named(node, index):
    hca, log = Card(node, index), Log(node)
    if index == 0:      # 1 GiB of ICM
        hca.set("bend-answers",
                f"{QUERY_DEV_LIM}:0xa0:0/{QUERY_DEV_LIM}:0xa4:{2**30}")
    load_for(hca, "num_qp=4194304")
    hca.set("bend-answers", "")
    limit = [1048576, 65536][hca.index]
    assert f"num_qp=4194304 can be at most {limit}" in str(log)
    load_for(hca, f"num_qp={limit}")
    assert name_of(hca)


def test_stopping_the_card_cancels_a_recovery(hca):
    log, resets = Log(hca.node), hca.get("resets")
    hca.set("firmware-silent", 2)
    hca.die()
    eventually(lambda: hca.get("resets") > resets)
    hca.run(f"echo {hca.address} >{DRIVER}/unbind", timeout=30)
    assert "its start was cancelled" in str(log)
    hca.bind()


# A manual recovery ends, and the card dies before devlink hears of it.
DIES_AGAIN = (f"{sources.DRIVER}/devlink.c", "\tif (err == -EBUSY)\n", """
    struct mthca_card *card = devlink_health_reporter_priv(reporter);

    if (!context && !err) {
        mthca_fw_kill(&card->dev->hca.fw, "planted");
        msleep(2000);
    }
    if (err == -EBUSY)
""")


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(driver_edits=(DIES_AGAIN,))
def test_a_death_as_a_manual_recovery_ends_is_noticed(hca):
    with hca.kept_dead():
        log = Log(hca.node)
        hca.die()
        log.wait("not resetting the card")
        hca.devlink("recover")
        eventually(lambda: hca.health() == "error", 30)


@pytest.mark.full
@pytest.mark.spoils
def test_a_card_whose_bus_does_not_recover_is_shown_as_failed(hca):
    log = Log(hca.node)
    hca.set("pci-link-up", False)
    hca.node.qmp("human-monitor-command", **{
        "command-line": f"pcie_aer_inject_error slot{hca.index} DLP"})
    # The PCI core waits only for a PCIe card; it leaves others to the driver.
    waited_for = hca.index == 0
    log.wait("device recovery failed" if waited_for else
             "cannot reset the chip: -ENODEV")
    assert hca.health() == "error"
    assert "PCI error" in hca.devlink("diagnose")
    refusal = hca.run(f"devlink health recover {hca.reporter}", check=False)
    assert ("until its PCI bus has recovered" if waited_for else
            "No such device") in refusal.stderr
