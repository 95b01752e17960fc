# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Kernel and userspace consumers, unmodified, between two nodes."""

import re
import signal

import pytest

from fabric import (CLIENT, SERVER, copy_over_ipoib, eventually, guid, ipoib,
                    lid, port, serve, tcp)

pytestmark = [pytest.mark.ib_cluster(nodes=2),
              pytest.mark.parametrize("card", ["arbel", "tavor"])]

GROUP = "239.1.2.3"
CM_LISTENER = "rdma resource show cm_id | grep LISTEN"

SRP_TARGET = """set -e
modprobe -a ib_srpt target_core_mod
mount -t configfs config /sys/kernel/config
cd /sys/kernel/config/target
mkdir -p core/rd_mcp_0/disk
echo rd_pages=4096 >core/rd_mcp_0/disk/control
echo 1 >core/rd_mcp_0/disk/enable
portal=srpt/0x$(tr -d : </sys/class/infiniband/mthca0/ports/1/gids/0)/tpgt_1
mkdir -p $portal/lun/lun_0 $portal/acls/{initiator}/lun_0
ln -s $PWD/core/rd_mcp_0/disk $portal/lun/lun_0/disk
ln -s $PWD/$portal/lun/lun_0 $portal/acls/{initiator}/lun_0/disk
echo 1 >$portal/enable"""

SRP_INITIATOR = """set -e
modprobe -a ib_srp sd_mod
until target=$(ibsrpdm -c | grep .); do sleep 1; done
echo "$target" >/sys/class/infiniband_srp/srp-mthca0-1/add_target
until [ -b /dev/sda ]; do sleep 0.2; done
head -c 4M /dev/urandom >/tmp/written
dd if=/tmp/written of=/dev/sda bs=256k oflag=direct
dd if=/dev/sda bs=64k count=64 iflag=direct | cmp - /tmp/written
echo 1 >/sys/block/sda/device/delete
rmmod ib_srp"""


@pytest.mark.parametrize("mode", ["connected", "datagram"])
def test_ipoib(nodes, card, mode):
    ipoib(nodes, mode)
    copy_over_ipoib(nodes)
    queues = nodes[1].run("rdma resource show qp").stdout
    assert ("type RC state RTS" in queues) == (mode == "connected")

    nodes.run("sysctl net.ipv4.icmp_echo_ignore_broadcasts=0")
    echo = nodes[1].run("ping -L -I ib0 -c 1 -w 60 -s 1400 -p c3 224.0.0.1")
    assert f"1408 bytes from {SERVER}" in echo.stdout
    assert "wrong data" not in echo.stdout


def test_rping(nodes, card):
    ipoib(nodes)
    _, output = serve(nodes, f"rping -s -a {SERVER} -C 10 -V", CM_LISTENER,
                      f"rping -c -a {SERVER} -C 10 -V -v")
    assert output.count("ping data: rdma-ping-") == 10


def test_ucmatose(nodes, card):
    ipoib(nodes)
    for output in serve(nodes, "ucmatose -c 4", CM_LISTENER,
                        f"ucmatose -c 4 -s {SERVER}"):
        assert "data transfers complete" in output
        assert "return status 0" in output


def test_mckey(nodes, card):
    ipoib(nodes)
    receiver = nodes[0].start(f"stdbuf -oL mckey -m {GROUP} -b {SERVER}")
    eventually(lambda: "joined" in receiver.stdout)
    sender = nodes[1].run(f"mckey -s -m {GROUP} -b {CLIENT}")
    for job in sender, nodes[0].wait(receiver):
        assert "data transfers complete" in job.stdout
        assert "return status 0" in job.stdout


def test_srp_disk(nodes, card):
    nodes[0].run(SRP_TARGET.format(initiator=f"0x{guid(nodes[1]):0>32}"))
    assert "4194304 bytes" in nodes[1].run(SRP_INITIATOR).stderr


@pytest.mark.parametrize("transport", ["rc_verbs", "ud_verbs"])
def test_ucx(nodes, card, transport):
    # It starts Open MPI even when told not to use it; keep that brief.
    command = ("OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_osc=sm "
               f"ucx_perftest -P 0 -d mthca0:1 -x {transport} -t am_bw "
               "-D bcopy -s 1024 -w 10 -n 200")
    _, output = serve(nodes, command, tcp(13337), f"{command} $PEER")
    assert re.search(r"^Final: +200 ", output, re.MULTILINE), output


@pytest.mark.parametrize("endpoint", ["msg", "dgram"])
def test_libfabric(nodes, card, endpoint):
    ipoib(nodes)
    command = f"fi_pingpong -p verbs -e {endpoint} -c -I 20 -S 1024"
    for output in serve(nodes, command, tcp(47592), f"{command} {SERVER}"):
        assert re.search(r"^1k +20 +=20 ", output, re.MULTILINE), output


def test_libfabric_rdm(nodes, card):
    """These run until they are killed, since libfabric can lose completions
    when two such ends part. A wrong byte or a failed request ends them."""
    def packets():
        return int(port(nodes[1], "counters/port_xmit_packets"))

    ipoib(nodes)
    command = ("FI_UNIVERSE_SIZE=64 exec fi_pingpong -p verbs -e rdm -c "
               "-I 1000000000 -S 1024")
    jobs = [nodes[0].start(command)]
    try:
        nodes[0].run(f"until {tcp(47592)}; do sleep 0.2; done")
        enough = packets() + 500
        jobs.append(nodes[1].start(f"{command} {SERVER}"))
        eventually(lambda: packets() > enough
                   or any(job.ended.is_set() for job in jobs))
        assert not any(job.ended.is_set() for job in jobs), [
            job.stderr for job in jobs]
    finally:
        for node, job in zip(nodes, jobs):
            node.agent.signal(job, signal.SIGKILL)
            node.wait(job, check=False)


def test_diagnostics(nodes, card):
    guids, lids = list(map(guid, nodes)), list(map(lid, nodes))
    run = nodes[1].run

    status = run("ibstat mthca0 1").stdout
    assert "State: Active" in status
    assert f"Base lid: {lids[1]}\n" in status
    assert f"Port GUID: 0x{guids[1]}" in status

    fabric = run("ibnetdiscover").stdout
    records = run("saquery NodeRecord").stdout
    for each in guids:
        assert f"({each.lstrip('0')})" in fabric
        assert re.search(rf"port_guid\.+0x{each}", records)

    def received():
        counters = run(f"perfquery {lids[0]} 1").stdout
        return int(re.search(r"PortRcvPkts:\.+(\d+)", counters)[1])

    assert 0 < received() < received()
