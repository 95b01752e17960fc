# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""`make install` into a DESTDIR, the release tarball and the overlays."""

import re
import subprocess
from shlex import quote

import pytest

from launcher import TOP, builds, sandbox
from scratch_host import output_of

# A copy of the checkout, and a root that has stock's .driver file
START = """mkdir '/tmp/my source' '/tmp/my root'
cp -r Makefile Kbuild dkms.conf Documentation compat debian drivers include \\
    kunit packaging rpm userspace VERSION '/tmp/my source'
cd '/tmp/my source'
export DESTDIR='/tmp/my root'
cp -a --parents /etc/libibverbs.d/mthca.driver "$DESTDIR"
mkdir -p "$DESTDIR/usr/local/bin"
state() {
    find "$DESTDIR" -type d -print -o -printf '%m %T@ ' -exec md5sum {} \\; |
        sort
}
before=$(state)
"""
UNCHANGED = '\ndiff <(echo "$before") <(state)'


def shell(script, **inputs):
    return output_of(sandbox.command(
        ["bash", "-ec", START + script],
        read={f"/in/{name}": path for name, path in inputs.items()}))


def test_install_twice_and_uninstall():
    output = shell("""
        make install PARTS='dkms provider' PREFIX=/opt/old >/dev/null
        make install PARTS='dkms provider'
        grep -rh ^driver "$DESTDIR/etc"
        find "$DESTDIR" -type f -printf '/%P %m\\n'
        make uninstall
        make uninstall""" + UNCHANGED)
    assert re.findall("^driver .*", output, re.MULTILINE) == [
        "driver mthca", "driver /usr/local/lib/mthca-ng/libmthca"]
    for file in ("/usr/local/lib/mthca-ng/libmthca-rdmav34.so 644",
                 "/usr/local/bin/mthca-check 755", "/man7/mthca.7 644",
                 "/packaging/refresh-initramfs 755", "/dkms.conf 644"):
        assert file in output
    assert "/opt/old" not in output
    assert "Nothing to remove" in output


def test_the_uninstaller_needs_no_source():
    assert "Removed mthca-ng from /tmp/my root" in shell("""
        make install PARTS=dkms PREFIX='/my tools' >/dev/null
        version=$(packaging/version)
        cd /tmp && rm -r 'my source'
        uninstall="$DESTDIR/my tools/sbin/mthca-uninstall"
        "$uninstall" --version | grep -xF "mthca-uninstall (mthca-ng) $version"
        "$uninstall" --dry-run && exit 1
        DESTDIR='my root' "$uninstall" """ + UNCHANGED)


def test_a_failed_upgrade_leaves_the_earlier_install():
    assert "the earlier one is in place again" in shell("""
        touch "$DESTDIR/file"
        before=$(state)
        contents() {
            find "$DESTDIR" -printf '%p %m\\n' -type f ! -name installed \\
                -exec md5sum {} + | sort - "$DESTDIR"/var/lib/*/installed
        }
        make install PARTS='dkms provider' >/dev/null
        earlier=$(contents)
        echo '# newer' >>Kbuild
        make install PARTS='dkms provider' PREFIX=/file/folder && exit 1
        diff <(echo "$earlier") <(contents)
        make uninstall""" + UNCHANGED)


def test_uninstall_reads_a_version_1_record():
    shell("""
        cd "$DESTDIR"
        mkdir -p usr/local/lib/mthca-ng var/lib/mthca-ng
        touch usr/local/lib/mthca-ng/libmthca-rdmav34.so \\
            etc/libibverbs.d/mthca-ng.driver
        printf '%s\\n' /etc/libibverbs.d/mthca-ng.driver \\
            /usr/local/lib{,/mthca-ng{,/libmthca-rdmav34.so}} \\
            /var{,/lib{,/mthca-ng{,/installed}}} >var/lib/mthca-ng/installed
        sed -i 's/^/#replaced by mthca-ng: /' etc/libibverbs.d/mthca.driver
        touch -r {/,}etc/libibverbs.d/mthca.driver
        make -C '/tmp/my source' uninstall""" + UNCHANGED)


