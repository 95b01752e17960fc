# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The provider with the oldest, the usual and the newest rdma-core."""

import re

import pytest

from launcher import sandbox
from rdma_core_sources import source_in, source_of_33
from scratch_host import output_of

# The overlay's build also makes the libibverbs that the standalone one needs.
BUILD_EVERY_WAY = """
mkdir /tmp/tree
tar -xof /in/tarball -C /tmp/tree --strip-components=1
make -s overlay-rdma-core TREE=/tmp/tree
if grep -r -e compat/ -e PABI /tmp/tree/providers/mthca; then
    echo needs compat
fi
cmake -S /tmp/tree -B /tmp/build -G Ninja -DNO_MAN_PAGES=1 -DNO_PYVERBS=1 \\
    -DCMAKE_C_FLAGS_RELWITHDEBINFO=-Og >/dev/null
ninja -C /tmp/build providers/mthca/all

export RDMA_CORE=/tmp/tree CFLAGS=-Og
make -s -j2 -C userspace/tests/unit O=/tmp/out check
rm /tmp/out/provider/{device.o,*.d}  # the other objects serve again
make -s -j2 -C userspace/provider O=/tmp/out \\
    LIBIBVERBS=/tmp/build/lib/libibverbs.so.1
echo built
LD_LIBRARY_PATH=/tmp/build/lib LD_BIND_NOW=1 \\
    LD_PRELOAD=$(echo /tmp/out/*.so) /bin/echo loaded
"""


def usual():
    return source_in("root")


def newest():
    return source_in("unstable")


@pytest.mark.parametrize("tarball", [
    usual, newest, pytest.param(source_of_33, marks=pytest.mark.full)])
def test_overlay_provider_and_unit_tests(tarball):
    output = output_of(sandbox.command(["bash", "-ec", BUILD_EVERY_WAY],
                                       read={"/in/tarball": tarball()}))
    assert not re.search("providers/mthca/.* warning: ", output), output
    assert ("needs compat" in output) == (tarball is not newest)
    assert re.search(r"^([1-9]\d*) of \1 passed$", output, re.M)
    # A refusal to load would come between these lines.
    assert output.endswith("built\nloaded\n"), output
