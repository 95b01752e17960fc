# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The make targets that the README gives."""

import subprocess

import pytest

from halves import driver_in_use
from launcher import TOP

COPY = """cp -r Makefile Kbuild VERSION compat drivers include packaging \\
    userspace /tmp/ &&
cd /tmp && make -j2 KDIR=$(echo /lib/modules/*/build) &&
ls build build/provider"""

# ibv_wr_send(), which -N selects, is something that stock's provider lacks.
BUILD_AND_USE = """set -e
mkdir /root/checkout
cp -r Makefile Kbuild VERSION compat drivers include packaging userspace \\
    /root/checkout
cd /root/checkout
make
modprobe ib_uverbs
insmod build/ib_mthca.ko
rdma-up
export RDMAV_DRIVERS=$PWD/build/provider/libmthca
ibv_rc_pingpong -c -e -N &
NODE=1 guest-pair ibv_rc_pingpong -c -e -N
wait $!"""


def make(*argv, folder=TOP):
    return subprocess.run(["make", *argv], cwd=folder, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)


def test_demo():
    result = make("demo")
    assert result.returncode == 0, result.stdout + result.stderr
    for expected in ("/updates/ib_mthca.ko", "/opt/mthca-ng/libmthca",
                     "PORT_ACTIVE", "1000 iters in", "RDMA_Write BW Test"):
        assert expected in result.stdout


@pytest.mark.host
def test_make_builds_both_halves(native):
    products = native("bash", "-c", COPY).stdout.split()
    assert {"ib_mthca.ko", "libmthca-rdmav34.so"} <= set(products)


def test_missing_kernel_headers(tmp_path):
    result = make("-f", TOP / "Makefile", "module", "KDIR=/no/such folder",
                  folder=tmp_path)
    assert result.returncode != 0
    assert "no kernel headers in /no/such folder" in result.stderr


@pytest.mark.host
def test_unsupported_kernels(native):
    """Headers without sysfs_emit() that claim to be 99.12."""
    result = native("bash", "-c", f"""
        mkdir -p /tmp/old/linux
        sed 's/sysfs_emit(/renamed(/' >/tmp/old/linux/sysfs.h \\
            /usr/src/linux-headers-*-common/include/linux/sysfs.h
        export MAKEFLAGS='VERSION=99 NOSTDINC_FLAGS=-I/tmp/old'
        {COPY}""", check=False)
    assert result.returncode != 0
    assert "Linux 99.12 is newer than" in result.stdout
    assert "what the driver needs: sysfs_emit()\n" in result.stderr
    assert "too old" not in result.stderr


def test_folder_with_a_space(tmp_path):
    folder = tmp_path / "my driver"
    folder.mkdir()
    result = make("-f", TOP / "Makefile", "module", folder=folder)
    assert result.returncode != 0
    assert "path has a space" in result.stderr


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(driver="stock", provider="stock", share=TOP,
                        bring_up=False)
def test_plain_make_on_a_host_with_a_card(node):
    output = node.run(BUILD_AND_USE, timeout=7200).stdout
    assert output.count("1000 iters in") == 2
    assert driver_in_use(node) == "ng"
