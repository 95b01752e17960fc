# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A program that only polls and posts learns that its card has stopped.

These do not suit the debug kernel. Once a process with a doorbell page has
forked, lockdep reports the RDMA core's disassociation_lock against mmap_lock.
"""

from contextlib import contextmanager

import pytest

import faults
from fabric import eventually

pytestmark = [pytest.mark.ib_cluster(cpus=1, bring_up=False),
              pytest.mark.spoils]


@contextmanager
def program_is_told(node):
    job = node.start(["outlive-card"])
    eventually(lambda: "ready" in job.stdout or job.ended.is_set())
    assert not job.ended.is_set(), job.stdout + job.stderr
    yield
    node.wait(job, faults.PROMPTLY)


def running_card(node):
    node.run("modprobe -a ib_mthca ib_uverbs")
    eventually(lambda: not node.run("ibv_devinfo", check=False).status)
    return faults.Card(node)


CARDS = ["arbel", pytest.param("tavor", marks=pytest.mark.full)]


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("fault", [
    faults.function_reset, faults.unbind, faults.surprise_removal])
def test_told_of(node, card, fault):
    hca = running_card(node)
    with program_is_told(node):
        fault(hca)


@pytest.mark.parametrize("card", CARDS)
def test_told_of_a_card_that_stays_dead(node, card):
    hca = running_card(node)
    with hca.kept_dead(), hca.restarting("parity") as log:
        with program_is_told(node):
            hca.die()
        log.wait("not resetting the card")
        hca.devlink("recover")


@pytest.mark.full
@pytest.mark.ib_cluster(system="debian12-i386")
def test_a_32_bit_program_is_told(node, native):
    """That guest has none of the scenarios' programs."""
    program = native("--root", "debian12-i386", "sh", "-ec", """
        cc -D_GNU_SOURCE -Iuserspace/tools -o /tmp/program \
            tests/programs/outlive-card.c userspace/tools/common/*.c -libverbs
        base64 /tmp/program""").stdout
    job = node.start("cd /usr/local/bin && base64 -d >outlive-card && "
                     "chmod +x outlive-card", stdin=True)
    for text in program, "":
        node.agent.feed(job, text.encode())
    node.wait(job)

    hca = running_card(node)
    with program_is_told(node):
        faults.function_reset(hca)
