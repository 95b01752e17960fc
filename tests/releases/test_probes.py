# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A later kernel that changes what the driver can do without."""

import pytest

from launcher import builds, sandbox
from scratch_host import output_of

pytestmark = pytest.mark.host

# The changed header is found before the kernel's own.
PROBE = r"""
mkdir -p /tmp/build /tmp/changed/rdma
sed 's/ib_umem_dmabuf_get_pinned(struct ib_device .device,/& int added,/' \
    /usr/src/linux-headers-*-common/include/rdma/ib_umem.h \
    >/tmp/changed/rdma/ib_umem.h
cp -r compat /tmp/build
cat >/tmp/build/Kbuild <<'END'
mthca-compat := $(src)/compat
include $(mthca-compat)/Makefile
always-y += compat_probed.h
END
make -s -C /in/kernel/headers M=/tmp/build \
    NOSTDINC_FLAGS='-nostdinc -I/tmp/changed'
cat /tmp/build/compat_probed.h"""


def test_it_is_named_and_left_out():
    output = output_of(sandbox.command(
        ["bash", "-ec", PROBE], read={"/in/kernel": builds.kernel("distro")}))
    assert "changed, ib_umem_dmabuf_get_pinned(), so" in output
    assert "MTHCA_HAVE_PINNED_DMABUF" not in output
    assert "MTHCA_HAVE_DMABUF_OP" in output
