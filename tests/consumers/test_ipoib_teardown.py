# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""IPoIB's teardown race, its cure, and our work-around for want of that."""

import subprocess

import pytest

from bench.variant import Variant
from fabric import ipoib
from launcher import builds, cluster, sandbox

pytestmark = pytest.mark.full

# The delay makes IPoIB lose its race every time.
BUILD = """
folder=drivers/infiniband/ulp/ipoib
mkdir /tmp/linux && cd /tmp/linux
(cd /in/linux && cp -r --parents $folder /tmp/linux)
sed -i '/^static void ipoib_cm_tx_reap(.*)$/,/^}/s/.*netif_tx_lock_bh/\
msleep(3000); &/' $folder/ipoib_cm.c
grep -q 'msleep(3000)' $folder/ipoib_cm.c
build() {
    make -s -C /in/kernel/headers M=$PWD/$folder -j$(nproc) KCFLAGS=-g0 \
        CONFIG_DEBUG_INFO_BTF_MODULES=
    cp $folder/ib_ipoib.ko /out/$1.ko
}
build racy
patch -p1 </src/compat/ipoib-teardown.patch
build cured"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    out = tmp_path_factory.mktemp("ipoib")
    subprocess.run(sandbox.command(
        ["bash", "-ec", BUILD], write={"/out": out},
        read={"/in/kernel": builds.kernel("distro"),
              "/in/linux": builds.linux_source()}), check=True)
    return out


@pytest.mark.parametrize("driver, module, leaks", [
    ("stock", "racy", True), ("stock", "cured", False), ("ng", "racy", False)])
def test_unloading_with_a_connection(guests, modules, driver, module, leaks):
    guests.stop()
    with cluster.boot(Variant(driver=driver, nodes=2, share=modules)) as nodes:
        nodes[1].run(f"modprobe ib_cm && insmod /share/{module}.ko")
        ipoib(nodes, "connected")
        nodes[1].run("until rdma resource show qp | grep 'RC state RTS'; "
                     "do sleep 0.2; done")
        nodes[1].run("rmmod ib_ipoib")
        complaints = "\n".join(nodes.complaints())
        # That is where a CQ that is still in use cannot be destroyed.
        assert ("ipoib_transport_dev_cleanup" in complaints) == leaks, \
            complaints
        assert leaks or not complaints
