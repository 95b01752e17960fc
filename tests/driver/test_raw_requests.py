# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel driver under raw requests and stray events.

Everything runs behind a strict IOMMU, so that a card which touches released
memory fails the test that let it.
"""

import json

import pytest

import leaks
from fabric import loopback_traffic, running
from raw import address, fuzz, raw, use_vector_1

full = pytest.mark.full
pytestmark = pytest.mark.ib_cluster(iommu=True, card_options=("aer=on",))
both_modes = pytest.mark.parametrize("card", [
    "arbel", pytest.param("arbel-compat", marks=full)])

ASYNC_EQ = 2


def details(node, kind):
    return json.loads(node.run(f"rdma -j -dd resource show {kind}").stdout)


def largest_region(node, task):
    with running(node, raw(task)) as job:
        assert job.stdout == "ready\n", job.stderr
        return max(details(node, "mr"), key=lambda region: region["mrlen"])


@both_modes
def test_raw_requests_for_what_is_not_the_callers(node, card):
    with leaks.nothing_leaked(node):
        node.run(raw("refusals"))


@both_modes
def test_huge_pages_take_one_entry_each(node, card):
    node.run("echo 16 >/proc/sys/vm/nr_hugepages")
    assert largest_region(node, "huge-region 32")["drv_mtt_entries"] <= 16
    node.run("echo 0 >/proc/sys/vm/nr_hugepages")


def test_dmabuf_region(node):
    region = largest_region(node, "dmabuf-region")
    assert region["mrlen"] == 2**20 - 4096
    assert (region["drv_mtt_entries"] * region["drv_page_size"]
            >= region["mrlen"])


@both_modes
def test_short_fuzz(node, card):
    use_vector_1(node)
    with leaks.nothing_leaked(node):
        fuzz(node, seed=1, calls=10_000)


def test_stray_events_are_traced_and_ignored(node):
    tracing = "/sys/kernel/tracing"
    node.run(f"mountpoint -q {tracing} || mount -t tracefs none {tracing}; "
             f"echo 1 >{tracing}/events/mthca/enable")
    for kind in *range(0x16), 0xff:
        node.set("inject-event", f"{ASYNC_EQ}:{kind}:{0xfffffe}")
    loopback_traffic(node)
    trace = node.run(f"echo 0 >{tracing}/events/mthca/enable; "
                     f"cat {tracing}/trace").stdout
    assert "eqn=2 type=0xff subtype=0 object=0xfffffe" in trace
    assert f"mthca_command: {address(0)} opcode=0x16 " in trace
