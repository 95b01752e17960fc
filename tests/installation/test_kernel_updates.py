# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""dpkg installs a second kernel, natively, on a scratch host that has ours."""

import pytest

from halves import driver_in_use
from launcher.builds import LAB_VERSION
from scratch_host import (BREAK_LINKER, CLONE, INSTALL_DEBS, INSTALL_KERNEL,
                          MAKE, PURGE_DEBS, build, scratch_host)

pytestmark = pytest.mark.host

KERNEL_DEBS = "/usr/src/second-kernel"
HEADERS = "/usr/src/linux-headers-*-common-rt/include"
# It depends on lsb-release, which it does not use on Debian.
OLDER_DKMS = "dpkg -i --force-confnew,depends /usr/src/dkms_3.0.*.deb"

# How to spoil the new kernel's headers, and what the update must then say
CHANGES = {
    "changed": (
        "sed -i 's/ib_register_device(struct ib_device .device,/"
        f"& int added,/' {HEADERS}/rdma/ib_verbs.h",
        "what the driver needs: ib_register_device()\n"),
    "too-old": (
        f"sed -i s/ib_umem_num_dma_blocks/not_yet/ {HEADERS}/rdma/ib_umem.h",
        "what the driver needs: ib_umem_num_dma_blocks()\n"),
    "unforeseen": (
        f"echo '#error unforeseen' >{HEADERS}/linux/iopoll.h",
        "error: #error unforeseen")}


@pytest.fixture
def host(tmp_path):
    with scratch_host(tmp_path) as host:
        host.run(CLONE)
        yield host


def assert_update_keeps_stock(host, change):
    spoil, cause = CHANGES[change]
    output = host.run(f"""dpkg --unpack {KERNEL_DEBS}/*.deb
                          {spoil}
                          dpkg --configure -a""")
    assert f"Linux {host.next_kernel} keeps the stock driver" in output
    assert cause in output and "too old" not in output
    assert host.run("dpkg --audit") == ""
    assert host.drivers(host.next_kernel) == ["stock", "stock"]
    assert host.drivers() == ["ng", "ng"]
    # As at each boot, on some distributions
    host.run(f"dkms autoinstall -k {host.next_kernel}")
    return output


def assert_the_next_boots_have_ours(host):
    host.make_disk()
    with host.boot("ng") as node:
        for _ in "first", "after a reboot":
            # Nothing but the initramfs has loaded a driver yet.
            assert driver_in_use(node) == "ng"
            assert "/updates/dkms/" in node.run("modinfo -n ib_mthca").stdout
            node.run("rdma-up")
            if node.boots == 1:
                node.reboot("busybox reboot")


def test_an_install_and_an_update_that_we_cannot_build_for(host):
    host.run(f"{MAKE} install PARTS=dkms")
    assert_the_next_boots_have_ours(host)
    assert_update_keeps_stock(host, "changed")


@pytest.mark.full
@pytest.mark.parametrize("dkms", ["true", OLDER_DKMS], ids=["dkms", "older"])
def test_failed_updates_and_then_good_ones(host, dkms):
    host.run(f"{dkms}; {MAKE} install PARTS=dkms")
    assert_update_keeps_stock(host, "too-old")
    output = assert_update_keeps_stock(host, "unforeseen")

    retry = output.split("To try again: sudo ")[1].splitlines()[0]
    host.run(f"dpkg --unpack {KERNEL_DEBS}/*-common-rt_*.deb; {retry}")
    assert host.drivers(host.next_kernel) == ["ng", "ng"]

    host.run("dpkg --purge "
             f"linux-{{image,headers}}-{{rt-amd64,{host.next_kernel}}}")
    assert host.run("ls /lib/modules").split() == [host.kernel]
    assert "keeps the stock driver, " not in host.run(INSTALL_KERNEL)
    assert host.drivers(host.next_kernel) == ["ng", "ng"]


@pytest.mark.full
def test_an_upgrade_that_builds_for_one_kernel_only(host):
    host.run(f"{INSTALL_KERNEL}; {MAKE} install PARTS=dkms")
    host.run(f"dkms install mthca-ng/{LAB_VERSION} -k {host.kernel}")
    spoil, cause = CHANGES["changed"]
    output = host.run(f"{spoil}; {MAKE} install PARTS=dkms")
    assert f"Linux {host.next_kernel} keeps the earlier version" in output
    assert cause in output
    for kernel in host.kernel, host.next_kernel:
        assert host.drivers(kernel) == ["ng", "ng"]
    host.run("/usr/local/sbin/mthca-uninstall")
    for kernel in host.kernel, host.next_kernel:
        assert host.drivers(kernel) == ["stock", "stock"]


@pytest.mark.full
def test_a_kernel_without_headers(host):
    advice = "unless you run: sudo apt install linux-headers-rt-amd64\n"
    assert "unless you run" not in host.run(f"{MAKE} install PARTS=dkms")
    output = host.run(f"dpkg -i {KERNEL_DEBS}/linux-image-*.deb")
    assert f"{host.next_kernel} keeps the stock driver until" in output
    assert advice in output
    assert advice in host.run(f"{MAKE} install PARTS=dkms")
    assert "keeps the stock driver until" in host.run(
        f"/usr/lib/kernel/install.d/*mthca-ng.install add {host.next_kernel}")
    host.run(f"dpkg -i {KERNEL_DEBS}/linux-headers-*.deb")
    assert host.drivers(host.next_kernel) == ["ng", "ng"]


@pytest.mark.full
def test_the_package_never_leaves_dpkg_stuck(tmp_path):
    build("deb")
    with scratch_host(tmp_path) as host:
        output = host.run(f"""dpkg --purge linux-headers-amd64
                              {BREAK_LINKER}
                              {INSTALL_DEBS}""")
        assert f"Linux {host.kernel} keeps the stock driver, because" in output
        assert "sudo apt install linux-headers-amd64\n" in output
        assert host.run("dpkg --audit") == ""
        assert host.drivers() == ["stock", "stock"]
        host.run("dpkg-reconfigure mthca-ng-dkms")
        assert_update_keeps_stock(host, "changed")
        host.run(f"{PURGE_DEBS}; test ! -e /var/lib/dkms/mthca-ng")
