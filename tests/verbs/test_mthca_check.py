# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mthca-check, on a sound host and with each fault that it names."""

import re

import pytest

from fabric import eventually, port
from faults import DRIVER

AS_USER = "setpriv --reuid=65534 --regid=65534 --clear-groups"
SUITE = re.compile(r"suite: +[1-9]\d* passed, 0 failed")


def check(node, arguments="--no-suite", prefix=""):
    return node.run(f"cd /tmp && {prefix} mthca-check {arguments}",
                    check=False)


def assert_names(job, *faults):
    """Each fault is named, and nothing else is called one."""
    problems = re.findall("^PROBLEM: +(.*)", job.stdout, re.MULTILINE)
    assert len(problems) == len(faults), job.stdout + job.stderr
    for fault, problem in zip(faults, problems):
        assert fault in problem
    assert (job.status, job.stderr) == (int(bool(faults)), "")


@pytest.mark.guests()
def test_sound_host(node):
    job = check(node, "--output 'my report' atomic")
    assert_names(job)
    for fact in ("driver: +mthca-ng", "provider: +mthca-ng, /opt/mthca-ng/",
                 "mthca0 at .*: MT25208, .* firmware 5.3.0", SUITE):
        assert re.search(fact, job.stdout), job.stdout
    report = node.run("cat '/tmp/my report'").stdout
    for part in "firmware 5.3.0", "ok 1 atomic.", "max_qp_wr", "15b3:6282":
        assert part in report


@pytest.mark.guests()
def test_a_disk_that_fills_under_the_report(node):
    node.run("mount -t tmpfs -o size=4k small /mnt")
    job = check(node, "--no-suite --output /mnt/report")
    node.run("umount /mnt")
    assert job.status == 2 and "The report is" not in job.stdout
    assert "No space left" in job.stderr


def under_libibverbs(node, version):
    """A prefix for commands, which gives them a renamed copy."""
    node.run(f"""set -e
        rm -rf /tmp/renamed && mkdir /tmp/renamed && cd /tmp/renamed
        cp /usr/lib/*/libibverbs.so.1 libibverbs.so.1{version}
        test -e libibverbs.so.1 || ln -s * libibverbs.so.1""")
    return "LD_LIBRARY_PATH=/tmp/renamed"


@pytest.mark.guests()
def test_provider_under_another_release(node):
    for version in ".14.44.0", "":
        job = node.run(f"{under_libibverbs(node, version)} ibv_devices")
        assert "mthca0" in job.stdout and not job.stderr
    for release in 43, 57:
        prefix = under_libibverbs(node, f".14.{release}.0")
        job = node.run(f"{prefix} ibv_devices")
        assert "mthca0" not in job.stdout
        assert f"cannot run under {release}: rebuild it" in job.stderr
    assert_names(check(node, prefix=prefix), "was built for rdma-core 56")


@pytest.mark.full
@pytest.mark.guests()
@pytest.mark.parametrize("arguments, cause", [
    ("--device mlx4_0", "named 'mlx4_0'"),
    ("--flash", "usage:"),
    ("no.such.case", "no case matches"),
    ("--output /no/such/folder", "cannot write the report")])
def test_bad_arguments(node, arguments, cause):
    job = check(node, arguments)
    assert (job.status, job.stdout) == (2, "")
    assert cause in job.stderr


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.guests(card="tavor", bring_up=False, cpus=1)
def test_from_no_driver_to_a_passed_suite(nodes, node):
    assert_names(check(node), "ib_mthca is not loaded")

    node.run("modprobe ib_mthca")
    eventually(lambda: "INIT" in port(node, "state"))
    assert_names(check(node), "no subnet manager", "port 2 of mthca0 has no")
    nodes.bring_up()

    low = check(node, "", f"ulimit -l 64 && {AS_USER}")
    assert_names(low, "memlock limit (ulimit -l) is only 64 KiB")
    assert "not run" in low.stdout
    exempt = check(node, prefix="ulimit -l 64 &&")
    assert_names(exempt)
    assert "memlock limit" in exempt.stdout

    node.run("chmod 600 /dev/infiniband/uverbs0")
    assert_names(check(node, prefix=AS_USER), "cannot open /dev/infiniband/")
    node.run("chmod 666 /dev/infiniband/uverbs0")

    node.run("mv /etc/libibverbs.d/mthca.driver /root")
    assert_names(check(node), "loads no provider")
    node.run("mv /root/mthca.driver /etc/libibverbs.d")

    assert SUITE.search(check(node, "atomic", AS_USER).stdout)
    # As root, so that the limit stops only the suite's own registrations.
    assert_names(
        check(node, "atomic", "ulimit -l 0 && setpriv --bounding-set "
              "-ipc_lock"), "the suite failed on mthca0")

    node.set("link1-up", False)
    eventually(lambda: "DOWN" in port(node, "state"))
    assert_names(check(node), "check the cable", "check the cable")

    address = node.run(f"basename {DRIVER}/0000:*").stdout.strip()
    node.run(f"pkill -9 opensm; echo {address} >{DRIVER}/unbind")
    assert_names(check(node), "has not taken the card")
    node.run(f"cd /sys/bus/pci && modprobe pci-stub && "
             f"echo pci-stub >devices/{address}/driver_override && "
             f"echo {address} >drivers_probe")
    assert_names(check(node), "held by pci-stub")
    node.run(f"echo 1 >/sys/bus/pci/devices/{address}/remove")
    assert_names(check(node), "no InfiniHost card")


@pytest.mark.full
@pytest.mark.guests(driver="stock", provider="stock")
def test_stock_halves(node):
    job = check(node, "")
    assert_names(job, "the stock driver is loaded", "the stock provider")
    assert "only these topics run: transfer atomic" in job.stdout
    assert SUITE.search(job.stdout)
