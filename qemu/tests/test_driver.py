# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel driver under bad requests, dying cards and removal.

Everything runs behind a strict IOMMU, so that a card which touches released
memory fails the test that let it.
"""

import json
import signal
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from fabric import eventually, loopback_traffic

full = pytest.mark.full
pytestmark = pytest.mark.guests(iommu=True, card_options=("aer=on",))
both_modes = pytest.mark.parametrize("card", [
    "arbel", pytest.param("arbel-compat", marks=full)])

RAW = Path(__file__).with_name("driver") / "raw_uverbs.py"
DRIVER = "/sys/bus/pci/drivers/ib_mthca"
ADDRESS = "0000:01:00.0"
PARAMETERS = "/sys/module/ib_mthca/parameters"
REPORTER = f"pci/{ADDRESS} reporter fw_fatal"
CATASTROPHE, OVERFLOW, ASYNC_EQ = 0x08, 0x0f, 2
BUILD = """cc -Wall -Werror -O -s -o /tmp/out qemu/tests/driver/busy-user.c \
-libverbs && base64 -w0 /tmp/out"""
FLOOD = """modprobe ib_ipoib
echo connected >/sys/class/net/ib0/mode
ip address replace 198.51.100.1/24 dev ib0
ip link set ib0 up
until [ "$(cat /sys/class/net/ib0/carrier)" = 1 ]; do sleep 0.1; done
echo flooding
exec ping -q -b -i 0.05 198.51.100.255"""


@pytest.fixture
def host(node, native):
    if node.run("test -x /tmp/busy-user", check=False).status:
        node.run(f"echo {native('sh', '-c', BUILD).stdout} | base64 -d "
                 ">/tmp/busy-user; chmod +x /tmp/busy-user")
    return node


def raw(check, *numbers):
    return ["python3", "-c", RAW.read_text(), check, *map(str, numbers)]


def held(node):
    """What the card holds for its users."""
    return [node.get(name) for name in
            ("icm-pages", "mtt-entries", "regions", "cqs", "srqs", "qps")]


@contextmanager
def running(node, command):
    """Yields once the command has printed a line; kills it afterwards."""
    job = node.start(command)
    eventually(lambda: "\n" in job.stdout or job.ended.is_set())
    yield job
    node.agent.signal(job, signal.SIGKILL)
    node.wait(job, check=False)


def come_back(node):
    node.run("killall -q -KILL -w opensm; rdma-up")
    loopback_traffic(node)


@contextmanager
def under_load(node):
    """The process must hear of the fault, and traffic must work after it."""
    with running(node, FLOOD), running(node, ["/tmp/busy-user"]) as user:
        assert user.stdout.startswith("ready")
        yield user
        eventually(lambda: "local catastrophic error" in user.stdout)
    come_back(node)


@contextmanager
def restarting(node):
    """Ends well before a command would time out, with the card started."""
    def starts():
        return node.run("dmesg").stdout.count("mthca0: MT2")

    before, started = node.get("resets"), starts()
    yield
    eventually(lambda: starts() > started, timeout=55)
    assert node.get("resets") == before + 1


def health(node):
    shown = json.loads(node.run(f"devlink -j health show {REPORTER}").stdout)
    return shown["health"][f"pci/{ADDRESS}"][0]["state"]


def rebind(node):
    node.run(f"echo {ADDRESS} >{DRIVER}/unbind; echo {ADDRESS} >{DRIVER}/bind")


@both_modes
@pytest.mark.parametrize("check", [
    ("refusals",), ("extension",), ("replies",), ("fuzz", 1, 1000)],
    ids=lambda check: check[0])
def test_raw_requests(host, card, check):
    host.run(raw(*check))


def test_failed_commands_unwind(host):
    with running(host, ["/tmp/busy-user"]):     # makes the extra EQ
        pass
    before, resets = held(host), host.get("resets")
    host.run("killall -STOP opensm")
    for nth in count(1):
        host.set("fail-command", nth)
        with running(host, ["/tmp/busy-user"]) as user:
            missed = host.get("fail-command")
            host.set("fail-command", 0)
        assert held(host) == before, user.stdout
        if missed:
            break
    host.run("killall -CONT opensm")
    assert nth > 10 and user.stdout.startswith("ready")
    assert host.get("resets") == resets


@both_modes
def test_huge_pages_take_one_entry_each(host, card):
    host.run("echo 16 >/proc/sys/vm/nr_hugepages")
    assert int(host.run(raw("huge_pages", 32)).stdout) <= 16
    host.run("echo 0 >/proc/sys/vm/nr_hugepages")


@full
def test_dmabuf_region(host):
    host.run(raw("dmabuf"))


@both_modes
def test_overflow_wakes_the_cqs_of_its_eq(host, card):
    job = host.start(raw("await_completion_event"))
    eventually(lambda: "\n" in job.stdout or job.ended.is_set())
    assert "ib_mthca-comp1@pci:" in host.run("cat /proc/interrupts").stdout
    assert not job.ended.is_set(), job.stderr
    host.set("inject-event", f"{int(job.stdout)}:{OVERFLOW}:0")
    host.wait(job)


def test_stray_events_are_traced_and_ignored(host):
    tracing = "/sys/kernel/tracing"
    host.run(f"mountpoint -q {tracing} || mount -t tracefs none {tracing}; "
             f"echo 1 >{tracing}/events/mthca/enable")
    for kind in {*range(0x16), 0xff} - {CATASTROPHE}:
        host.set("inject-event", f"{ASYNC_EQ}:{kind}:{0xfffffe}")
    loopback_traffic(host)
    trace = host.run(f"echo 0 >{tracing}/events/mthca/enable; "
                     f"cat {tracing}/trace").stdout
    assert "eqn=2 type=0xff subtype=0 object=0xfffffe" in trace
    assert f"mthca_command: {ADDRESS} opcode=0x16 " in trace


def test_cq_access_error(host):
    with running(host, ["/tmp/busy-user"]) as user:
        host.run("killall -STOP opensm")
        host.set("fail-next-cqe", True)
        eventually(lambda: "CQ error" in user.stdout)
    host.run("killall -CONT opensm")
    loopback_traffic(host)


@both_modes
def test_unbind_with_contexts_open(host, card):
    with under_load(host), restarting(host):
        rebind(host)


@both_modes
def test_catastrophic_error(host, card):
    with under_load(host), restarting(host):
        host.set("catastrophic-error", 5)
    assert health(host) == "healthy"
    assert "parity" in host.run(f"devlink health dump show {REPORTER}").stdout
    assert "board.id MT_" in host.run("devlink dev info").stdout


@full
def test_catas_reset_disable_waits_for_the_operator(host):
    host.run(f"echo 1 >{PARAMETERS}/catas_reset_disable")
    with under_load(host) as user, restarting(host):
        host.set("inject-event", f"{ASYNC_EQ}:{CATASTROPHE}:0")
        eventually(lambda: "catastrophic" in user.stdout)
        assert health(host) == "error"
        assert "BusMaster-" in host.run(f"lspci -vvs {ADDRESS}").stdout
        host.run("ip link set ib0 down", timeout=55)
        host.run(f"devlink health recover {REPORTER}")
    host.run(f"echo 0 >{PARAMETERS}/catas_reset_disable")


def test_pci_error(host):
    with under_load(host), restarting(host):
        host.qmp("human-monitor-command", **{
            "command-line": "pcie_aer_inject_error card0 DLP"})
    assert "card stopped: PCI error" in host.run("dmesg").stdout


@full
def test_suspend_and_resume(host):
    with under_load(host), restarting(host):
        host.run("echo devices >/sys/power/pm_test; "
                 "echo freeze >/sys/power/state")


@full
def test_link_flap(host):
    with running(host, FLOOD), running(host, ["/tmp/busy-user"]) as user:
        host.set("link1-up", False)
        eventually(lambda: "port error" in user.stdout)
        host.set("link1-up", True)
    come_back(host)


@full
def test_firmware_that_stops_answering(host):
    with under_load(host), restarting(host):
        host.set("firmware-silent", 1)
        assert host.run("cat /sys/class/infiniband/mthca0/ports/1/state",
                        check=False).status


@full
def test_recovery_gives_up_after_three_attempts(host):
    with under_load(host):
        resets = host.get("resets")
        host.set("bend-answers", "3:0x34:0")    # no ports
        host.set("catastrophic-error", 0)
        eventually(lambda: "giving up" in host.run("dmesg").stdout)
        assert host.get("resets") == resets + 3
        assert health(host) == "error"
        host.set("bend-answers", "")
        host.run(f"devlink health recover {REPORTER}")
