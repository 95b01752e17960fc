# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guests that start from one saved state are separate, ordinary hosts."""

import subprocess
import time
from dataclasses import replace

import pytest

from bench.variant import Variant
from launcher import TOP, machine, saved

PROGRAMS = r"""
echo 'int main(void) { __asm__("vpxor %ymm0, %ymm0, %ymm0; shlx %eax, %eax, \
%eax; vfmadd132ps %ymm0, %ymm0, %ymm0"); }' | gcc -march=x86-64-v3 -xc -o v3 -
echo 'int main(void) { __asm__("vpxord %zmm0, %zmm0, %zmm0"); }' |
    gcc -xc -o v4 -"""
AS_USER = ["runuser", "-u", "user", "--", "sh", "-ec"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    subprocess.run([TOP / "qemu/enter", "--share", folder, "sh", "-ec",
                    PROGRAMS], check=True, stdin=subprocess.DEVNULL)
    return folder


@pytest.fixture
def nodes(guests, folder):
    return guests.provide(Variant(nodes=2, share=folder))


@pytest.mark.parametrize("command", [
    "cat /proc/sys/kernel/random/boot_id", "cat /etc/machine-id",
    "cat /etc/hostname", "cat /sys/class/net/eth0/address",
    "cat /etc/nvme/hostnqn", "cat /etc/iscsi/initiatorname.iscsi"])
def test_each_has_its_own_identity(nodes, command):
    first, second = nodes.run(command)
    assert first.strip() and second.strip() and first != second


def test_each_was_reseeded_and_has_the_hosts_time(nodes):
    for node in nodes:
        assert "random: crng init done" in node.run("dmesg").stdout
        before = time.time()
        told = float(node.run("date +%s.%N").stdout)
        assert before - 5 < told < time.time() + 5


def test_memory_above_4_gib_is_used_first(nodes):
    assert "Normal" in nodes[0].run("cat /proc/buddyinfo").stdout
    assert "\n100000000-" in nodes[0].run("grep RAM /proc/iomem").stdout


def test_x86_64_v3_runs_and_v4_is_explained(nodes, folder):
    nodes[0].run("./v3")
    for line in "./v4", "./v4 | cat; false":
        result = subprocess.run(
            [TOP / "qemu/run", "--share", folder, "--", "sh", "-c", line],
            input="", capture_output=True, text=True)
        assert result.returncode and "-march=x86-64-v3" in result.stderr


def test_cgroups(nodes):
    assert nodes[0].run("""set -e
        mkdir /sys/fs/cgroup/job
        echo $$ >/sys/fs/cgroup/job/cgroup.procs
        cat /proc/self/cgroup""").stdout == "0::/job\n"


def test_the_ordinary_user(nodes, folder):
    server = nodes[0].start([*AS_USER, "guest-pair mthca-wire --rounds 1"])
    job = nodes[1].run([*AS_USER, """
        guest-pair mthca-wire --rounds 1 >/dev/null
        ping -qc 1 node0 >/dev/null
        mkdir made && echo text >made/file && chmod 600 made/file
        cp -p made/file copy
        ssh node0 'echo $NODE $(id -un) $HOME $(ulimit -l) $UCX_TLS'"""])
    assert job.stdout == "0 user /home/user unlimited ^tcp\n"
    nodes[0].wait(server)
    assert (folder / "copy").read_text() == "text\n"
    assert nodes[0].run("git init -q tree && git -C tree status").status == 0


def test_the_disk_has_its_packages_owners(nodes):
    assert nodes[0].run(
        "stat -c '%U:%G %a' /etc/shadow /usr/bin/su /home/user /var/tmp"
    ).stdout.splitlines() == ["root:shadow 640", "root:root 4755",
                              "user:user 700", "root:root 1777"]


def test_a_stopped_peer_does_not_stall_the_other(nodes):
    nodes[0].run("ping -c 1 $PEER")
    nodes[1].qmp("stop")
    try:
        nodes[0].run("ping -q -s 1400 -l 3000 -c 3000 -w 2 $PEER || true",
                     timeout=60)
    finally:
        nodes[1].qmp("cont")


def state(config):
    return saved.state(config, machine.parts(config))


def test_what_shares_a_state(nodes):
    edit = ("Kbuild", "", "# an edit\n"),
    assert state(Variant()) == state(replace(
        nodes.config, card="tavor", cards=3, driver="stock", nodes=64,
        driver_edits=edit, provider_edits=edit, module_options=("msi_x=0",)))
    assert state(Variant(cpus=1)) != state(Variant())


@pytest.mark.parametrize("settings", [
    dict(iommu=True), dict(kernel_options=("pci=nomsi",))])
def test_what_boots_with_its_card(settings):
    assert state(Variant(**settings)) is None
