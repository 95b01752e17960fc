# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Cards that die, vanish or sleep under user and IPoIB traffic.

Everything runs behind a strict IOMMU, so that a card which touches released
memory fails the test that let it. Documentation/faults.md is the manual.
"""

import shutil
import signal
from contextlib import contextmanager

import pytest

import faults
import leaks
from fabric import eventually, running
from faults import Card, Log
from launcher import builds

guests = pytest.mark.ib_cluster
pytestmark = guests(iommu=True)


def debug_modes(*options, suffix=""):
    """Each DMA mapping is dear on this kernel, so queues are short."""
    debug = guests(
        kernel="debug", cpus=1, cards=3,
        card_options=("card1.bar0-size=2M", "card2.bar2-size=64K"),
        kernel_options=(
            "ib_mthca.num_cq=1024", "ib_core.recv_queue_size=64",
            "ib_ipoib.recv_queue_size=16", "ib_ipoib.send_queue_size=16",
            *options))
    return [pytest.param(card, id=card + suffix,
                         marks=[debug, pytest.mark.full])
            for card in ("arbel", "tavor")]


QUICK = pytest.param("arbel", id="quick",
                     marks=guests(card_options=("aer=on",)))
MODES = debug_modes()
# Hot-plug gets a boot of its own. pciehp and AER take two locks of the PCI
# core in opposite orders, and lockdep would stop at that.
HOT_PLUG = debug_modes("pci=noaer", suffix="-hot-plug")
both_modes = pytest.mark.parametrize("card", MODES)
also_quick = pytest.mark.parametrize("card", [QUICK, *MODES])
QUICK_FAULTS = faults.unbind, faults.catastrophic_error, faults.pci_error

# Two interfaces on one port. Link-local addresses belong to one interface
# each, so the kernel cannot take a short cut between them.
IPOIB = """set -e
if [ ! -e /sys/class/net/far ]; then
    [ -e /sys/module/ib_ipoib ] || modprobe ib_ipoib
    for path in /sys/class/infiniband/mthca0/device/net/*; do
        read -r port <$path/dev_port
        [ $port != 0 ] || first=${path##*/}
    done
    ip -batch - <<END
