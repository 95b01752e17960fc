# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A writable copy of a root that has DKMS, to use natively or to boot."""

import functools
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from bench.checkout import RELEASE, unpacked
from bench.variant import Variant
from launcher import (TOP, Failure, builds, cache, cluster, machine, sandbox,
                      space, supply)

INSTALL_DEBS = "dpkg -i /srv/mthca-ng-dkms_*.deb /srv/mthca-ng-provider_*.deb"
PURGE_DEBS = "dpkg --purge mthca-ng-dkms mthca-ng-provider"
INSTALL_KERNEL = "dpkg -i /usr/src/second-kernel/*.deb"
# The scriptlets get our PATH, for its ccache. A plugin would give them
# namespaces of their own, which cannot be made in the sandbox.
RPM = ('rpm --noplugins --dbpath /srv/rpmdb '
       '--define "_install_script_path $PATH"')
RPMS = "/srv/mthca-ng-dkms-*.noarch.rpm /srv/mthca-ng-provider-[0-9]*.rpm"
# This root has an empty rpm database, and no elfutils.
RPMFLAGS = "RPMFLAGS='--nodeps --nodebuginfo'"
CLONE = "git clone -q file:///srv/mthca-ng.git /root/mthca-ng"
MAKE = "make -C /root/mthca-ng"
BREAK_LINKER = """mkdir -p /srv/broken
ln -sf /bin/false /srv/broken/ld
ln -sf /bin/false /srv/broken/x86_64-linux-gnu-ld
PATH=/srv/broken:$PATH"""
RAW = "format=raw,cache=unsafe"


def output_of(argv):
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout
    return result.stdout


def in_checkout(script):
    return output_of([TOP / "qemu/enter", "--root", "packaging",
                      "bash", "-ec", script])


@functools.cache
def build(target):
    in_checkout(f"make {target} {RPMFLAGS} "
                f"MTHCA_NG_VERSION={builds.LAB_VERSION}")


class OwnDisk(supply.Supply):
    """Boots root.ext4 of a folder, which QEMU finds at in/disk, as it is.
    If several nodes do, what they write is dropped."""

    def __init__(self, folder, loader, config, work, stack):
        self.work, self.saved, self.files = work, None, b""
        self.place = space.Place(folder, "the scratch host")
        self._folder, self._loader = folder, loader

    def command(self, config, node, cables, restore, channels):
        disk = (f"file=in/disk/root.ext4,{RAW}"
                + ",snapshot=on" * (config.nodes > 1))
        return sandbox.of_guests(
            [*machine.host(config, node, disk, cables),
             *machine.additions(config, node, cables),
             *self._loader, *channels], self.work,
            {"in/qemu": builds.qemu()}, {"in/disk": self._folder})


class ScratchHost:
    def __init__(self, folder, base="packaging"):
        self.folder, self.base = folder, base
        self.root = folder / "root"
        self.ccache = cache.directory() / "scratch-host-ccache"
        self.ccache.mkdir(exist_ok=True)
        output_of(["cp", "-a", sandbox.root(base), self.root])
        self.kernel = self.run("ls /lib/modules").strip()
        self.next_kernel = self.kernel.replace("-amd64", "-rt-amd64")
        shutil.copy(builds.agent() / "guest-agent",
                    self.root / "usr/local/sbin")
        self.run("tests/support/scratch-host.sh")

    def run(self, script):
        write = {f"/{name}": self.root / name
                 for name in "boot etc root srv sys usr var".split()}
        return output_of(sandbox.command(
            ["bash", "-ec", script], base=self.base,
            write={**write, "/cache": self.ccache, "/out": self.folder}))

    def drivers(self, kernel=None):
        """Whose module is on disk, and whose in the initramfs."""
        kernel = kernel or self.kernel
        return ["ng" if "mthca-ng" in line else "stock"
                for line in self.run(f"""
            unmkinitramfs /boot/initrd.img-{kernel} /tmp/initramfs
            modinfo -k {kernel} -F description ib_mthca \\
                $(find /tmp/initramfs -name 'ib_mthca.ko*')""").splitlines()]

    def prime_cache(self, script):
        """Run it on a second copy, so that a disk's ccache will have all that
        it compiles."""
        (self.folder / "twin").mkdir()
        ScratchHost(self.folder / "twin", self.base).run(script)
        shutil.rmtree(self.folder / "twin")
        shutil.copytree(self.ccache, self.root / "cache", dirs_exist_ok=True)

    def add_release(self):
        """The last release's source, in /root/released"""
        try:
            with unpacked(RELEASE) as folder:
                shutil.copytree(folder, self.root / "root/released")
        except Failure as failure:
            pytest.skip(str(failure))

    def make_disk(self):
        (self.folder / "root.ext4").unlink(missing_ok=True)
        self.run("mke2fs -t ext4 -O ^has_journal,^metadata_csum -d /out/root "
                 "/out/root.ext4 6G")

    def config(self, halves):
        return Variant(
            driver=halves, provider=halves, cpus=1, bring_up=False,
            kernel_options=("root=/dev/vda", "rw", "fsck.mode=skip",
                            "init=/usr/local/sbin/after-initramfs"))

    def start(self, config, loader):
        """`loader` is QEMU's arguments for what starts the kernel."""
        return cluster.boot(config, source=functools.partial(
            OwnDisk, self.folder, loader))

    def start_own_kernel(self, config, kernel=None):
        """Boot the disk's own kernel and initramfs, as a boot loader would."""
        for name, file in ("vmlinuz", "vmlinuz"), ("initrd", "initrd.img"):
            self.run(f"rm -f /out/{name} && debugfs /out/root.ext4 -R "
                     f"'dump /boot/{file}-{kernel or self.kernel} /out/{name}'"
                     f" && test -s /out/{name}")
        return self.start(config, [
            "-kernel", "in/disk/vmlinuz", "-initrd", "in/disk/initrd",
            "-append", machine.kernel_options(config)])

    @contextmanager
    def boot(self, halves, kernel=None):
        with self.start_own_kernel(self.config(halves), kernel) as nodes:
            yield nodes[0]
            nodes[0].run("sync")


@contextmanager
def scratch_host(folder, base="packaging"):
    try:
        yield ScratchHost(folder, base)
    finally:
        shutil.rmtree(folder)
