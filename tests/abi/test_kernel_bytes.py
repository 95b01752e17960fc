# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The driver gives the card no byte that it did not write, and makes no
misaligned access. The second is a field report: SIGBUS on SPARC."""

from contextlib import suppress

import pytest

import conformance
import poison
from fabric import copy_over_ipoib, ipoib, lid
from launcher import Failure
from sources import DRIVER

pytestmark = pytest.mark.spoils

LOAD_AND_TALK = ("modprobe -a ib_umad ib_mthca; "
                 "timeout 20 smpquery -D nodeinfo 0,1; true")


@pytest.mark.ib_cluster(**poison.POISONED_PAIR)
def test_nothing_unwritten_or_misaligned(nodes):
    """The model's strict mode finds stray bits that are less than a word."""
    for mode in "datagram", "connected":
        ipoib(nodes, mode)
        copy_over_ipoib(nodes)
        copy_over_ipoib(nodes, sender=0)
    for node, other in nodes, reversed(nodes):
        node.run(f"perfquery {lid(other)} 1")
        assert conformance.run(node, "-x 'ring.*'").failures == {}
    nodes.run("pkill -KILL opensm; modprobe -r ib_ipoib ib_mthca")


def plant(name, old, new, complaint):
    return pytest.param(complaint, marks=pytest.mark.ib_cluster(
        **poison.planted(f"{DRIVER}/{name}", old, new)))


@pytest.mark.full
@pytest.mark.ib_cluster(**poison.WATCHED, bring_up=False)
@pytest.mark.parametrize("complaint", [
    plant("verbs/port.c", "mthca_mad_request request = {}",
          "mthca_mad_request request", "poison: read 0xfefefefe"),
    plant("verbs/special.c", "\tif (imm)\n",
          "\theader->deth.qkey = *(__be32 *)kmalloc(64, GFP_ATOMIC);\n"
          "\tif (imm)\n", "poison: read 0x6b6b6b6b"),
    plant("verbs/special.c", "payload += wr->sg_list[i].length",
          "payload += *(u64 *)((void *)&wr->sg_list[i] + 4) >> 32",
          "invalid opcode"),
], ids=["stack-in-a-mailbox", "heap-on-the-wire", "misaligned-load"])
def test_a_planted_fault_is_found(node, complaint):
    with suppress(Failure):
        node.run(LOAD_AND_TALK)
    assert complaint in "\n".join(node.complaints())
