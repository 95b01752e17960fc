# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""mthca-check, on a sound host and with each fault that it names."""

import re
import shutil

import pytest

from bench.variant import Variant
from fabric import eventually, port
from faults import DRIVER
from launcher import TOP, builds, cluster, report
from manual import examples

AS_USER = "setpriv --reuid=65534 --regid=65534 --clear-groups"
SUITE = re.compile(r"suite: +[1-9]\d* passed, 0 failed")
SPREAD = r"([\d.]+) \(([\d.]+)-([\d.]+)\)"
TRAFFIC = ["latency", "message-rate", "bandwidth"]
OBJECTS = ["register-4KiB", "register-16MiB", "connect"]
COMMANDS = ["SW2HW_MPT", "HW2SW_MPT", "SYNC_TPT"]
CARD = "/sys/class/infiniband/mthca0"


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


def timed(job):
    """The median in each column of each row"""
    rows = {}
    for name, rest in re.findall(r"^speed: +(\S+), \S+ +(.*)", job.stdout,
                                 re.MULTILINE):
        cells = [list(map(float, cell)) for cell in re.findall(SPREAD, rest)]
        assert all(0 < low <= median <= high for median, low, high in cells)
        rows[name] = [cell[0] for cell in cells]
    return rows


def assert_timed(job, measures, columns=1):
    assert {name: len(row) for name, row in timed(job).items()} == {
        **dict.fromkeys(measures, columns), **dict.fromkeys(COMMANDS, 1)}
    assert "THE CARD IS EMULATED" in job.stdout


@pytest.mark.ib_cluster()
def test_sound_host(node):
    job = check(node, "--output 'my report' --speed atomic")
    assert_names(job)
    assert_timed(job, TRAFFIC + OBJECTS)
    for fact in ("driver: +mthca-ng", "provider: +mthca-ng, /opt/mthca-ng/",
                 "mthca0 at .*: MT25208, .* firmware 5.3.0", SUITE):
        assert re.search(fact, job.stdout), job.stdout
    version = node.run("modinfo -F version ib_mthca").stdout.strip()
    assert job.stdout.count(f", version {version}") == 3
    assert check(node, "-V").stdout == f"mthca-check (mthca-ng) {version}\n"
    text = node.run("cat '/tmp/my report'").stdout
    for part in "firmware 5.3.0", "ok 1 atomic.", "max_qp_wr", "15b3:6282":
        assert part in text


def pretending(files):
    """A prefix for a command, which then finds these texts in sysfs."""
    mounts = "".join(
        f"echo '{text}' >/tmp/fake{number} && "
        f"mount --bind /tmp/fake{number} {path} && "
        for number, (path, text) in enumerate(files.items()))
    return f"""unshare --mount sh -c "{mounts}"'"$@"' sh"""


@pytest.mark.ib_cluster()
def test_what_the_model_cannot_get_wrong(node):
    assert_names(
        check(node, prefix=pretending({
            "/sys/module/ib_mthca/srcversion": "0LD",
            f"{CARD}/device/max_link_width": 8,
            f"{CARD}/device/max_link_speed": "5.0 GT/s PCIe",
            f"{CARD}/ports/1/counters/symbol_error": 65535})),
        "another build of the driver is still loaded", "1 of its 8 PCIe lanes",
        "not at 5.0 GT/s", "counted errors: symbol_error 65535")


@pytest.mark.full
@pytest.mark.ib_cluster()
def test_the_commands_times_are_the_cards(node):
    def times():
        return {name: int(value) for name, value in map(str.split, node.run(
            "cat /sys/kernel/debug/ib_mthca/*-times").stdout.splitlines())}

    regions = node.get("regions")
    node.set("firmware-delay-ms", 20)
    slow = times()
    node.set("firmware-delay-ms", 0)
    assert list(slow) == COMMANDS and min(slow.values()) >= 20e6
    assert node.get("regions") == regions


