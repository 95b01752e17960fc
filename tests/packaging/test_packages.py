# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The packages and `make install`, natively, on a scratch host."""

from shlex import quote

import pytest

from launcher import builds
from scratch_host import (BREAK_LINKER, CLONE, INSTALL_DEBS, MAKE, RPM,
                          RPMFLAGS, RPMS, build, in_checkout, scratch_host)

pytestmark = pytest.mark.full

WAYS = {
    "deb": (INSTALL_DEBS, "dpkg --remove mthca-ng-dkms mthca-ng-provider"),
    "rpm": (f"{RPM} -U --nodeps --replacepkgs {RPMS}",
            f"{RPM} -e --nodeps mthca-ng-dkms mthca-ng-provider"),
    "make": (f"{MAKE} install", f"{MAKE} uninstall"),
    "make-without-dkms": (
        f"{MAKE} install KDIR=$(echo /lib/modules/*/build)",
        f"{MAKE} uninstall"),
}

# How to install 0.1.0
RELEASED = {
    "deb": "dpkg -i /root/released/build/mthca-ng-{dkms,provider}_*.deb",
    "rpm": f"{RPM} -U --nodeps "
           "/root/released/build/mthca-ng-{dkms,provider}-[0-9]*.rpm",
    "make": "make -C /root/released install"}

# DKMS keeps the signing key that it made: the owner may have enrolled it.
STATE = """
find /etc /usr /var/lib -path /var/lib/dpkg -prune -o ! -name 'mok.*' \\
    ! -path '/var/lib/rpm*' \\( -type d -print -o -printf '%p %m %s %l\\n' \\)
find /etc/libibverbs.d /usr/lib/*/libibverbs /lib/modules -type f \\
    -exec md5sum {} +
stat -c %y /etc/libibverbs.d/mthca.driver
dpkg-divert --list"""

# The library that each .driver file has libibverbs try first;
# test_clean_host.py lets it do so.
PROVIDERS = """cd /usr/lib/x86_64-linux-gnu/libibverbs
for file in /etc/libibverbs.d/*; do
    sed -n 's/^driver mthca/libmthca/p; s/^driver \\(.*libmthca\\)/\\1/p' \\
        "$file" | tail -n 1
done | while read -r name; do
    grep -c 'mthca-ng provider' "$name-rdmav34.so" || test $? = 1
done"""

# Closes a command's terminal during DKMS's build, and waits for all to end.
HANG_UP = """
import os, pty, signal, sys
ended, running = os.pipe()
os.set_inheritable(running, True)
child, terminal = pty.fork()
if not child:
    os.execvp(sys.argv[1], sys.argv[1:])
os.close(running)
shown = b""
while b"Building module" not in shown:
    shown += os.read(terminal, 4096)
os.close(terminal)
os.killpg(child, signal.SIGHUP)
os.read(ended, 1)"""


def ours(host):
    """Whether the module on disk, that in the initramfs and the provider are
    ours. Any extra candidate makes the list longer."""
    return [*(driver == "ng" for driver in host.drivers()),
            *(count != "0" for count in host.run(PROVIDERS).split())]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    build("deb"), build("rpm")
    with scratch_host(tmp_path_factory.mktemp("host")) as host:
        # On an RPM distribution, the base system owns this folder.
        host.run(f"mkdir -p /usr/share/licenses; {CLONE}")
        yield host


def assert_unchanged(host, before):
    after = host.run(STATE)
    changes = "\n".join(sorted({*before.splitlines()} ^ {*after.splitlines()}))
    assert not changes, changes


@pytest.mark.parametrize("way", WAYS)
def test_install_and_go_back(host, way):
    install, remove = WAYS[way]
    before = host.run(STATE)
    for _ in "install", "upgrade":
        host.run(install)
        assert ours(host) == [True] * 3
    signer = host.run(f"modinfo -k {host.kernel} -F signer ib_mthca")
    assert ("DKMS" in signer) == (way != "make-without-dkms")
    host.run(remove)
    assert ours(host) == [False] * 3
    assert_unchanged(host, before)


@pytest.fixture(scope="module")
def released(host):
    host.add_release()
    host.run(f"make -C /root/released deb rpm {RPMFLAGS}")


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("way", RELEASED)
def test_an_upgrade_from_the_last_release(host, way):
    install, remove = WAYS[way]
    before = host.run(STATE)
    host.run(RELEASED[way])
    assert "mthca-ng/0.1.0, " in host.run("dkms status")
    host.run(install.replace(" --replacepkgs", ""))
    assert ours(host) == [True] * 3
    assert host.run(f"""PATH=$PATH:/usr/local/bin
        dkms status | sed 's,.*/,,; s/,.*//'
        unmkinitramfs /boot/initrd.img-{host.kernel} /tmp/initramfs
        modinfo -k {host.kernel} -F version ib_mthca \\
            $(find /tmp/initramfs -name 'ib_mthca.ko*')
        mthca-conformance --version | cut -d ' ' -f 3""").split() == [
            builds.LAB_VERSION] * 4
    host.run("/usr/local/sbin/mthca-uninstall" if way == "make" else remove)
    assert ours(host) == [False] * 3
    assert_unchanged(host, before)


