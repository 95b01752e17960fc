# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One file holds the version, git adds the commit, and each part gives it."""

import subprocess

import pytest

from launcher import TOP, sandbox, version
from scratch_host import output_of

BASE = (TOP / "VERSION").read_text().strip().split("+")[0]
# A repository whose only commit has the version 7.8.9
REPOSITORY = """mkdir /tmp/source
cp -r Makefile Kbuild dkms.conf compat debian drivers include packaging rpm \\
    userspace .gitignore /tmp/source
cd /tmp/source
echo 7.8.9 >VERSION
commit() {
    git -c user.name=test -c user.email=test@mthca-ng.invalid commit -q \\
        --allow-empty -m "A commit"
}
expect() {
    diff <(echo "$1") <("${@:2}")
}
git init -q -b main && git add . && commit
first=7.8.9+1.g$(git rev-parse --short=7 HEAD)
"""


def in_repository(script):
    return output_of(sandbox.command(["bash", "-ec", REPOSITORY + script]))


def test_each_form():
    in_repository("""
        touch untracked
        expect $first packaging/version
        expect $first bash -c '. ./dkms.conf; echo $PACKAGE_VERSION'
        git tag v7.8.9
        expect 7.8.9 packaging/version
        echo >>Kbuild
        expect $first.dirty packaging/version
        git add Kbuild && commit
        expect 7.8.9+2.g$(git rev-parse --short=7 HEAD) packaging/version
        expect 1.2 env MTHCA_NG_VERSION=1.2 packaging/version
        rm .git/HEAD
        expect 7.8.9+unknown packaging/version
        rm -r .git
        expect 7.8.9 packaging/version""")


def test_a_tarball_keeps_its_commit():
    in_repository("""
        make -s dist
        tar -xof build/mthca-ng-$first.tar.gz -C /tmp
        cd /tmp/mthca-ng-$first
        expect $first-1 dpkg-parsechangelog -S Version
        expect $(git -C ../source log --format=%ct) \\
            dpkg-parsechangelog -S Timestamp
        grep "^Version: *$first$" rpm/mthca-ng.spec
        TZ=Asia/Tokyo make -s dist
        cmp {../source/,}build/mthca-ng-$first.tar.gz
        git init -q -b main && git add . && commit
        expect $first packaging/version
        packaging/stage /tmp/stage dkms
        expect $first /tmp/stage/usr/src/mthca-ng-$first/packaging/version""")


@pytest.mark.full
def test_a_new_commit_recompiles_only_the_version():
    output = in_repository("""
        build() { make -j2 provider; make -j2 -C userspace/tools; }
        build >/dev/null
        commit
        build
        now=$(packaging/version)
        expect "mthca-ng provider $now" \\
            grep -aom 1 'mthca-ng provider [[:graph:]]*' build/provider/*.so
        expect "mthca-wire (mthca-ng) $now" build/tools/mthca-wire --version
        """)
    assert output.count(" -c ") == 2


@pytest.mark.ib_cluster()
def test_a_guest_names_no_commit(node):
    """If it did, each commit would have to rebuild it."""
    assert node.run("""set -e
        cat /sys/module/ib_mthca/version
        modinfo -F version ib_mthca
        grep -aoPm 1 'mthca-ng provider \\K[[:graph:]]+' /opt/mthca-ng/*.so
        mthca-conformance --version""").stdout.splitlines() == [
            *[f"{BASE}+lab"] * 3, f"mthca-conformance (mthca-ng) {BASE}+lab"]


@pytest.mark.parametrize("command", [
    "run", "ctl", "enter", "export", "benchmark", "benchmark-cluster",
    "benchmark-lab", "benchmark-storage"])
def test_the_labs_commands(command):
    assert version().startswith(BASE)
    assert subprocess.check_output(
        [TOP / "qemu" / command, "--version"], text=True).endswith(
            f"{command} (mthca-ng) {version()}\n")