def test_install_without_the_stock_provider():
    assert shell("""
        rm -r "$DESTDIR/etc"
        make install PARTS=provider >/dev/null
        grep -hv '^#' "$DESTDIR"/etc/libibverbs.d/*""") == (
            "driver /usr/local/lib/mthca-ng/libmthca\n")


@pytest.mark.ib_cluster()
def test_programs_that_cannot_load_ours_get_the_other_provider(node):
    """To this guest's programs, a library that says it is 32-bit is as foreign
    as the real one is to 32-bit programs. The guest's own stands for stock."""
    lines = (TOP / "packaging/mthca-ng.driver").read_text().replace(
        "@PROVIDERDIR@", "/tmp/installed")
    node.run(f"""set -e
        mkdir -p /tmp/installed/drivers && cd /tmp/installed
        cp /opt/mthca-ng/libmthca-*.so .
        echo {quote(lines)} >drivers/mthca-ng.driver""")
    script = ("mount --bind /tmp/installed/drivers /etc/libibverbs.d && "
              "ibv_devinfo -d mthca0 && mthca-check -n -o /dev/null")
    installed = f"unshare --mount sh -c {quote(script)}"

    assert "provider: mthca-ng, /tmp/installed/" in node.run(installed).stdout
    node.run(r"printf '\1' | dd bs=1 seek=4 conv=notrunc "
             "of=$(echo /tmp/installed/*.so)")
    job = node.run(installed)
    assert "wrong ELF class" in job.stderr
    assert "provider: mthca-ng, /opt/" in job.stdout


@pytest.mark.full
def test_install_a_built_module():
    output = shell("""
        mv "$PWD"/* /tmp && cd /tmp
        make install PARTS=module KDIR=$(echo /lib/modules/*/build)
        kernel=$(ls /lib/modules)
        modinfo "$DESTDIR/lib/modules/$kernel/updates/ib_mthca.ko"
        make uninstall""" + UNCHANGED)
    assert "(mthca-ng)" in output


@pytest.mark.full
@pytest.mark.ib_cluster(share=TOP, bring_up=False, cpus=1)
def test_sudo_leaves_the_build_folder_to_its_owner(node):
    """In a guest, as the sandbox has only one user."""
    assert node.run("""set -e
        mkdir /tmp/theirs
        cp -r Makefile Kbuild dkms.conf compat drivers include packaging \
            VERSION /tmp/theirs
        cd /tmp/theirs
        chown -R nobody .
        mkdir -p build/provider
        make -s install PARTS=dkms DESTDIR=/tmp/elsewhere >&2
        stat -c %U build build/provider""").stdout.split() == ["nobody"] * 2


@pytest.mark.parametrize("command, cause", [
    ("install", "path has a space"),
    ("install PARTS=firmware", "'firmware' is not a part"),
    ("install PARTS=dkms,module", "not both"),
    ("install PARTS=dkms DESTDIR=", "install the package dkms"),
    ("install PREFIX=here", "must be absolute"),
    ("install 'PREFIX=/my tools'", "set PROVIDERDIR="),
    ("install CC=no-such-gcc", "no-such-gcc is missing"),
    ("install 'CC=gcc -nostdinc'", "install libibverbs-dev"),
    ("overlay-kernel", "TREE=DIR"),
    ("overlay-kernel TREE=.", "not a kernel source tree"),
    ("overlay-rdma-core TREE=/usr", "not an rdma-core source tree")])
def test_refusal(command, cause):
    assert cause in shell(f"make {command} && exit 1" + UNCHANGED)


def test_a_package_is_not_overwritten():
    assert "is in the way" in shell("""
        packaging/stage "$DESTDIR" dkms
        before=$(state)
        make install PARTS=dkms && exit 1
        make uninstall""" + UNCHANGED)


def test_release_tarball_makes_itself_again():
    shell("""
        make dist
        (umask 077 && tar -xmf build/*.tar.gz -C /tmp --no-same-permissions)
        TZ=Asia/Tokyo make -C /tmp/mthca-ng-* dist
        cmp build/*.tar.gz /tmp/mthca-ng-*/build/*.tar.gz""")