@pytest.mark.full
@pytest.mark.ib_cluster(card_options=("lacks=large-pages",), cpus=1)
def test_a_failed_self_test(node):
    job = check(node)
    assert_names(job, "failed the self-test large-pages")
    assert "Do large pages work? no" in job.stdout


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(nodes=2, card_options=("link-speed=ddr",), cpus=1)
def test_a_narrow_or_slow_link(node):
    def retrain(setting, rate):
        node.run(f"ibportstate -D 0 1 {setting} && ibportstate -D 0 1 reset")
        eventually(lambda: rate in port(node, "rate")
                   and "DOWN" not in port(node, "state"))
        return check(node).stdout

    assert_names(check(node))
    assert "PROBLEM:  port 1 of mthca0 runs at SDR, though" in retrain(
        "speed 1", "4X SDR")
    assert "PROBLEM:  port 1 of mthca0 runs at 1X" in retrain("width 1", "1X")


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(bring_up=False, cpus=1)
@pytest.mark.parametrize("flag, fault", [
    ("mtu=5", "its MTU is 4096, and the port's is 2048. Set mtu=4"),
    ("rate=7", "it has rate=7")])
def test_a_partition_that_ipoib_cannot_join(nodes, node, flag, fault):
    node.run(f"mkdir -p /etc/opensm; echo 'Default=0x7fff, ipoib, {flag} : "
             "ALL=full;' >/etc/opensm/partitions.conf")
    nodes.bring_up()
    assert_names(check(node), fault)
    node.run("modprobe ib_ipoib && ip link set ib0 up")
    eventually(lambda: "join failed" in node.run("dmesg").stdout)
    assert_names(check(node, prefix=AS_USER.replace(
        "setpriv", "sysctl -q kernel.dmesg_restrict=0 && setpriv")),
        "cannot join the broadcast group on ib0")


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(bring_up=False, cpus=1, card_options=("link1-up=off",))
@pytest.mark.parametrize("card", ["arbel", "tavor"])
def test_no_cable(node, card):
    node.run("rdma-up --load")
    job = check(node, "")
    assert_names(job, "check the cable", "check the cable")
    assert int(re.search(r"(\d+) passed, 0 failed", job.stdout)[1]) > 50
    assert_timed(job, OBJECTS)
    assert "cable:    a cable and a subnet manager would add" in job.stdout
    assert "no bytes work? not asked, as it needs an active" in job.stdout


# What `make` would leave, on a host where nothing of ours is installed
BUILD = """set -e
mkdir -p build/tools build/provider
mv /usr/local/bin/mthca-{conformance,speed} build/tools
rm /usr/local/bin/mthca-check
tar -xOf driver.tar --wildcards '*/ib_mthca.ko' >build/ib_mthca.ko
tar -xof provider.tar --strip-components=2 -C build/provider opt"""


@pytest.mark.full
def test_the_manuals_three_steps_from_a_checkout(tmp_path):
    for part in "userspace/tools", "packaging":
        shutil.copytree(TOP / part, tmp_path / part)
    for name, built in (("driver.tar", builds.driver("distro")),
                        ("provider.tar", builds.provider())):
        shutil.copy(built / "files.tar", tmp_path / name)
    shutil.copy(TOP / "VERSION", tmp_path)
    [example] = examples("first-try.md", "Making the report")
    *steps, join = example.replace("sudo ", "").splitlines()
    reload = "kill $(pidof opensm); until rmmod ib_mthca; do sleep 1; done; "
    with cluster.boot(Variant(share=tmp_path, driver="stock", provider="stock",
                              bring_up=False)) as [node]:
        for step, load in zip(steps, [
                BUILD, reload + "insmod build/ib_mthca.ko proven_only=1",
                reload + "insmod build/ib_mthca.ko fast_reg=1"]):
            node.run(f"cd /share; {load}; rdma-up")
            job = node.run(f"cd /share; {step}", 1800, check=False)
            assert_names(job)
        assert "stock is our driver and the stock provider" in job.stdout
        job = node.run(f"cd /share; {join}", check=False)
    assert_names(job)
    assert_timed(job, TRAFFIC + OBJECTS, columns=2)
    assert "stock is the stock driver and the stock provider" in job.stdout
    assert "ours is our driver and our provider" in job.stdout
    answers = re.findall(r"^question: .*\? (\w+)", job.stdout, re.MULTILINE)
    assert answers == ["yes"] * 8, job.stdout
    assert report.read(tmp_path / "report.txt")[0] == "arbel"


@pytest.mark.ib_cluster()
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


@pytest.mark.ib_cluster()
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
@pytest.mark.ib_cluster()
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
@pytest.mark.ib_cluster(card="tavor", bring_up=False, cpus=1)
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
@pytest.mark.ib_cluster(driver="stock", provider="stock")
def test_stock_halves(node):
    job = check(node, "")
    assert_names(job, "the stock driver is loaded", "the stock provider")
    assert "only these topics run: transfer atomic" in job.stdout
    assert SUITE.search(job.stdout)
