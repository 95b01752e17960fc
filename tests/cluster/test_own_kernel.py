# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""qemu/run --kernel DIR."""

import subprocess

import pytest

from launcher import TOP, builds, cache, kernel_tree, sandbox

NEEDED = " ".join(kernel_tree.ALWAYS.values()).split()
# What those depend on; nothing else is built.
PARENTS = ("64BIT SMP NET NETDEVICES NET_CORE BLK_DEV VIRTIO_MENU SERIAL_8250 "
           "PCI_MSI").split()
BUILD = """cp -rs /in/linux /tmp/linux
printf 'CONFIG_%s=y\\n' "$@" | sed '/INFINIBAND_USER/s/y$/m/' >/tmp/wanted
echo 'CONFIG_LOCALVERSION="-mine"' >>/tmp/wanted
make -C /tmp/linux O=/out allnoconfig KCONFIG_ALLCONFIG=/tmp/wanted
make -C /tmp/linux O=/out -j$(nproc)"""
# Debian's kernel, laid out as if it had been built with O=
IMITATE = """release=$(ls /lib/modules)
cp -rL /usr/src/linux-headers-$release/. /out
mkdir -p /out/arch/x86/boot
cp -rL /usr/src/linux-headers-*-common /out/source
rm -r /out/source/scripts && mv /out/scripts /out/source
mkdir /out/scripts && mv /out/arch/x86/module.lds /out/scripts
cp /boot/vmlinuz-$release /out/arch/x86/boot/bzImage
cp /lib/modules/$release/modules.builtin{,.modinfo} /out
echo $release >/out/include/config/kernel.release
modprobe -S $release --show-depends -a virtio_{blk,net} ext4 crc32c ib_umad \\
    rdma_ucm | sed -n 's,^insmod .*/kernel/\\(.*\\)\\.ko.*,\\1,p' | sort -u |
while read -r name; do
    mkdir -p /out/${name%/*}
    xz -dc /lib/modules/$release/kernel/$name.ko.xz >/out/$name.ko
    echo $name.o >>/out/modules.order
done"""


def run(tree, *argv):
    return subprocess.run([TOP / "qemu/run", "--kernel", tree, *argv],
                          input="", capture_output=True, text=True)


def check_guest(tree):
    result = run(tree, "--", "sh", "-ec", "uname -r; modinfo -n ib_mthca; "
                 "mthca-wire -n 1 & mthca-wire -n 1 127.0.0.1; wait $!")
    assert result.returncode == 0, result.stderr
    assert "/updates/ib_mthca.ko" in result.stdout
    assert result.stdout.count(": ok") == 10
    return result.stdout.partition("\n")[0]


@pytest.mark.host
def test_each_missing_option_is_named(tmp_path):
    assert "it has no .config" in run(tmp_path).stderr
    lacking = {"VIRTIO_BLK", "INFINIBAND_USER_MAD"}
    options = [f"CONFIG_{name}=y\n" for name in NEEDED]
    (tmp_path / ".config").write_text("".join(options))
    assert "bzImage: run make there" in run(tmp_path).stderr
    (tmp_path / ".config").write_text("CONFIG_INFINIBAND_MTHCA=y\n" + "".join(
        line for line, name in zip(options, NEEDED) if name not in lacking))
    result = run(tmp_path, "--iommu")
    assert result.returncode == 125
    assert [line.split(",")[0].strip() for line in
            result.stderr.splitlines()[1:]] == [
        "CONFIG_VIRTIO_BLK is not set",
        "CONFIG_INFINIBAND_USER_MAD is not set",
        "CONFIG_INTEL_IOMMU is not set", "CONFIG_INFINIBAND_MTHCA is y"]


def built(name, script, *arguments, **inputs):
    return cache.entry(
        name, cache.digest([], [script, *arguments, sandbox.root().name]),
        lambda out: sandbox.command(
            ["bash", "-ec", script, "bash", *arguments], write={"/out": out},
            read={f"/in/{point}": path for point, path in inputs.items()}))


def test_debians_kernel_as_a_tree():
    assert check_guest(built("imitated-tree", IMITATE)).endswith("-amd64")


@pytest.mark.full
def test_a_tree_with_only_the_named_options():
    tree = built("least-tree", BUILD, *PARENTS, *NEEDED,
                 linux=builds.linux_source())
    (tree / "source").unlink()
    (tree / "source").symlink_to(builds.linux_source())
    assert check_guest(tree).endswith("-mine")
