# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The debug kernel's DMA checks pass correct programs, and find faults."""

import base64
import lzma
import subprocess

import pytest

from launcher import builds, sandbox

pytestmark = [pytest.mark.ib_cluster(kernel="debug", bring_up=False),
              pytest.mark.spoils]

UNLOAD = "killall -qw -KILL opensm; modprobe -r ib_mthca"
# More than seven draw a second kind of warning.
REGISTER_TEN_TIMES = """from ctypes import *
verbs = CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = POINTER(c_void_p)
for name in "open_device", "alloc_pd", "reg_mr":
    getattr(verbs, f"ibv_{name}").restype = c_void_p
context = verbs.ibv_open_device(c_void_p(verbs.ibv_get_device_list(None)[0]))
pd, memory = verbs.ibv_alloc_pd(c_void_p(context)), create_string_buffer(8)
for _ in range(10):
    assert verbs.ibv_reg_mr(c_void_p(pd), memory, c_size_t(8), 1)"""
CONNECT_NVME = """set -e
modprobe -a ib_ipoib nvmet-rdma nvme-rdma
ip address add 198.51.100.1/24 dev ib0 && ip link set ib0 up
until ip link show ib0 | grep -q LOWER_UP; do sleep 0.2; done
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/nvmet
mkdir subsystems/disk ports/1
echo 1 >subsystems/disk/attr_allow_any_host
for setting in trtype=rdma adrfam=ipv4 traddr=198.51.100.1 trsvcid=4420; do
    echo ${setting#*=} >ports/1/addr_${setting%=*}
done
ln -s $PWD/subsystems/disk ports/1/subsystems/
nvme connect -t rdma -a 198.51.100.1 -n disk -i 1 -Q 16 -k 600
nvme disconnect -n disk
rm ports/1/subsystems/disk"""
# It has our driver's name.
FAULTY_MODULE = """cd /out
echo 'obj-m := ib_mthca.o' >Kbuild
cat >ib_mthca.c <<END
#include <linux/module.h>
#include <linux/pci.h>
static int maps;
module_param(maps, int, 0);
static int __init plant(void)
{
    struct device *dev = &pci_get_device(0x15b3, PCI_ANY_ID, NULL)->dev;
    void *buffer = kmalloc(64, GFP_KERNEL);
    dma_addr_t address = 0x1000;

    while (maps--) {
        address = dma_map_single(dev, buffer, 64, DMA_FROM_DEVICE);
        dma_mapping_error(dev, address);
    }
    dma_unmap_single(dev, address, 64, DMA_FROM_DEVICE);
    return -EDOM;
}
module_init(plant);
MODULE_DESCRIPTION("Unmaps once, however often it has mapped");
MODULE_LICENSE("GPL");
END
make -s -C /in/kernel/headers M=/out && strip --strip-debug ib_mthca.ko"""


def reports(node):
    return int(node.run("cat /sys/kernel/debug/dma-api/error_count").stdout)


def test_others_overlaps_pass_and_hide_no_later_fault(node, tmp_path):
    node.run(f"{UNLOAD}; rdma-up fast_reg=1")
    for correct in ["python3", "-c", REGISTER_TEN_TIMES], CONNECT_NVME:
        before = reports(node)
        node.run(correct)
        assert reports(node) > before
        assert not node.complaints()

    subprocess.run(sandbox.command(
        ["bash", "-ec", FAULTY_MODULE], write={"/out": tmp_path},
        read={"/in/kernel": builds.kernel("debug")}), check=True)
    module = lzma.compress((tmp_path / "ib_mthca.ko").read_bytes())
    node.run(f"{UNLOAD} && echo {base64.b64encode(module).decode()} | "
             "base64 -d | xz -d >/tmp/faulty.ko")
    for maps, fault in (0, "has not allocated"), (2, "overlapping mappings"):
        node.run(f"insmod /tmp/faulty.ko maps={maps}", check=False)
        [complaint] = node.complaints()
        assert fault in complaint.splitlines()[1]
