# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The suite on other kernels, rdma-core releases and word sizes."""

import pytest

from conformance import CHECKSUMS, run_on
from fabric import loopback_traffic

full = pytest.mark.full


def system(name, kernel, expected, *marks):
    return pytest.param(expected, id=f"{name}-on-{kernel}", marks=[
        pytest.mark.ib_cluster(system=name, kernel=kernel), *marks])


@pytest.mark.parametrize("card", ["arbel", pytest.param("tavor", marks=full)])
@pytest.mark.parametrize("expected", [
    system("debian12", "debian11", "64 x86_64 5.10."),
    system("unstable", "unstable", "64 x86_64 7."),
    system("debian12", "debian12", "64 x86_64 6.1.", full),
    system("debian12-i386", "distro", "32 x86_64 6.12", full),
    system("debian12-i386", "debian12-i386", "32 i686 6.1.", full),
])
def test_suite(nodes, node, card, expected):
    assert node.run("echo $(getconf LONG_BIT) $(uname -m) $(uname -r)"
                    ).stdout.startswith(expected)
    results = run_on(node, "ng", "ng")
    assert results.failures == {}
    assert results.lacks == {CHECKSUMS} | (
        {"/dev/udmabuf"} if "debian1" in nodes.config.kernel else set())
    loopback_traffic(node)
