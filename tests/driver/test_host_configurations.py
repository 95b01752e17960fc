# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every card, in the hosts and configurations that owners have."""

import re

import pytest

from fabric import copy_over_ipoib, ipoib, loopback_traffic
from launcher import Failure

pytestmark = pytest.mark.full
guests = pytest.mark.ib_cluster

DEVICE = "/sys/class/infiniband/mthca0"
MSIX_NAMES = {"ib_mthca-comp", "ib_mthca-async", "ib_mthca-cmd"}
TOPSPIN = "vendor-id=0x1867"


def case(card, *options, expect=(), **settings):
    return pytest.param(
        *expect or [card], id="-".join([card, *options]),
        marks=guests(card=card, card_options=options, **settings))


def read(node, *names):
    return node.run(["cat", *(f"{DEVICE}/{name}" for name in names)]
                    ).stdout.splitlines()


def interrupts(node):
    """Our handlers' names, each of which must end in the PCI address."""
    address = node.run(f"basename $(readlink {DEVICE}/device)").stdout.strip()
    return set(re.findall(rf"(ib_mthca\S*)@pci:{address}\b",
                          node.run("cat /proc/interrupts").stdout))


@pytest.mark.parametrize("device,hca_type", [
    case("tavor", TOPSPIN, expect=("0x5a44", "MT23108")),
    case("arbel-compat", TOPSPIN,
         expect=("0x6278", "MT25208 (MT23108 compat mode)")),
    case("arbel", TOPSPIN, expect=("0x6282", "MT25208")),
    case("sinai", TOPSPIN, expect=("0x6274", "MT25204")),
    case("sinai", TOPSPIN, "device-id=0x5e8c", expect=("0x5e8c", "MT25204")),
])
def test_topspin_ids(node, device, hca_type):
    assert read(node, "device/vendor", "device/device", "hca_type") == \
        ["0x1867", device, hca_type]
    loopback_traffic(node)


@guests(card="sinai", card_options=("device-id=0x5e8c", "msix-vectors=2"))
def test_mt24204_with_too_few_vectors(node):
    assert read(node, "device/device", "hca_type") == ["0x5e8c", "MT25204"]
    assert interrupts(node) == {"ib_mthca"}
    loopback_traffic(node)


@guests(card="tavor", card_options=("hide-ddr=on", "mute-msix=on"))
def test_hidden_ddr_and_silent_msix(node):
    assert int(read(node, "device/resource")[4].split()[0], 16) == 0
    assert interrupts(node) == {"ib_mthca"}
    loopback_traffic(node)


@guests(card="tavor", card_options=("bridge=on", "ddr-size=4G"))
def test_bridge_and_bars_above_4_gib(node):
    assert read(node, "device/../device") == ["0x5a46"]
    assert node.get("resets") > 0
    bars = [int(bar.split()[0], 16) for bar in read(node, "device/resource")]
    assert min(bars[2], bars[4]) >= 1 << 32
    assert interrupts(node) == MSIX_NAMES
    loopback_traffic(node)


@guests(cards=4)
def test_four_cards(node):
    links = node.run("readlink /sys/class/infiniband/mthca?/device").stdout
    assert len(set(links.split())) == 4
    assert links.split() == sorted(links.split())
    node.run("""set -e
        port=/sys/class/infiniband/mthca3/ports/1
        opensm --once --guid 0x$(cut -d: -f5- $port/gids/0 | tr -d :)
        grep ACTIVE $port/state""")
    for name in "mthca0", "mthca3":
        loopback_traffic(node, "--device", name)


@pytest.mark.parametrize("card", ["arbel", "arbel-compat"])
@guests(module_options=(
    "num_qp=3000", "rdb_per_qp=16", "num_cq=1024", "num_mcg=-1",
    "num_mpt=4096", "num_mtt=65536", "num_udav=512", "log_mtts_per_seg=9",
    "msi_x=0", "tune_pci=1", "fw_cmd_doorbell=1",
    "catas_reset_disable=1", "debug_level=1"))
def test_module_parameters(node, card):
    corrected = node.run(
        "cd /sys/module/ib_mthca/parameters && "
        "cat num_qp num_mcg log_mtts_per_seg").stdout
    assert corrected.split() == ["4096", "8192", "3"]
    limits = dict(re.findall(r"(\w+):\s+(\d+)\n",
                             node.run("ibv_devinfo -v").stdout))
    assert [limits[name] for name in (
        "max_qp", "max_qp_rd_atom", "max_cq", "max_mr", "max_mcast_grp")] == \
        ["3072", "16", "896", "4080", "8192"]
    assert interrupts(node) == {"ib_mthca"}
    assert "MaxReadReq 4096" in node.run("lspci -vv -d 15b3:").stdout
    loopback_traffic(node)

    # Only mem-free firmware offers the command doorbell.
    rung = node.get("doorbell-commands")
    assert (rung > 0) == (card == "arbel")
    node.run("echo 0 >/sys/module/ib_mthca/parameters/fw_cmd_doorbell")
    rung = node.get("doorbell-commands")
    node.run("ibv_devinfo")
    assert node.get("doorbell-commands") == rung


@guests(card="tavor", bring_up=False)
def test_tables_too_big_for_ddr(node):
    # Tests that share this boot leave the driver loaded.
    node.run("modprobe -r ib_mthca")
    with pytest.raises(Failure, match="failed with error -12"):
        node.run("rdma-up num_qp=1048576")


@guests(nodes=2, card_options=("checksum-offload=on",))
def test_ipoib_checksum_offload(nodes):
    ipoib(nodes)
    for features in nodes.run("ethtool -k ib0"):
        assert "rx-checksumming: on" in features
        assert "tx-checksumming: on" in features
    copy_over_ipoib(nodes)
    assert nodes[1].get("checksums") > 1000