link set $first name near
link set near addrgenmode none type ipoib mode connected
link add link near name far type ipoib mode connected
link set far addrgenmode none
address add fe80::1/64 dev near nodad
address add fe80::2/64 dev far nodad
link set near up
link set far up
END
fi
exec ping -n -i 0.2 -s 8000 fe80::2%near"""
USER = ["env", "RDMAV_ALLOW_DISASSOC_DESTROY=1", "busy-user", "--device"]
LOAD_NEXT_KERNEL = """set -e
until [ -e /dev/vdb ]; do sleep 1; done
cat /dev/vdb >/tmp/initrd
kexec --load /boot/vmlinuz-* --initrd /tmp/initrd --reuse-cmdline
echo install ib_mthca /bin/false >/etc/modprobe.d/later.conf
sync"""


class Traffic:
    def __init__(self, card):
        self.node = card.node
        self.user = self.node.start([*USER, card.name])
        self.ping = self.node.start(IPOIB)
        self.assert_flowing()

    def assert_flowing(self):
        for job, sign in (self.user, "moved"), (self.ping, "8008 bytes"):
            before = len(job.stdout)
            eventually(lambda: sign in job.stdout[before:]
                       or job.ended.is_set(), faults.PATIENCE)
            assert not job.ended.is_set(), job.stdout + job.stderr

    def await_event(self, name):
        eventually(lambda: name in self.user.stdout, faults.PATIENCE)

    def stop(self):
        """The process must have lived, and be able to destroy all it had."""
        for job in self.user, self.ping:
            self.node.agent.signal(job, signal.SIGTERM)
        self.node.wait(self.user)
        self.node.wait(self.ping, check=False)
        assert "wrong data" not in self.ping.stdout


@pytest.fixture
def hca(node, card):
    return Card(node)


def come_back(hca):
    hca.run("killall -q -KILL -w opensm; rdma-up", faults.PATIENCE)
    Traffic(hca).stop()


@contextmanager
def fatal_under_load(hca):
    traffic, log = Traffic(hca), Log(hca.node)
    yield traffic
    traffic.await_event("local catastrophic error")
    assert "timing out" not in str(log), "IPoIB's work was not flushed"
    traffic.stop()
    come_back(hca)


@contextmanager
def harmless_under_load(hca):
    """The same process and the same ping must carry on."""
    traffic, resets = Traffic(hca), hca.get("resets")
    yield traffic
    traffic.assert_flowing()
    traffic.stop()
    assert hca.get("resets") == resets


@pytest.mark.parametrize("card, fault", [
    pytest.param(*mode.values, fault, marks=mode.marks,
                 id=f"{fault.__name__}-{mode.id}")
    for fault in faults.RESTARTS
    for mode in [QUICK] * (fault in QUICK_FAULTS)
    + (HOT_PLUG if fault is faults.surprise_removal else MODES)])
def test_card_comes_back_after(hca, fault):
    with fatal_under_load(hca):
        fault(hca)


@both_modes
@pytest.mark.parametrize("fault", [
    faults.slow_firmware, faults.cq_overrun, faults.nonfatal_pci_error])
def test_others_carry_on_after(hca, fault):
    with harmless_under_load(hca):
        fault(hca)


@both_modes
def test_link_flap(hca):
    with harmless_under_load(hca) as traffic:
        faults.link_flap(hca)
        traffic.await_event("port error")
        hca.run("killall -HUP opensm")
        traffic.await_event("port active")


@both_modes
def test_sigkill_at_random_points(hca):
    with harmless_under_load(hca):
        pinned = leaks.held(hca.node)["pinned-pages"]
        hca.run(f"busy-user --device {hca.name} --kill 30 --seed 1", 900)
        assert leaks.held(hca.node)["pinned-pages"] == pinned


@also_quick
@pytest.mark.parametrize("when", ["before", "during"])
def test_cq_access_error_as_its_owner_exits(node, hca, when):
    with harmless_under_load(hca):
        others, log = hca.cqs_of("busy-user"), Log(node)
        with running(node, [*USER, hca.name]) as owner:
            [cq] = set(hca.cqs_of("busy-user")) - set(others)
            if when == "during":
                hca.set("firmware-delay-ms", 500)
                qps = hca.get("qps")
                node.agent.signal(owner, signal.SIGKILL)
                eventually(lambda: hca.get("qps") < qps)
            hca.set("fail-cq", cq)
            hca.set("firmware-delay-ms", 0)
            if when == "before":
                eventually(lambda: "CQ error" in owner.stdout)
        log.wait(f"CQ {cq:#x} failed: its ring is not writable")
        hca.set("inject-event", f"{faults.ASYNC_EQ}:{faults.CQ_FAULT}:{cq}")


@both_modes
def test_dead_card_keeps_nobody_waiting(node, hca):
    hca.devlink("dump clear")
    with fatal_under_load(hca) as traffic, hca.kept_dead(), \
            hca.restarting("parity") as log:
        hca.set("catastrophic-error", faults.PARITY)
        traffic.await_event("local catastrophic error")
        log.wait("not resetting the card")
        commands = hca.get("commands")
        query = node.wait(hca.query(), faults.PROMPTLY, check=False)
        assert "Input/output error" in query.stderr
        hca.run("ip link set near down")    # waits for all of IPoIB's work
        assert hca.get("commands") == commands
        assert not hca.masters_the_bus()
        assert hca.health() == "error"
        assert '"dead"' in hca.devlink("diagnose")
        hca.devlink("recover")
    assert hca.health() == "healthy"
    assert "parity" in hca.devlink("dump show")


@both_modes
def test_recovery_gives_up_after_three_attempts(hca):
    with fatal_under_load(hca), hca.restarting("catastrophic", 4) as log:
        hca.set("bend-answers", "3:0x34:0")    # no ports
        hca.die()
        log.wait("giving up after 3")
        assert hca.health() == "error"
        assert not hca.masters_the_bus()
        hca.set("bend-answers", "")
        hca.devlink("recover")


@pytest.mark.full
@guests(cards=2, card="tavor")
def test_stuck_recovery_blocks_no_other_card(node):
    hca, other = Card(node), Card(node, 1)
    node.run(f"""set -e
        port=/sys/class/infiniband/{other.name}/ports/1
        opensm --once --guid 0x$(cut -d: -f5- $port/gids/0 | tr -d :)""")
    with fatal_under_load(hca), running(node, [*USER, other.name]) as user:
        log, resets = Log(node), hca.get("resets")
        hca.set("firmware-silent", 2)
        hca.die()
        eventually(lambda: hca.get("resets") > resets)
        before = len(user.stdout)
        eventually(lambda: "moved" in user.stdout[before:])
        with other.restarting("catastrophic"):
            other.die()
        info = node.run(f"devlink dev info pci/{other.address}").stdout
        assert "board.id MT_" in info
        assert "cannot start the firmware" not in str(log)

        # Nor does removal wait for it.
        hca.set("seated", False)
        hca.reseat()
        log.wait(f"{hca.name}: MT2")


@both_modes
def test_probe_without_any_interrupt(node, hca):
    hca.unbind()
    log = Log(node)
    for kind in "msix", "intx":
        hca.set(f"mute-{kind}", True)
    assert hca.bind(check=False).status
    log.wait("no interrupt arrives on IRQ")
    assert not any(leaks.on_the_card(node).values())
    assert not hca.masters_the_bus()
    for kind in "msix", "intx":
        hca.set(f"mute-{kind}", False)
    hca.bind()
    come_back(hca)


@both_modes
@pytest.mark.parametrize("index, reason", [
    (1, "BAR 0 is not 1 MiB"), (2, "BAR 2 is smaller")])
def test_probe_with_a_wrong_bar(node, card, index, reason):
    odd, log = Card(node, index), Log(node)
    assert odd.bind(check=False).status
    log.wait(f"{odd.address}: .*{reason}")
    assert not any(leaks.on_the_card(node, index).values())
    assert not odd.masters_the_bus()


@pytest.mark.parametrize("card", MODES + HOT_PLUG)
@pytest.mark.spoils
def test_nothing_has_leaked(node, card):
    node.run("killall -KILL -w opensm; rmmod ib_mthca")
    assert leaks.held(node)["pinned-pages"] == 0
    assert "ib_mthca" not in node.run("cat /proc/iomem").stdout
    left = node.run(r"grep '0000:0[1-3]:00.0' /sys/kernel/debug/dma-api/dump",
                    check=False)
    assert (left.status, left.stdout) == (1, "")
    leaks.assert_checkers_silent(node)


@both_modes
@pytest.mark.spoils
@guests(qemu_options=("-device", "pcie-root-port,id=spare,slot=9"))
def test_kexec(node, card, hca):
    """Into Debian's kernel, which boots sooner."""
    shutil.copy(builds.boot("distro", "root") / "initrd.cpio",
                node.work / "next")
    driver = node.start(["tar", "-xC", "/"], stdin=True)
    node.agent.feed(driver, (builds.driver("distro", ()) / "files.tar")
                    .read_bytes() + bytes(10240))
    node.agent.feed(driver, b"")
    node.wait(driver)
    node.qmp("blockdev-add", driver="file", filename="/out/next",
             **{"node-name": "next", "read-only": True})
    node.qmp("device_add", driver="virtio-blk-pci", bus="spare", drive="next")
    node.run(LOAD_NEXT_KERNEL)
    Traffic(hca)
    log = Log(node)
    node.start("kexec --exec")
    log.wait("Starting new kernel")
    eventually(lambda: node.boots == 2, faults.PATIENCE)
    assert not hca.masters_the_bus()
    node.run("rm /etc/modprobe.d/later.conf")
    come_back(hca)