@pytest.mark.full
def test_kernel_overlay():
    output = shell("""
        cp -rs /in/linux '/tmp/their tree'
        make overlay-kernel 'TREE=/tmp/their tree'
        make overlay-kernel 'TREE=/tmp/their tree'
        mv '/tmp/their tree' /tmp/linux && cd /tmp/linux
        driver=drivers/infiniband/hw/mthca
        make -s O=/tmp/objects allnoconfig \\
            KCONFIG_ALLCONFIG=$PWD/$driver/tests/.kunitconfig
        make -s O=/tmp/objects -j$(nproc) modules_prepare
        make -s O=/tmp/objects -j$(nproc) W=1 KCFLAGS=-Werror $driver/
        ar t /tmp/objects/$driver/built-in.a""", linux=builds.linux_source())
    assert "/verbs/send.o" in output and "/tests/post_test.o" in output
    assert "mthca_main.o" not in output


def test_an_overlay_never_leaves_ipoib_its_race():
    """The tree only looks new, and its IPoIB is that of 6.12."""
    shell("""
        tree='/tmp/their tree' ipoib=drivers/infiniband/ulp/ipoib/ipoib_ib.c
        mkdir -p "$tree"/include/{,uapi/}rdma "$tree/drivers/infiniband/hw"
        (cd /in/linux && cp --parents -t "$tree" $ipoib \\
            drivers/infiniband/core/verbs.c Documentation/infiniband/index.rst)
        echo resize_user_cq ib_umem_get_va ib_block_iter ib_no_udata_io |
            tee "$tree"/include/rdma/{ib_verbs,ib_umem,iter,uverbs_ioctl}.h
        compat=$tree/drivers/infiniband/hw/mthca/compat

        patch -o /tmp/cured.c /in/linux/$ipoib compat/ipoib-teardown.patch
        for _ in first repeated; do
            make overlay-kernel TREE="$tree"
            cmp /tmp/cured.c "$tree/$ipoib"
            test ! -e "$compat"
        done

        sed s/PKEY_ASSIGNED/RENAMED/ /in/linux/$ipoib | tee /tmp/other.c \\
            >"$tree/$ipoib"
        make overlay-kernel TREE="$tree"
        cmp /tmp/other.c "$tree/$ipoib"
        test -s "$compat/include/compat_qp.h"
        """, linux=builds.linux_source())


@pytest.mark.full
def test_the_newest_kernel_needs_no_adapters():
    """Its headers stand in for its source, of which they are a part."""
    driver = "drivers/infiniband/hw/mthca"
    result = subprocess.run(sandbox.command(["bash", "-ec", f"""
        mkdir -p /tmp/linux/{{{driver},drivers/infiniband/core}}
        mkdir -p /tmp/linux/Documentation/infiniband
        cp -r /usr/src/linux-headers-*-common/include /tmp/linux
        touch /tmp/linux/drivers/infiniband/core/verbs.c
        install -D {{/in,/tmp}}/linux/drivers/infiniband/ulp/ipoib/ipoib_ib.c
        echo '   ipoib' >/tmp/linux/Documentation/infiniband/index.rst
        make -s overlay-kernel TREE=/tmp/linux
        cd /tmp/linux
        grep -x '   mthca' Documentation/infiniband/index.rst
        test -s Documentation/infiniband/mthca.rst
        grep -rE 'compat_|MTHCA_HAVE|EXPORT_SYMBOL' {driver} && exit 1
        install -D -t /tmp/abi/rdma include/uapi/rdma/mthca-abi.h
        echo 'LINUXINCLUDE := -I/tmp/abi $(LINUXINCLUDE)' \\
            >>{driver}/Makefile
        make -s -C /in/kernel/headers M=$PWD/{driver} -j$(nproc) W=1 \\
            KCFLAGS='-Werror -g0' CONFIG_DEBUG_INFO_BTF_MODULES=
        test -s {driver}/ib_mthca.ko"""], base="unstable",
        read={"/in/kernel": builds.kernel("unstable"),
              "/in/linux": builds.linux_source()}),
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    assert "Applied compat/ipoib-teardown.patch" in result.stdout


def test_rdma_core_overlay():
    """test_provider.py builds the result."""
    assert "send.c" in shell("""
        mkdir 'their tree'
        tar -xof /usr/src/rdma-core_*.tar.gz -C 'their tree' \\
            --strip-components=1
        make overlay-rdma-core 'TREE=their tree'
        ls 'their tree/providers/mthca'""").split()
