# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Working on one card of the guest that raw.BOTH_MODES describes."""

from faults import Card

DEVICES = "/sys/class/infiniband"
LOAD = "modprobe -a ib_uverbs ib_umad; modprobe ib_mthca"
ACTIVATE = """set -e
port=/sys/class/infiniband/$1/ports/1
grep -q ACTIVE $port/state ||
    opensm --once --timeout 2000 \
        --guid 0x$(cut -d: -f5- $port/gids/0 | tr -d :)
grep ACTIVE $port/state"""
TRAFFIC = """set -e
ip link set lo up
mthca-wire --rounds 1 --device $1 &
mthca-wire --rounds 1 --device $1 127.0.0.1
wait $!"""


def script(text, hca, netns=None):
    return [*["ip", "netns", "exec", netns] * bool(netns),
            "bash", "-c", text, "bash", hca.name]


def name_of(hca, netns=None):
    return hca.run(script(f"ls /sys/bus/pci/devices/{hca.address}/infiniband",
                          hca, netns), check=False).stdout.strip()


def load_for(hca, options=""):
    """Loads the driver afresh, with the other card left alone."""
    other = Card(hca.node, 1 - hca.index)
    override = f"/sys/bus/pci/devices/{other.address}/driver_override"
    hca.run(f"modprobe -r ib_mthca; echo none >{override}; "
            f"{LOAD} {options}; echo >{override}")


def with_defaults(node, index):
    """The driver is loaded afresh if the last test has left it otherwise."""
    if node.run(["ls", DEVICES], check=False).stdout != "mthca0\nmthca1\n":
        node.run(f"modprobe -r ib_mthca; {LOAD}")
    return Card(node, index)
