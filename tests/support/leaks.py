# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Finding what a card, its driver or the kernel has failed to give back."""

import time
from contextlib import contextmanager

ON_THE_CARD = ("icm-pages", "mtt-entries", "regions", "cqs", "srqs", "qps")
SETTLE_SECONDS = 30

# Only the debug kernel counts DMA mappings; see watch_iommu() for others.
ON_THE_HOST = r"""set -e
echo 1 >/proc/sys/vm/stat_refresh
while read -r name count; do
    case $name in
    nr_foll_pin_acquired) acquired=$count;;
    nr_foll_pin_released) released=$count;;
    esac
done </proc/vmstat
echo pinned-pages $((acquired - released))
if cd /sys/kernel/tracing/instances/leaks/events/iommu 2>/dev/null; then
    mapped=$(grep -oE 'size: +[0-9]+' map/hist || echo 0)
    unmapped=$(grep -oE 'size: +[0-9]+' unmap/hist || echo 0)
    echo iommu-bytes $((${mapped##* } - ${unmapped##* }))
fi
cd /sys/kernel/debug/dma-api 2>/dev/null || exit 0
read -r total <nr_total_entries
read -r free <num_free_entries
echo dma-mappings $((total - free))"""

WATCH_IOMMU = """set -e
mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
mkdir /sys/kernel/tracing/instances/leaks 2>/dev/null || exit 0
cd /sys/kernel/tracing/instances/leaks/events/iommu
echo hist:keys=common_type:vals=size >map/trigger
echo hist:keys=common_type:vals=unmapped_size >unmap/trigger"""

# kmemleak reports only what is 5 s old and unchanged since an earlier scan.
# Clearing keeps one test's leak from failing the next.
UNREACHABLE = """cd /sys/kernel/debug
echo scan >kmemleak && sleep 5 && echo scan >kmemleak && cat kmemleak &&
echo clear >kmemleak"""


def on_the_card(node, card=0):
    """Asks only the model, so it is cheap enough for a loop."""
    return {name: node.get(name, card) for name in ON_THE_CARD}


def watch_iommu(node):
    """From now on, held() also has the balance of what the IOMMU maps."""
    node.run(WATCH_IOMMU)


def held(node, card=0):
    """One card's objects, and the node's pinned pages and DMA mappings."""
    job = node.run(ON_THE_HOST)
    assert not job.stderr, job.stderr
    lines = map(str.split, job.stdout.splitlines())
    return on_the_card(node, card) | {name: int(n) for name, n in lines}


def assert_back_to(before, node, card=0):
    """Waits a little, as the kernel closes files and sends MADs late."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while (now := held(node, card)) != before:
        assert time.monotonic() < deadline, "leaked: " + ", ".join(
            f"{now[name] - count} {name}" for name, count in before.items()
            if now[name] != count)
        time.sleep(1)


@contextmanager
def nothing_leaked(node, card=0):
    """What is made on first use and kept until the card stops must exist
    already: a completion vector's EQ, and the kernel's doorbell pages."""
    before = held(node, card)
    yield
    assert_back_to(before, node, card)


def assert_checkers_silent(node, kmemleak=True, dma_debug=True):
    """For the debug kernel. It is slow, so call it once after many steps."""
    report = kmemleak and node.run(UNREACHABLE, timeout=900).stdout
    assert not report, f"kmemleak:\n{report}"
    # So each DMA fault is on the console, where it fails the test.
    node.run("grep -x 1 /sys/kernel/debug/dma-api/all_errors")
    # Either checker may switch itself off, and would then report nothing.
    if dma_debug:
        node.run("grep -x N /sys/kernel/debug/dma-api/disabled")
    node.run(r"grep 'debug_locks: *1$' /proc/lockdep_stats")
