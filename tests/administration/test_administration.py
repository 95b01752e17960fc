# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Administering a device under traffic, then resetting and unbinding it."""

import re
import shlex
import signal
from contextlib import contextmanager

import pytest

import administration as actions
import leaks
import mads
from fabric import eventually
from faults import PATIENCE, Card
from mads import DIRECTED, GET, LID, PERMISSIVE, for_umad, mad
from raw import BOTH_MODES_DEBUG, SHORT_QUEUES, SMALL_TABLES, each_card

# A second CPU, long queues and kmemleak each make this kernel much slower.
LIGHT = (*SHORT_QUEUES, "maxcpus=1", "ib_ipoib.recv_queue_size=16",
         "ib_ipoib.send_queue_size=16")
pytestmark = pytest.mark.ib_cluster(
    **BOTH_MODES_DEBUG | dict(kernel_options=LIGHT))
LOAD = f"""if [ ! -e /sys/module/ib_mthca/initstate ]; then
    [ ! -e /sys/kernel/debug/kmemleak ] || echo off >/sys/kernel/debug/kmemleak
    modprobe ib_umad && modprobe ib_mthca {SMALL_TABLES}
fi"""

USER = "env RDMAV_ALLOW_DISASSOC_DESTROY=1 busy-user --device $DEVICE"
# With no OpenSM to wait for, the port is its own subnet manager.
ARM, ACTIVATE, FORGET_KEY = (
    for_umad(mad(DIRECTED, mads.SET, mads.PORT_INFO, 1,
                 mads.port_info(sm_lid=LID, **fields)), 0, PERMISSIVE, 0, 60)
    for fields in (dict(state=3), dict(state=4), dict(key=bytes(8))))
# The wrong key draws a trap, which the driver forwards.
KERNEL_TRAFFIC = " ".join([
    for_umad(mad(mads.SMP, GET, mads.NODE_INFO, key=bytes(8)), 0, LID, 0),
    for_umad(mad(mads.PMA, GET, mads.PORT_COUNTERS), 1, LID, 1, 60)])
PMA_RESPONSE = "sent 01040181"
STREAM = f"""exec {{idle}}<> <(:)
{{
    echo {ARM} {ACTIVATE}
    while echo {KERNEL_TRAFFIC}; do read -t 0.3 -u $idle; done
}} | mad-pipe $DEVICE"""


class Traffic:
    """MADs and traps through the kernel's QPs, and users' checked writes."""

    def __init__(self, subject):
        self.node = subject.node
        self.stream = subject.start(STREAM)
        self.users, self.others = [], []
        self.await_more(self.stream, PMA_RESPONSE)

    def await_more(self, job, sign):
        before = len(job.stdout)
        eventually(lambda: sign in job.stdout[before:] or job.ended.is_set(),
                   PATIENCE)
        assert not job.ended.is_set(), job.stdout + job.stderr

    def assert_flowing(self):
        self.await_more(self.stream, PMA_RESPONSE)
        for user in self.users:
            self.await_more(user, "moved")

    def end_after_loss(self):
        """Users hear that the device has gone, and can still clean up."""
        for user in self.users:
            eventually(lambda: "local catastrophic error" in user.stdout
                       or user.ended.is_set(), PATIENCE)
            self.node.agent.signal(user, signal.SIGTERM)
            self.node.wait(user)
        self.kill()

    def kill(self):
        for job in self.stream, *self.users, *self.others:
            kill(self.node, job)


def kill(node, job):
    if not job.ended.is_set():
        node.agent.signal(job, signal.SIGKILL)
    node.wait(job, check=False)


