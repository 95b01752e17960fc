# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Paths that real hosts take and the usual guest does not: INTx, hidden DDR,
DDR above 4 GiB, memory above 4 GiB, and port 2."""

import signal

import pytest

import conformance
from conformance import CHECKSUMS
from fabric import eventually, guid, port, serve, tcp
from launcher.ping import until_answered

# A BAR of 4 GiB can lie only above 4 GiB.
CARDS = {"mem-free": (),
         "hidden-ddr": ("type=tavor", "hide-ddr=on"),
         "high-ddr": ("type=arbel-compat", "ddr-size=4G")}
ODD_HOST = pytest.mark.ib_cluster(
    cards=len(CARDS), memory=3072, bring_up=False, card_options=(
        "partner-port=2", *(f"card{index}.{option}" for index, options
                            in enumerate(CARDS.values())
                            for option in options)))

ACTIVATE = """set -e
modprobe -a ib_uverbs ib_umad
modprobe ib_mthca msi_x=0
port=/sys/class/infiniband/$1/ports/2
test -d $port
opensm --once --timeout 10000 --guid 0x$(cut -d: -f5- $port/gids/0 | tr -d :)
until grep -q ACTIVE $port/state; do sleep 0.1; done"""

IB1_UP = """set -e
modprobe ib_ipoib
ip link set ib1 down
echo {mode} >/sys/class/net/ib1/mode
ip address replace 203.0.113.$((NODE + 1))/24 dev ib1
ip link set ib1 up
""" + until_answered("-q -c 1 203.0.113.$((2 - NODE))")


@ODD_HOST
@pytest.mark.parametrize("name", CARDS)
def test_conformance_on_port_2_with_intx(node, name):
    device = f"mthca{list(CARDS).index(name)}"
    node.run(["bash", "-c", ACTIVATE, "bash", device])
    folder = f"/sys/class/infiniband/{device}/device"
    assert not node.run(f"ls {folder}/msi_irqs", check=False).stdout
    ddr = int(node.run(f"sed -n 5p {folder}/resource").stdout.split()[0], 16)
    assert ddr >= 1 << 32 if name == "high-ddr" else ddr == 0
    node.run("grep '^1........-.*System RAM' /proc/iomem")

    results = conformance.run(
        node, f"--device {device} --ib-port 2 -x 'ring.*'")
    assert (results.failures, results.lacks) == ({}, {CHECKSUMS})


@pytest.mark.ib_cluster(nodes=2)
@pytest.mark.parametrize("card", ["arbel", "tavor"])
def test_ipoib_on_port_2(nodes, card):
    """ARP is multicast, and so has the port's own GID."""
    manager = nodes[0].start(["opensm", "--guid", f"0x{guid(nodes[0], 2)}",
                              "--timeout", "2000"])
    for node in nodes:
        eventually(lambda: port(node, "state", 2) == "4: ACTIVE")
    sent = nodes[1].run("head -c 256K /dev/urandom | tee /tmp/data | md5sum")
    for mode in "datagram", "connected":
        nodes.run(IB1_UP.format(mode=mode))
        received, _ = serve(
            nodes, "busybox nc -l -p 5001 -e sh -c 'cat >/tmp/data'; "
            "md5sum </tmp/data", tcp(5001),
            "busybox nc 203.0.113.1 5001 </tmp/data")
        assert received == sent.stdout

    nodes.run("ip address flush dev ib1; ip link set ib1 down")
    nodes[0].agent.signal(manager, signal.SIGKILL)
    for up in False, True:
        nodes[0].set("link2-up", up)
