# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Unmodified services on two hosts that boot as Debian does.

The site's own package, built here, holds only their configuration.
"""

import subprocess

import pytest

from bench.variant import Variant
from launcher import TOP

SITE = {
    "DEBIAN/control": """Package: site
Version: 1
Architecture: all
Maintainer: mthca-ng
Depends: slurmd, slurmctld, slurm-client, munge, valkey-server
Description: a cluster's configuration
""",
    "DEBIAN/postinst": """#!/bin/sh
systemctl enable systemd-networkd
""",
    "etc/systemd/network/child.netdev": """
[NetDev]
Name=storage
Kind=ipoib
MACAddress=none
[IPoIB]
PartitionKey=0x0123
""",
    "etc/systemd/network/port.network": """
[Match]
Name=ibs1
[Network]
IPoIB=storage
LinkLocalAddressing=no
[Link]
RequiredForOnline=no
""",
    **{f"etc/systemd/network/child{node}.network": f"""
[Match]
Name=storage
Host=node{node}
[Network]
Address=203.0.113.{node + 1}/24
IPv6AcceptRA=no
LinkLocalAddressing=no
""" for node in range(2)},
    "etc/systemd/system/slurmctld.service.d/head.conf": """
[Unit]
ConditionHost=node0
""",
    "etc/slurm/slurm.conf": """
ClusterName=lab
SlurmctldHost=node0(203.0.113.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
ReturnToService=2
MessageTimeout=60
PropagateResourceLimitsExcept=MEMLOCK
NodeName=node[0-1] NodeAddr=203.0.113.[1-2]
PartitionName=all Nodes=ALL Default=YES
"""}
PARTITIONS = "Default=0x7fff,ipoib : ALL=full;\nx=0x0123,ipoib : ALL=full;\n"
BUILD = """dpkg-deb --root-owner-group -Zgzip --build site site.deb
mpicc -o ring /src/Documentation/examples/ring.c"""
BLOCK = 65536
MOUNT = "mount -t nfs -o vers=3,nolock,timeo=50 203.0.113.2:/srv /mnt"


def until(node, condition, timeout=600):
    """Like `eventually`, but a guest's crash ends the wait."""
    assert any(condition() for _ in node.turns(timeout)), "it never happened"


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systemd")
    for name, text in SITE.items():
        (file := folder / "site" / name).parent.mkdir(parents=True,
                                                      exist_ok=True)
        file.write_text(text)
    (folder / "site/DEBIAN/postinst").chmod(0o755)
    (folder / "partitions.conf").write_text(PARTITIONS)
    (folder / "opensm.conf").touch()
    # With fixed dates, each run finds the layer of the last.
    subprocess.run([TOP / "qemu/enter", "--share", folder, "env",
                    "SOURCE_DATE_EPOCH=1", "sh", "-ec", BUILD], check=True,
                   stdin=subprocess.DEVNULL)
    return Variant(nodes=2, cpus=1, switch=True, systemd=True, share=folder,
                   packages=(str(folder / "site.deb"),),
                   opensm=folder / "opensm.conf")


@pytest.fixture
def nodes(guests, config):
    return guests.provide(config)


def succeeds(node, command):
    try:
        until(node, lambda: not node.run(command, check=False).status, 240)
    except AssertionError:
        pytest.fail(node.run(f"{command} 2>&1; journalctl -n 60").stdout)


def bytes_sent(node):
    return 4 * int(node.run(
        "cat /sys/class/infiniband/*/ports/1/counters/port_xmit_data").stdout)


def srun(nodes):
    succeeds(nodes[0], "[ $(sinfo -hN -t idle | wc -l) = 2 ]")
    before = bytes_sent(nodes[1])
    assert sorted(nodes[0].run(
        "runuser -u user -- srun -N 2 --mpi=pmi2 ./ring", timeout=600
    ).stdout.splitlines()) == [
        f"rank {rank} on node{rank} received 1 MiB from rank {1 - rank}"
        for rank in range(2)]
    assert bytes_sent(nodes[1]) - before > 2**20


def test_the_boot_is_debians(nodes):
    for node in nodes:
        assert node.run("systemctl --failed --no-legend").stdout == ""
        assert node.run("cd /sys/class/infiniband; ls; "
                        "cat /proc/1/comm */node_desc").stdout.split() == [
            "ibp1s0", "systemd", f"node{node.number}", "ibp1s0"]
    assert nodes[0].run("runuser -u user ssh node1 hostname"
                        ).stdout == "node1\n"
    assert nodes[0].run("valkey-cli ping").stdout == "PONG\n"


def test_networkd_has_made_the_partitions_child(nodes):
    succeeds(nodes[0], "ping -c 1 203.0.113.2")
    for link in nodes.run("ip -d link show storage"):
        assert "storage@ibs1" in link and "pkey 0x8123" in link


def test_slurm_runs_the_users_job_over_infiniband(nodes):
    srun(nodes)


@pytest.mark.spoils
def test_a_node_loses_power_under_nfs_and_mpi_and_rejoins(nodes):
    client, server = nodes
    server.run("""set -e
        echo '/srv 203.0.113.1(rw,no_root_squash,no_subtree_check)' \\
            >/etc/exports
        systemctl enable --now nfs-server
        sync""")
    succeeds(client, MOUNT)
    writer = client.start(f"checked-io write {BLOCK} 20000 1 /mnt/file")
    job = client.start(
        "while mpirun -hosts node0,node1 mpi-collectives; do :; done")

    def written():
        return int(("0 " + writer.stdout.rpartition("\n")[0]).split()[-1])

    until(client, lambda: written() > 10 and "ok on 2" in job.stdout)
    server.power_off()
    acknowledged = written()
    server.power_on()
    until(client, lambda: written() > acknowledged + 10)
    for running in writer, job:
        client.agent.signal(running, 9)
        client.wait(running, check=False)
    assert "wrong" not in job.stderr + writer.stderr
    server.run(f"checked-io read {BLOCK} {written()} 1 /srv/file")
    assert server.run("echo $BOOT; systemctl --failed --no-legend"
                      ).stdout == "1\n"
    srun(nodes)
