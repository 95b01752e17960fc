# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An ordinary user is shown no part of anybody else's keys."""

import json
import re

import pytest

from fabric import running
from faults import Log
from raw import BOTH_MODES, dialogue, raw
from two_cards import with_defaults

pytestmark = pytest.mark.ib_cluster(**BOTH_MODES)

NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
SW2HW_MPT = 0x0d
# None of these goes into a key. Think of that before adding one.
DETAILS = {
    "ctx": set(), "pd": set(),
    "mr": {"page_size", "mtt_entries"},
    "cq": {"hw_cqn", "eqn", "uar"},
    "srq": {"hw_srqn", "slots", "stride"},
    "qp": {"hw_qpn", "hw_pdn", "uar", "sq_slots", "sq_stride", "rq_slots",
           "rq_stride"}}


def test_rdma_resource_shows_a_user_no_part_of_a_key(node):
    with_defaults(node, 0)
    with running(node, "sleep inf | cq-waiter 0"):
        for kind, expected in DETAILS.items():
            shown = json.loads(node.run(
                f"{NOBODY} rdma -j -dd resource show {kind}").stdout)
            names = {name for each in shown for name in each}
            assert names and not any("key" in name for name in names)
            assert {name.removeprefix("drv_") for name in names
                    if name.startswith("drv_")} == expected


def test_the_log_does_not_name_a_regions_index(node):
    hca = with_defaults(node, 1)
    log = Log(node)
    with dialogue(node, raw("steps", 1)) as program:
        program.ask("reg_mr 0")
        hca.set("fail-command", 1)
        program.ask(0)
    log.wait("failed with status")
    assert hca.get("failed-opcode") == SW2HW_MPT
    assert re.findall(r"for (\w+) failed", str(log)) == ["0x0"]
