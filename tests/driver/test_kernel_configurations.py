# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The driver in kernels that are not configured as a distribution's is."""

import re
import subprocess

import pytest

from launcher import TOP, builds, sandbox

# modpost refuses a module that needs a symbol which nothing exports.
WITHOUT_USER_ACCESS = """
cp -rs "$(realpath /in/kernel/headers)" /tmp/headers
cd /tmp/headers
sed -Ei '/CONFIG_INFINIBAND_(USER_ACCESS|USER_MEM|ON_DEMAND_PAGING)/d' \\
    include/config/auto.conf include/generated/autoconf.h
sed -i '/[/]ib_uverbs\\s/d' Module.symvers
mkdir /tmp/build
cp -r /src/{Kbuild,VERSION,compat,drivers,include,packaging} /tmp/build
make -s M=/tmp/build -j$(nproc) KCFLAGS='-Werror -g0' \\
    CONFIG_DEBUG_INFO_BTF_MODULES=
nm --undefined-only /tmp/build/drivers/infiniband/hw/mthca/ib_mthca.ko"""

# The kernel offers no InfiniBand card's driver on kunit.py's default, User
# Mode Linux. Our QEMU has only the q35 machine.
KUNIT_TOOL = """
cp -rs /in/linux /tmp/linux
# kunit.py takes the tree that it really lies in.
cp -r --remove-destination /in/linux/tools/testing/kunit \\
    /tmp/linux/tools/testing
make overlay-kernel TREE=/tmp/linux
cd /tmp/linux
export PATH=$PATH:/in/qemu
tools/testing/kunit/kunit.py run --arch x86_64 --timeout 900 \\
    --kunitconfig drivers/infiniband/hw/mthca/tests \\
    --qemu_args '-machine q35 -L /usr/share/qemu'
"""


def shell(script, **inputs):
    result = subprocess.run(
        sandbox.command(["bash", "-ec", script], read={
            f"/in/{name}": path for name, path in inputs.items()}),
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_the_debug_kernel_has_its_checkers():
    """On a new machine, this builds it while other guests are being tested."""
    config = (builds.kernel("debug") / "headers/.config").read_text().split()
    for checker in "KASAN UBSAN PROVE_LOCKING DEBUG_KMEMLEAK KUNIT".split():
        assert f"CONFIG_{checker}=y" in config


@pytest.mark.full
def test_links_without_user_access():
    needs = shell(WITHOUT_USER_ACCESS, kernel=builds.kernel("distro")).split()
    assert "ib_register_device" in needs and "ib_umem_get" not in needs


@pytest.mark.full
def test_kunit_tool_in_an_overlaid_tree():
    output = shell(KUNIT_TOOL, linux=builds.linux_source(), qemu=builds.qemu())
    cases = sum(source.read_text().count("KUNIT_CASE")
                for source in (TOP / "kunit").glob("*.c"))
    passed = re.search(r"Ran (\d+) tests: passed: \1$", output, re.MULTILINE)
    assert passed and int(passed[1]) >= cases > 0, output
