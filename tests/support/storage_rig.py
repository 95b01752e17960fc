# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A kernel consumer that takes one step at a time; see its steps.c."""

from contextlib import contextmanager

from faults import Card
from storage import send_file
from tracing.kernel_consumer import module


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
