# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Under Secure Boot the host has a driver, whether DKMS's key is enrolled or
not. DKMS compiles and signs natively, as that is too slow to emulate."""

import pytest

import secure_boot
from halves import driver_in_use
from scratch_host import (CLONE, INSTALL_DEBS, MAKE, RPM, RPMS, build,
                          scratch_host)

ENROL = f"sudo mokutil --import {secure_boot.DKMS_KEY}\n"
ADVICE = "/usr/libexec/mthca-ng/signing-advice"
NOTICE = f"so the stock driver is loaded. For the remedy, run {ADVICE}"
RELOAD = "modprobe -r ib_mthca && modprobe ib_mthca"
FROM_SOURCE = f"{MAKE} install PARTS=dkms"
WAYS = {"source": FROM_SOURCE, "deb": INSTALL_DEBS,
        "rpm": f"{RPM} -U --nodeps {RPMS}"}
BUILD_ONLY = """cd /root/mthca-ng
packaging/stage /tmp/stage dkms
cp -r /tmp/stage/usr/src/* /usr/src
. ./dkms.conf
dkms build -m mthca-ng -v $PACKAGE_VERSION -k $(ls /lib/modules)
rm -r /usr/src/mthca-ng-*"""


def assert_works(node, driver):
    assert driver_in_use(node) == driver
    node.run("rdma-up")
    assert node.run(
        "ibv_rc_pingpong -c -e -n 10 & until ibv_rc_pingpong -c -e -n 10 "
        "127.0.0.1; do sleep 1; done; wait $!").stdout.count("iters in") == 2


def assert_stock_stood_in(node):
    # Nothing but the initramfs has loaded a driver yet.
    assert NOTICE in node.run("dmesg").stdout
    assert_works(node, "stock")
    assert ENROL in node.run(ADVICE, check=False).stdout


def test_secure_boot_turned_on_later(tmp_path):
    with scratch_host(tmp_path) as host:
        assert "Secure Boot" not in host.run(f"""
            {CLONE}
            echo options ib_mthca tune_pci=1 >/etc/modprobe.d/own.conf
            {FROM_SOURCE}""")
        host.make_disk()
        with secure_boot.boot(host, enrolled=False) as node:
            assert_stock_stood_in(node)
            assert node.run("cat /sys/module/ib_mthca/parameters/tune_pci"
                            ).stdout == "1\n"


@pytest.mark.full
@pytest.mark.parametrize("way", WAYS)
def test_secure_boot(tmp_path, way):
    if way != "source":
        build(way)
    with scratch_host(tmp_path) as host:
        host.run(f"{CLONE}; {BUILD_ONLY}")
        host.make_disk()
        with secure_boot.boot(host, enrolled=False) as node:
            assert ENROL in node.run(f"{WAYS[way]} 2>&1", timeout=3600).stdout
            assert NOTICE in node.run(RELOAD).stderr
            assert driver_in_use(node) == "stock"
        with secure_boot.boot(host, enrolled=False) as node:
            assert_stock_stood_in(node)
            if way != "source":
                assert ENROL in node.run("cd /tmp && mthca-check --no-suite",
                                         check=False).stdout
        with secure_boot.boot(host, enrolled=True) as node:
            assert_works(node, "ng")
            assert "is enrolled" in node.run(ADVICE).stdout


@pytest.mark.full
def test_secure_boot_with_dracut_and_an_unsigned_module(tmp_path):
    with scratch_host(tmp_path) as host:
        host.run(f"""{CLONE}
            {MAKE} install PARTS=module KDIR=/lib/modules/{host.kernel}/build
            dracut --force --no-hostonly --omit systemd \\
                --force-drivers "$(xargs </etc/initramfs-tools/modules)" \\
                /boot/initrd.img-{host.kernel} {host.kernel}""")
        host.make_disk()
        with secure_boot.boot(host, enrolled=False) as node:
            assert NOTICE in node.run("dmesg").stdout
            assert_works(node, "stock")
            assert "is not signed" in node.run(ADVICE, check=False).stdout
            assert "loads only signed modules" in node.run(
                f"! {MAKE} install PARTS=module").stderr


@pytest.mark.full
def test_stock_stays_if_it_could_not_stand_in(tmp_path):
    """Natively, with a /sys that shows module.sig_enforce=1 and no UEFI."""
    with scratch_host(tmp_path) as host:
        output = host.run(f"""{CLONE}
            echo Y | install -D /dev/stdin \\
                /sys/module/module/parameters/sig_enforce
            echo softdep ib_mthca post: ib_umad >/etc/modprobe.d/own.conf
            ! {FROM_SOURCE}""")
        assert "overridden by an install or softdep line" in output
        assert host.drivers() == ["stock", "stock"]
        assert "without UEFI cannot enrol" in host.run(
            f"rm /etc/modprobe.d/own.conf; {FROM_SOURCE}")
        assert host.drivers() == ["ng", "ng"]