def test_an_upgrade_that_dkms_cannot_build(host):
    """Nor could it build the earlier version again."""
    host.run(f"{MAKE} install")
    assert "the earlier one is in place again" in host.run(f"""
        {BREAK_LINKER}
        ! {MAKE} install PARTS=dkms""")
    assert ours(host) == [True] * 3
    assert "installed" in host.run("dkms status mthca-ng")
    host.run(f"{MAKE} uninstall")
    assert ours(host) == [False] * 3


def test_a_deb_upgrade_that_dkms_cannot_build(host):
    before = host.run(STATE)
    host.run(INSTALL_DEBS)
    for _ in "first", "repeated":
        assert "keeps the earlier version" in host.run(
            f"{BREAK_LINKER}; {INSTALL_DEBS}")
        assert ours(host) == [True] * 3
    assert host.run("dpkg --audit") == ""
    host.run(WAYS["deb"][1])
    assert ours(host) == [False] * 3
    assert_unchanged(host, before)


def test_a_hang_up_during_an_upgrade(host):
    host.run(f"{MAKE} install PARTS=dkms")
    try:
        host.run(f"python3 -c {quote(HANG_UP)} {MAKE} install PARTS=dkms")
        assert host.drivers() == ["ng", "ng"]
    finally:
        host.run(f"{MAKE} uninstall")


@pytest.mark.parametrize("package", RPMS.split(), ids=["dkms", "provider"])
def test_no_rpm_goes_over_an_install_from_source(host, package):
    host.run(f"{MAKE} install PARTS=provider")
    try:
        assert "run make uninstall there first" in host.run(
            f"! {RPM} -U --nodeps {package} 2>&1")
    finally:
        host.run(f"{MAKE} uninstall")


def test_lintian():
    build("deb")
    in_checkout("lintian --fail-on error build/*.deb build/*.dsc")


def test_rpmlint():
    build("rpm")
    assert " 0 errors" in in_checkout(
        "rpmlint --rpmlintrc rpm/mthca-ng.rpmlintrc build/*.rpm")


def test_dependency_on_the_private_abi():
    build("deb"), build("rpm")
    assert "libibverbs1 (>= 56), libibverbs1 (<< 57~)" in in_checkout(
        "dpkg-deb -f build/mthca-ng-provider_*.deb Depends")
    assert "libibverbs.so.1(IBVERBS_PRIVATE_34)" in in_checkout(
        "rpm -qpR build/mthca-ng-provider-[0-9]*.rpm")
    assert "libibverbs < 44\nlibibverbs >= 57\n" in in_checkout(
        "rpm -qp --conflicts build/mthca-ng-provider-[0-9]*.rpm")
    assert "libmthca" not in in_checkout("rpm -qp --provides build/*.rpm")


@pytest.mark.parametrize("kind", ["deb", "rpm"])
def test_packages_are_reproducible(kind):
    """From the tarball alone, elsewhere, and with nothing from ccache."""
    build(kind)
    in_checkout(f"""
        umask 077
        mkdir '/tmp/second build'
        tar -xf build/mthca-ng-*.tar.gz -C '/tmp/second build' \\
            --strip-components=1
        cd '/tmp/second build'
        CCACHE_DISABLE=1 TZ=Asia/Tokyo LANG=C DEB_BUILD_OPTIONS=nocheck \\
            make {kind} {RPMFLAGS}
        for file in /src/build/*.{kind}; do
            cmp "$file" "build/${{file##*/}}"
        done""")


def test_the_autopkgtests(host):
    """Run directly: autopkgtest itself does not work in this sandbox."""
    host.run(INSTALL_DEBS)
    try:
        host.run("""debian/tests/driver
            debian/tests/provider 2>/tmp/errors
            test ! -s /tmp/errors
            echo error >>$(echo /usr/src/mthca-ng-*)/Kbuild
            dkms unbuild $(dkms status | cut -d , -f 1) --all
            debian/tests/driver && exit 1
            library=$(echo /usr/lib/*/libibverbs/libmthca-*.so)
            cp $library.distrib $library
            ! debian/tests/provider""")
    finally:
        host.run(WAYS["deb"][1])
