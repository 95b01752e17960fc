# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The patches of compat/no-remote-invalidation, as seen on the cable."""

import subprocess

import pytest

from bench.consumers import ISER, NFS, NVME
from launcher import builds, cache, sandbox
from storage import FAST_PAIR, move_data, send_file, session

# A boot of their own, where no server keeps a client's module in use
pytestmark = [pytest.mark.full,
              pytest.mark.ib_cluster(**FAST_PAIR, memory=1024)]

PATCHES = "compat/no-remote-invalidation"
BUILD = f"""
mkdir /tmp/linux && cd /in/linux
cp -r --parents net/sunrpc drivers/{{nvme/host,infiniband/ulp/iser}} /tmp/linux
cd /tmp/linux
cat /src/{PATCHES}/*.patch | patch -p1
echo 'obj-m := nvme-rdma.o
nvme-rdma-y := rdma.o' >drivers/nvme/host/Makefile
for folder in net/sunrpc/xprtrdma drivers/{{nvme/host,infiniband/ulp/iser}}; do
    make -s -C /in/kernel/headers M=$PWD/$folder -j$(nproc) KCFLAGS=-g0 \\
        CONFIG_DEBUG_INFO_BTF_MODULES=
    cp $folder/*.ko /out
done"""

SEND_ONLY = 4
NVME_READ, SGL_TYPE, KEYED_SGL, INVALIDATE = 2, 39, 0x40, 0x0f
NFS_MAGIC, NFS_OFFER = bytes.fromhex("f6ab0e18 01"), 0x01
ISER_NO_OFFER = 0x40


def packets(node, wanted, field):
    return list(map(bytes.fromhex, subprocess.check_output(sandbox.command(
        ["tshark", "-r", "/in/work/link.pcap", "--only-protocols",
         "frame,erf,infiniband,data", "-Y", wanted, "-T", "fields",
         "-e", field], read={"/in/work": node.work}), text=True).split()))


def connection_requests(node):
    field = "infiniband.cm.req.ip_cm.private"
    return packets(node, field, field)


def nfs_asks(node):
    return {bool(data[len(NFS_MAGIC)] & NFS_OFFER)
            for data in connection_requests(node)
            if data.startswith(NFS_MAGIC)}


def iser_asks(node):
    return {not data[0] & ISER_NO_OFFER for data in connection_requests(node)}


def nvme_asks(node):
    sends = packets(node, f"infiniband.bth.opcode == {SEND_ONLY}", "data.data")
    return {command[SGL_TYPE] == KEYED_SGL | INVALIDATE for command in sends
            if len(command) == 64 and command[0] == NVME_READ}


@pytest.fixture(scope="module")
def patched():
    kernel, linux = builds.kernel("distro"), builds.linux_source()
    return cache.entry(
        "patched-clients", cache.digest([PATCHES], [kernel.name, BUILD]),
        lambda out: sandbox.command(
            ["bash", "-ec", BUILD], write={"/out": out},
            read={"/in/kernel": kernel, "/in/linux": linux}))


@pytest.mark.parametrize("consumer, module, asks", [
    (NFS, "rpcrdma", nfs_asks), (NVME, "nvme-rdma", nvme_asks),
    (ISER, "ib_iser", iser_asks)], ids=["nfs", "nvme", "iser"])
def test_the_request_is_withheld(nodes, patched, consumer, module, asks):
    link = session(nodes, consumer)

    def captured():
        link.client.set("capture", "/out/link.pcap")
        with link.attached():
            move_data(link)
        link.client.set("capture", "")
        return asks(link.client)

    assert captured() == {True}
    send_file(link.client, patched / f"{module}.ko", "/tmp/patched.ko")
    link.client.run(f"until rmmod {module}; do sleep 1; done; "
                    "insmod /tmp/patched.ko")
    assert captured() == {False}
