# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A host reboots although a kernel consumer never lets go of its card."""

import pytest

import faults
from fabric import eventually
from faults import Card
from storage_rig import Rig

pytestmark = [pytest.mark.spoils,
              pytest.mark.ib_cluster(cpus=1, module_options=("fast_reg=1",))]

# All but a recovery hold the lock that the kernel takes to shut a device down.
WAITERS = {
    "nobody": None,
    "recovery": Card.die,
    "rmmod": lambda card: card.node.start("rmmod ib_mthca"),
    "reset": lambda card: card.node.start(
        f"echo 1 >/sys/bus/pci/devices/{card.address}/reset"),
    "pci-error": lambda card: card.report_pci_error("DLP"),
}


@pytest.mark.parametrize("waiter", [
    pytest.param(name, marks=[pytest.mark.full] * (name != "rmmod"))
    for name in WAITERS])
def test_reboot_waits_for_no_consumer(node, waiter):
    rig = Rig(node, "distro")
    rig.run("rig_open")
    if WAITERS[waiter]:
        WAITERS[waiter](rig.card)
        eventually(lambda: not node.run("rdma dev").stdout)
    faults.reboot(node)
    assert rig.card.get("resets") == 1
