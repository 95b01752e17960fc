# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The RPMs on a host like Red Hat's: no stock driver or provider, and dracut.

It is Debian's scratch host with those taken away, so this shows nothing of
Red Hat's kernels.
"""

import re

import pytest

from halves import driver_in_use
from launcher import builds
from scratch_host import (BREAK_LINKER, RPM, RPMFLAGS, RPMS, build,
                          scratch_host)

pytestmark = pytest.mark.full

INSTALL = f"{RPM} -U --nodeps --replacepkgs {RPMS}"
REMOVE = f"{RPM} -e --nodeps mthca-ng-dkms mthca-ng-provider"
LIKE_RED_HAT = """kernel=$(ls /lib/modules)
rm -r /lib/modules/$kernel/kernel/drivers/infiniband/hw/mthca \\
    /etc/libibverbs.d/mthca.driver /usr/lib/*/libibverbs/libmthca-* \\
    /usr/bin/lsinitramfs /usr/sbin/update-initramfs
depmod $kernel
cat >/etc/dracut.conf.d/scratch.conf <<'END'
hostonly=no
compress=cat
omit_dracutmodules+=" systemd "
force_drivers+=" virtio_pci virtio_blk virtio_console virtio_net ext4 "
# As on a host whose root is behind the card
modinfo -k $kernel ib_mthca &>/dev/null && force_drivers+=" ib_mthca "
END
dracut --force /boot/initrd.img-$kernel $kernel"""
IN_INITRAMFS = ("lsinitrd /boot/initrd.img-* | "
                "grep -o 'ib_mthca.ko\\|load-stock' || :")
LOADED = "grep -rh '^driver .*mthca' /etc/libibverbs.d || :"
OURS = "driver /usr/lib64/mthca-ng/libmthca\n"
# Two releases of libibverbs, of which only the first has a stock provider
LIBIBVERBS = """cat >/tmp/libibverbs.spec <<'END'
Name: libibverbs
Version: 56
Release: %n
Summary: A stand-in
License: GPL-2.0-only
%description
%install
mkdir -p %buildroot/etc/libibverbs.d
[ %n != 1 ] || echo driver mthca >%buildroot/etc/libibverbs.d/mthca.driver
%files
%if %n == 1
%config(noreplace) /etc/libibverbs.d/mthca.driver
%endif
END
for n in 1 2; do
    rpmbuild -bb -D "n $n" -D '_rpmdir /srv' /tmp/libibverbs.spec
done"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    build("rpm")
    with scratch_host(tmp_path_factory.mktemp("host")) as host:
        host.run(LIKE_RED_HAT)
        yield host


def assert_removal_is_clean(host):
    host.run(REMOVE)
    assert "ib_mthca.ko" not in host.run(IN_INITRAMFS)
    assert host.run("find /lib/modules/ /etc /usr/lib64/ /usr/libexec "
                    "/var/cache /var/lib/dkms -name '*mthca*'") == ""


def test_install_upgrade_boot_and_remove(host):
    assert "keeps the stock driver" not in host.run(INSTALL)
    # What an upgrade does first
    host.run(f"dkms remove mthca-ng/{builds.LAB_VERSION} --all")
    assert "ib_mthca.ko" not in host.run(IN_INITRAMFS)
    host.run(INSTALL)
    assert {*host.run(IN_INITRAMFS).split()} == {"ib_mthca.ko", "load-stock"}
    host.run(f"{RPM} --verify --nodeps mthca-ng-dkms mthca-ng-provider")

    host.make_disk()
    with host.boot("ng") as node:
        # Nothing but the initramfs has loaded a driver yet.
        assert driver_in_use(node) == "ng"
        node.run("rdma-up")
        assert node.run("ibv_devinfo -d mthca0").stderr == ""
        node.run("mthca-conformance atomic")
    assert_removal_is_clean(host)


def test_an_upgrade_that_dkms_cannot_build(host):
    host.add_release()
    host.run(f"make -C /root/released rpm {RPMFLAGS}; {RPM} -U --nodeps "
             "/root/released/build/mthca-ng-{dkms,provider}-[0-9]*.rpm")
    output = host.run(f"{BREAK_LINKER}; {INSTALL}")
    assert f"Linux {host.kernel} keeps the earlier version" in output

    host.make_disk()
    with host.boot("ng") as node:
        assert driver_in_use(node) == "ng"
        node.run("rdma-up")
        summary = node.run("cd /tmp; mthca-check transfer atomic", 600,
                           check=False).stdout
    assert "driver:   mthca-ng, version 0.1.0," in summary
    assert re.search(f"provider: .*{re.escape(builds.LAB_VERSION)}", summary)
    assert re.search(r"suite: +[1-9]\d* passed, 0 failed", summary)
    assert "an earlier driver is in use, as DKMS failed" in summary

    host.run(output.split("To try again: sudo ")[1].splitlines()[0])
    assert host.run(f"modinfo -k {host.kernel} -F version ib_mthca"
                    ) == builds.LAB_VERSION + "\n"
    assert_removal_is_clean(host)


def test_the_stock_provider_comes_and_goes(host):
    host.run(f"{LIBIBVERBS}; {RPM} -U --nodeps {RPMS.split()[1]}")
    try:
        assert host.run(LOADED) == OURS
        host.run(f"{RPM} -U /srv/*/libibverbs-56-1.*.rpm")
        assert host.run(LOADED) == "driver mthca\n" + OURS
        host.run(f"{RPM} -U /srv/*/libibverbs-56-2.*.rpm")
        assert host.run(LOADED) == OURS
    finally:
        host.run(f"{RPM} -e --nodeps mthca-ng-provider")
    assert host.run(LOADED) == ""