class Subject:
    """A card's device. Commands find it in $DEVICE and $ADDRESS."""

    def __init__(self, node, index):
        self.node, self.card = node, Card(node, index)
        self.name, self.namespace = self.card.name, None
        self._meanwhile, self._undo = [], []

    def _argv(self, command, namespace):
        return [*["ip", "netns", "exec", namespace] * bool(namespace), "bash",
                "-c", f"export DEVICE={shlex.quote(self.name)} "
                f"ADDRESS={self.card.address}\n{command}"]

    def start(self, command):
        return self.node.start(self._argv(command, self.namespace))

    def run(self, command, check=True):
        return self.node.wait(self.start(command), check=check)

    def outside(self, command, timeout=300):
        return self.node.run(self._argv(command, None), timeout)

    def refuses(self, command, reason):
        job = self.run(command, check=False)
        said = job.stdout + job.stderr
        assert job.status and re.search(reason, said), f"{command}: {said}"

    def is_registered(self):
        return not self.run("rdma dev show $DEVICE", check=False).status

    def meanwhile(self, command):
        """It is repeated through the reset and the unbind, and may fail."""
        self._meanwhile.append(command)

    def undo(self, command):
        self._undo.append(command)

    def add_user(self, prefix="exec"):
        self.traffic.users.append(user := self.start(f"{prefix} {USER}"))
        self.traffic.await_more(user, "moved")

    def beside(self, command, sign=None):
        """It runs until the device goes, and may fail then."""
        self.traffic.others.append(job := self.start(command))
        if sign:
            self.traffic.await_more(job, sign)

    @contextmanager
    def without_umad(self):
        kill(self.node, self.traffic.stream)
        yield
        self.traffic.stream = self.start(STREAM)

    def forget_key(self):
        self.run(f"echo {FORGET_KEY} | mad-pipe $DEVICE")

    def start_traffic(self):
        self.traffic = Traffic(self)
        self.add_user()

    @contextmanager
    def leaving_for(self, namespace):
        yield
        self.traffic.end_after_loss()
        self.namespace = namespace
        self.start_traffic()

    def reset(self):
        self.card.name = re.escape(self.name)
        with self.card.restarting("catastrophic"):
            self.card.die()
        # Only some kernels let a driver choose the namespace.
        if not self.is_registered():
            self.namespace = None
        assert self.is_registered(), "it has lost its name"
        self.traffic.end_after_loss()
        self.start_traffic()

    def reset_and_unbind(self):
        loop = self._meanwhile and self.start(
            "while :; do\n%s\ndone &>/dev/null" % "\n".join(self._meanwhile))
        self.reset()
        self.card.unbind()
        self.traffic.end_after_loss()
        if loop:
            assert not loop.ended.is_set(), loop.stderr
            kill(self.node, loop)
        assert not any(leaks.on_the_card(self.node, self.card.index).values())
        if self._undo:
            self.outside("\n".join(["set -e", *self._undo[::-1]]), PATIENCE)
        self.card.bind()


def sweep(node, index, *steps):
    node.run(LOAD, PATIENCE)
    subject = Subject(node, index)
    subject.start_traffic()
    for step in steps:
        step(subject)
    subject.traffic.assert_flowing()
    subject.reset_and_unbind()


@each_card
def test_many_things_at_once(node, index):
    sweep(node, index, actions.network_and_disk_clients, actions.settings,
          actions.resource_dumps, actions.counters, actions.devlink,
          actions.sysfs, actions.cgroup, actions.rename,
          actions.exclusive_namespace)


@pytest.mark.full
@pytest.mark.parametrize("steps", [
    [actions.shared_namespaces, actions.rename_like_a_pattern],
    [actions.clients, actions.exclusive_namespace],
    [actions.there_and_back],
    [actions.namespace_ends],
    [actions.cgroup_at_each_limit, actions.cpu_comes_and_goes],
    [actions.removal_from_the_bus],
], ids=lambda steps: "+".join(step.__name__ for step in steps))
@each_card
def test_the_rest(node, index, steps):
    sweep(node, index, *steps)


@pytest.mark.full
@each_card
def test_clients_at_work(node, index):
    sweep(node, index, actions.clients_at_work)


@pytest.mark.full
@pytest.mark.spoils
@pytest.mark.ib_cluster(kernel="distro")
def test_clients_that_the_debug_kernel_has_built_in(node):
    for index in 0, 1:
        sweep(node, index, actions.management_modules)


@pytest.mark.full
@pytest.mark.spoils
def test_nothing_has_leaked(node):
    node.run(f"{LOAD}; rmmod ib_mthca", PATIENCE)
    assert leaks.held(node)["pinned-pages"] == 0
    leaks.assert_checkers_silent(node, kmemleak=False)
