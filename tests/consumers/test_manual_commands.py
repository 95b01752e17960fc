# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The manual's commands, as they stand there, on hosts like its readers'.

These have systemd, so udev renames the device and IPoIB's interfaces, and
loads the modules that rdma-core asks for. All share one boot.
"""

import re
import shlex
import subprocess

import pytest

from faults import Card, Log
from halves import PAIR
from launcher import TOP
from manual import examples, follow, run_example

# storage.md asks for the option.
hosts = pytest.mark.ib_cluster(**PAIR, systemd=True,
                               module_options=("fast_reg=1",))

SOURCE = "Documentation/examples/ring.c"
RING = [f"rank {rank} on node{rank} received 1 MiB from rank {1 - rank}"
        for rank in (0, 1)]
REFUSED_PROGRAM = """#!/bin/sh
mthca-conformance --no-fork modify.refuses.* post.full_send_queue"""
BACK_TO_STOCK = """set -e
mkdir -p /tmp/build
ln -sf $(modinfo -n ib_mthca) /tmp/build/ib_mthca.ko
rm /run/modprobe.d/guest.conf
rmmod ib_mthca
insmod /lib/modules/$(uname -r)/kernel/drivers/infiniband/hw/mthca/*
rdma-up"""


def install(nodes, path, text):
    nodes.run(f"install -D /dev/stdin /tmp/{path} <<<{shlex.quote(text)}")


def has_our_driver(node):
    return "O" in node.run("cat /sys/module/ib_mthca/taint").stdout


def bytes_sent(node):
    return 4 * int(node.run(
        "cat /sys/class/infiniband/*/ports/1/counters/port_xmit_data").stdout)


@hosts
def test_udev_has_renamed_them(nodes):
    """Or else the other tests would show nothing of that."""
    for names in nodes.run("cd /sys/class/infiniband && ls . */device/net"):
        assert "ibp" in names and not re.search(r"mthca0|\bib0", names)


@hosts
@pytest.mark.parametrize("heading, expected, least_bytes", [
    ("IPoIB", ["1 received"], 0), ("MPICH", RING, 2**20),
    ("Open MPI", RING, 2**20), ("UCX", ["Final:"], 200 * 1024)],
    ids=["ipoib", "mpich", "open-mpi", "ucx"])
def test_applications(nodes, heading, expected, least_bytes):
    install(nodes, SOURCE, (TOP / SOURCE).read_text())
    before = bytes_sent(nodes[1])
    output = follow(nodes, "applications.md", heading)
    assert all(line in output for line in expected), output
    assert bytes_sent(nodes[1]) - before > least_bytes


@hosts
def test_libfabric(nodes):
    follow(nodes, "applications.md", "IPoIB")
    before = bytes_sent(nodes[1])
    output = follow(nodes, "applications.md", "libfabric")
    assert re.search(r"^1k +20 +=20 ", output, re.MULTILINE), output
    assert bytes_sent(nodes[1]) - before > 20 * 1024


@hosts
def test_nvme(nodes):
    follow(nodes, "applications.md", "IPoIB")
    output = follow(nodes, "storage.md", "An NVMe disk")
    assert re.search(r"/dev/nvme\d+n1 .* 1.07 +GB", output), output


@hosts
def test_nfs(nodes):
    follow(nodes, "applications.md", "IPoIB")
    assert "proto=rdma" in follow(nodes, "storage.md", "An NFS export")
    assert nodes[0].run("cat /srv/example/greeting").stdout == "hello\n"


@hosts
def test_asking_why_a_verb_was_refused(nodes):
    install(nodes, "my-program", REFUSED_PROGRAM)
    driver, provider = (run_example(nodes[1], example) for example in examples(
        "troubleshooting.md", "Why was a verb refused?"))
    assert re.search(r"ib_mthca .* but can be", driver.stdout)
    assert "the send queue is full" in provider.stderr


@hosts
@pytest.mark.spoils
def test_a_first_try_and_a_recovery_by_hand(nodes):
    node = nodes[1]
    node.run(BACK_TO_STOCK)
    assert not has_our_driver(node)
    node.run("dmesg --clear")
    cautious, usual = examples("first-try.md", "Trying it safely")
    assert re.search("MT2.*, firmware .*, MSI-X",
                     run_example(node, cautious).stdout)
    run_example(node, usual)
    assert has_our_driver(node)
    node.run("cd /tmp && rdma-up && mthca-check device")

    card, log = Card(node), Log(node)
    node.run("echo 1 >/sys/module/ib_mthca/parameters/catas_reset_disable")
    card.die()
    log.wait("not resetting the card")
    [by_hand] = examples("faults.md", "When a card stops")
    assert "catastrophic error" in run_example(node, by_hand).stdout
    node.run("cd /tmp && rdma-up && mthca-check device")


@pytest.mark.full
def test_the_example_for_guests():
    [example] = examples("applications.md", "Trying them without a card")
    output = subprocess.check_output(example, shell=True, cwd=TOP, text=True,
                                     stdin=subprocess.DEVNULL)
    assert sorted(output.splitlines()) == RING
    assert (TOP / "build/ring.pcap").stat().st_size > 2 * 2**20
