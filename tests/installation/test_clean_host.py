# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An administrator's round trip, in a guest that has no checkout.

Compiling the driver under emulation takes 25 CPU-minutes. So the same commands
first run natively on a twin of the guest, and the guest's compiler calls are
answered from the ccache that they leave. All else is done in the guest.
"""

import re

import pytest

from halves import driver_in_use
from scratch_host import (CLONE, INSTALL_DEBS, INSTALL_KERNEL, MAKE,
                          PURGE_DEBS, build, scratch_host)

pytestmark = pytest.mark.full


def administer(node, command):
    return node.run("export PATH=/usr/lib/ccache:$PATH CCACHE_DIR=/cache; "
                    + command, timeout=3600).stdout


def assert_ours_passes(node, cases=""):
    # Nothing but the initramfs has loaded a driver yet.
    assert driver_in_use(node) == "ng"
    node.run("rdma-up")
    summary = node.run(f"mthca-check {cases}", timeout=1800).stdout
    assert "provider: mthca-ng" in summary
    assert re.search(r"suite: +[1-9]\d* passed, 0 failed", summary)


def assert_stock_works(node):
    assert driver_in_use(node) == "stock"
    node.run("rdma-up")
    # Stock's provider has no ibv_wr_send(), which -N selects.
    assert "Couldn't create QP" in node.run(
        "timeout 60 ibv_rc_pingpong -N", check=False).stderr
    assert node.run(
        "ibv_rc_pingpong -c -e & "
        "until ibv_rc_pingpong -c -e 127.0.0.1; do sleep 1; done; wait $!"
    ).stdout.count("1000 iters in") == 2


def test_packages(tmp_path):
    build("deb")
    with scratch_host(tmp_path) as host:
        host.prime_cache(f"{INSTALL_DEBS}; {INSTALL_KERNEL}")
        host.make_disk()
        with host.boot("stock") as node:
            administer(node, INSTALL_DEBS)
            node.run("rdma-up")
            summary = node.run("mthca-check --no-suite", check=False).stdout
            assert "the stock driver is still loaded" in summary
            assert "provider: mthca-ng" in summary
        with host.boot("ng") as node:
            assert_ours_passes(node)
            administer(node, INSTALL_KERNEL)
        with host.boot("ng", host.next_kernel) as node:
            assert_ours_passes(node, "transfer atomic")
            administer(node, PURGE_DEBS)
        with host.boot("stock") as node:
            assert_stock_works(node)


def test_make_install_from_a_clone(tmp_path):
    build("dist")
    with scratch_host(tmp_path) as host:
        host.prime_cache(f"{CLONE}; {MAKE} install")
        host.make_disk()
        with host.boot("stock") as node:
            administer(node, f"{CLONE} && {MAKE} install")
        with host.boot("ng") as node:
            assert_ours_passes(node)
            administer(node, f"{MAKE} uninstall")
        with host.boot("stock") as node:
            assert_stock_works(node)
