# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The README's install on the oldest Debian and on the newest.

Installing and removing run natively. The disk is then booted, with its own
kernel and initramfs, on two nodes that have a card in each mode.
"""

import re
import shutil
from dataclasses import replace

import pytest

from conformance import CHECKSUMS, Results
from fabric import copy_over_ipoib, ipoib
from halves import PAIR, driver_in_use
from launcher import builds
from rdma_core_sources import source_of_33
from scratch_host import CLONE, MAKE, scratch_host

pytestmark = pytest.mark.full

# Linux 7 on Debian has UBSAN. Documentation/compat.md lists this defect.
STOCKS_SHIFT = r"UBSAN: shift-out-of-bounds in \S*/mthca_cmd\.c:"
# DKMS keeps its signing key, and Python leaves caches when DKMS calls it.
LIST_FILES = r"""
find /boot /etc /usr /var -regextype egrep -regex \
    '/var/lib/dkms/mok\..*|/var/log|/var/cache|.*/__pycache__' \
    -prune -o -printf '%p %y\n'
find /etc/libibverbs.d /usr/lib/modules/*/kernel -type f -exec md5sum {} +"""


def files_of(host):
    return set(host.run(LIST_FILES).splitlines())


def assert_ours_works(host, kernel, *lacks):
    host.make_disk()
    with host.start_own_kernel(replace(host.config("ng"), **PAIR)) as nodes:
        for node in nodes:
            assert node.run("uname -r").stdout.startswith(kernel)
            # Nothing but the initramfs has loaded a driver yet.
            assert driver_in_use(node) == "ng"
        nodes.bring_up()
        for summary in nodes.run("mthca-check --no-suite"):
            assert "provider: mthca-ng" in summary
        jobs = [node.start("mthca-conformance") for node in nodes]
        for node, job in zip(nodes, jobs):
            results = Results(node.wait(job, 1800, check=False))
            assert results.failures == {}
            assert results.lacks == {CHECKSUMS, *lacks}
        for mode in "datagram", "connected":
            ipoib(nodes, mode)
            for sender in 0, 1:
                copy_over_ipoib(nodes, sender)


def assert_removal_is_clean(host, before):
    host.run(f"{MAKE} uninstall")
    assert files_of(host) ^ before == set()
    assert host.drivers() == ["stock", "stock"]


def assert_an_upgrade_works(host):
    host.add_release()
    host.run("make -C /root/released install")
    assert "mthca-ng/0.1.0, " in host.run("dkms status")
    host.run(f"{MAKE} install")
    assert "0.1.0" not in host.run("dkms status")
    host.make_disk()
    with host.boot("ng") as node:
        node.run("rdma-up")
        summary = node.run("mthca-check atomic", 600).stdout
        # The driver, the provider and the checker
        assert summary.count(f", version {builds.LAB_VERSION}") == 3


def assert_stock_works(host):
    host.make_disk()
    with host.boot("stock") as node:
        assert driver_in_use(node) == "stock"
        for complaint in node.complaints():
            assert re.search(STOCKS_SHIFT, complaint.splitlines()[1])
        node.run("rdma-up")
        assert node.run(
            "ibv_rc_pingpong -c & "
            "until ibv_rc_pingpong -c 127.0.0.1; do sleep 1; done; wait $!"
        ).stdout.count("1000 iters in") == 2


def test_debian_11(tmp_path):
    """The first release does not build here, so there is no upgrade."""
    source = source_of_33()
    with scratch_host(tmp_path, "debian11") as host:
        shutil.copy(source, host.root / "srv/rdma-core.tar")
        before = files_of(host)
        host.run(f"{CLONE}; {MAKE} install RDMA_CORE=/srv/rdma-core.tar")
        assert_ours_works(host, "5.10.", "/dev/udmabuf")
        assert_removal_is_clean(host, before)
        assert_stock_works(host)


def test_the_newest_debian(tmp_path):
    with scratch_host(tmp_path, "unstable") as host:
        before = files_of(host)
        host.run(f"{CLONE}; {MAKE} install")
        assert_ours_works(host, "7.")
        assert_removal_is_clean(host, before)
        assert_an_upgrade_works(host)
        assert_removal_is_clean(host, before)
        assert_stock_works(host)
