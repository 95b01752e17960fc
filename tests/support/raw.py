# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running programs/raw-uverbs, and the guest that scenarios wear out."""

import re
import threading
from contextlib import contextmanager

import pytest

# Card 0 is mem-free, and card 1 in Tavor mode. Short MAD queues make probes
# several times quicker.
SHORT_QUEUES = ("ib_core.recv_queue_size=64", "ib_core.send_queue_size=64")
BOTH_MODES = dict(iommu=True, cards=2, card_options=("card1.type=tavor",),
                  kernel_options=SHORT_QUEUES, bring_up=False)
BOTH_MODES_DEBUG = BOTH_MODES | dict(kernel="debug", iommu=False)
each_card = pytest.mark.parametrize("index", [0, 1], ids=["arbel", "tavor"])

# Two chunks of ICM at least, and few enough entries to fill them all.
SMALL_TABLES = ("num_qp=4096 num_cq=8192 num_mpt=16384 num_mtt=8192 "
                "num_mcg=64")
TINY_TABLES = "num_qp=2048 num_cq=256 num_mpt=256 num_mtt=1024 num_mcg=2"

ALLOW_FAILURES = """set -e
cd /sys/kernel/debug
for knob in failslab/ignore-gfp-wait {failslab,fail_page_alloc}/verbose \
    fail_page_alloc/{ignore-gfp-wait,ignore-gfp-highmem,min-order}; do
    echo 0 >$knob
done
echo 1 >failslab/cache-filter
cd /sys/kernel/slab
shopt -s extglob
for cache in *; do
    [[ $cache = $1 ]] && fails=1 || fails=0
    echo $fails >$cache/failslab
done"""


def address(index):
    return f"0000:0{index + 1}:00.0"


def raw(task, index=0):
    verbs = f"/sys/bus/pci/devices/{address(index)}/infiniband_verbs"
    return f"cd {verbs} && exec raw-uverbs /dev/infiniband/$(echo *) {task}"


def reload_driver(node, options=""):
    node.run("{ [ -d /sys/class/infiniband_verbs ] || modprobe ib_uverbs; } &&"
             f" modprobe -r ib_mthca && modprobe ib_mthca {options}")


def allow_failures(node, caches):
    """Page allocations can fail, and those from caches with such names."""
    node.run(["bash", "-c", ALLOW_FAILURES, "bash", caches])


def use_vector_1(node, index=0):
    """Its EQ stays once it is made, and would look like a leak."""
    node.run(raw("second-vector", index))


def fuzz(node, seed, calls, index=0):
    """Firmware must see nothing to refuse, and every verb must get through."""
    resets = node.get("resets", index)
    node.run("dmesg --clear")
    report = node.run(raw(f"fuzz {seed} {calls}", index), timeout=3600).stdout
    print(report)
    assert "failed with status" not in node.run("dmesg").stdout
    assert node.get("resets", index) == resets

    verbs = re.findall(r"(\w+) (\d+) of (\d+)", report)
    assert sum(int(sent) for _, _, sent in verbs) == calls
    # Tavor mode has no doorbell pages.
    assert all(int(accepted) > int(sent) / 10 for verb, accepted, sent in verbs
               if verb != "add_db_page")
    assert " 0" not in report.splitlines()[-1], "QPs missed a state"


class Dialogue:
    """A program that answers each line of its input with a line."""

    def __init__(self, node, command):
        self._node = node
        self._heard = threading.Event()
        self._text = {"stdout": "", "stderr": ""}
        self.job = node.start(command, sink=self._take, stdin=True)

    def _take(self, stream, data):
        self._text[stream] += data.decode()
        if self._text["stdout"].endswith("\n"):
            self._heard.set()

    def say(self, line):
        self._text["stdout"] = ""
        self._heard.clear()
        self._node.agent.feed(self.job, f"{line}\n".encode())

    def hear(self, seconds=900):
        for _ in range(seconds):
            if self._node.wait_for(self._heard, 1):
                return self._text["stdout"].strip()
            assert not self.job.ended.is_set(), self._text["stderr"]
        raise AssertionError("no answer")

    def ask(self, line):
        self.say(line)
        return self.hear()

    def end(self):
        self._node.agent.feed(self.job, b"")
        status = self._node.wait(self.job, check=False).status
        assert not status, self._text["stderr"]


@contextmanager
def dialogue(node, command):
    program = Dialogue(node, command)
    yield program
    program.end()
