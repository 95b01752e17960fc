# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""troubleshooting.md's two ways to learn why a verb was refused."""

import pytest

pytestmark = pytest.mark.ib_cluster(nodes=2)

CONTROL = "/proc/dynamic_debug/control"


def kernel_reasons(node, cases):
    return node.run(f"""set -e
        echo 'module ib_mthca +p' >{CONTROL}
        echo 'The reasons follow' >/dev/kmsg
        mthca-conformance {cases} >&2
        echo 'module ib_mthca -p' >{CONTROL}
        dmesg | tac | sed '/The reasons follow/q'""").stdout


def test_the_driver_says_why(node):
    said = kernel_reasons(node, "modify.refuses.*")
    for reason in ("max_dest_rd_atomic is 255, but can be 0 to 4",
                   "path_mtu is 6, but can be 1 to 4"):
        assert reason in said


def test_the_driver_names_a_missing_attribute(node):
    node.run(f"echo 'module ib_mthca +p' >{CONTROL}")
    node.run(["python3", "-c", """
from pyverbs import cq, device, enums, pd, qp
context = device.Context(name="mthca0")
queue = cq.CQ(context, 1)
pair = qp.QP(pd.PD(context), qp.QPInitAttr(enums.IBV_QPT_RC, None, queue,
                                           queue, cap=qp.QPCap()))
pair.modify(qp.QPAttr(), enums.IBV_QP_STATE | enums.IBV_QP_PORT
            | enums.IBV_QP_ACCESS_FLAGS)"""], check=False)
    said = node.run(f"echo 'module ib_mthca -p' >{CONTROL}; dmesg").stdout
    assert "RESET to INIT needs IBV_QP_PKEY_INDEX" in said


def test_the_provider_says_why(node):
    said = node.run("VERBS_LOG_LEVEL=4 VERBS_LOG_FILE=/dev/stderr "
                    "mthca-conformance --no-fork post.full_send_queue").stderr
    assert "the send queue is full" in said
