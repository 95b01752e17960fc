# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A kernel consumer that takes one step at a time; see its steps.c."""

from contextlib import contextmanager

from faults import Card
from launcher import builds, cache, sandbox
from storage import send_file

SOURCE = "tests/storage/module"
BUILD = f"""cp -r {SOURCE} /tmp/module
make -s -C /in/kernel/headers M=/tmp/module W=1 C=1 CF=-Wsparse-error \\
    KCFLAGS='-Werror -g0' CONFIG_DEBUG_INFO_BTF_MODULES=
cp /tmp/module/stale-keys.ko /out"""


def module(flavour):
    kernel = builds.kernel(flavour)
    return cache.entry(
        f"{flavour}-stale-keys", cache.digest([SOURCE], [kernel.name, BUILD]),
        lambda out: sandbox.command(
            ["bash", "-ec", BUILD], read={"/in/kernel": kernel},
            write={"/out": out})) / "stale-keys.ko"


class Rig:
    def __init__(self, node, flavour):
        self.node, self.card = node, Card(node)
        if node.run("test -d /sys/module/stale_keys", check=False).status:
            send_file(node, module(flavour), "/tmp/stale-keys.ko")
            node.run("insmod /tmp/stale-keys.ko")

    def start(self, *steps):
        return self.node.start(f"""for step in {" ".join(steps)}; do
            echo $step >/sys/kernel/debug/stale-keys ||
                {{ dmesg | grep stale-keys:.*true | tail -n 3; exit 1; }}
            done""")

    def finish(self, job):
        self.node.wait(job, timeout=900, check=False)
        assert not job.status, job.stdout + job.stderr

    def run(self, *steps):
        self.finish(self.start(*steps))

    @contextmanager
    def holding(self, command):
        self.card.hold(command)
        try:
            yield
            assert self.card.held() == 1
        finally:
            self.card.release()
