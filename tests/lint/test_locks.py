# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What each lock guards is reached only through a function that takes it.

Each place that takes a lock must also be needed by a rule here, so that none
can be removed unnoticed.
"""

import shutil

import pytest

from launcher import TOP
from locking import Lock, Source
from sources import DRIVER

pytestmark = pytest.mark.host

DRIVER_LOCKS = [
    Lock("card->lock", r"card->history|card->short_lives|&card->dev->hca;"
         r"|time_mpt_commands\(&card->"),
    Lock("card->dev_lock", r"card->starting|card->dev = "
         r"|mthca_fw_(kill|halt)\(&card->dev"),
    Lock("card->reset_lock", r"reset_chip\(\w+->|fw_halt\(&card->dev",
         "free_remains"),
    Lock("mthca_queue_lock", r"list_(add|del|for)\w*\(.*queue_link"),
    Lock("mthca_failed_probes_lock", r"&mthca_failed_probes\b"),
    Lock("fw->lock", r"ctx->(busy|waiting) = "),
    Lock("fw->post_lock", r"transport->post\("),
    Lock("doorbell_lock", r"writel\(swab32"),
    Lock("(eq|async)->lock", r"eq->consumer\+\+", "eq_poll",
         ("mthca_eq_deliver", "mthca_eq_enter_handler", "mthca_eq_sync")),
    Lock("eq_lock", r"eq->cqs(\+\+|--)"),
    Lock("remains->lock", r"remains->blocks", "init"),
    Lock("table->lock", r"->users\b"),
    Lock("ids->lock", r"ids->(used|next)\b", "init|cleanup"),
    Lock("runs->lock", r"runs->(used|orders|size = )", "init|cleanup"),
    Lock("mcg_lock", r"mthca_cmd_(read|write)_mgm\(&"),
    Lock(r"uar(->|\.)lock", r"mthca_uar_add_page\(hca"),
    Lock("dev->contexts", r"xa_for_each\(&dev->contexts|show_links\(dev"),
    Lock("owner->lock", r"mr->queues|owner->regions|hash_del\(&mr->link"),
    Lock("cq->lock", r"cq->consumer\+\+|mthca_cq_remove_entries\(cq"
         r"|recent_qps\[.*\] = |xa_for_each\(&cq->qps"),
    Lock("resize_lock", r"mthca_cmd_resize_cq\(&"),
    Lock("desc_lock", r"memcpy\(.*node_desc", "init"),
    Lock("objects_lock", r"work_queues|xa_erase\(objects|xa_(find|for_each)"
         r"\((objects|&dev->(qps|cqs|srqs))"),
    Lock(r"port(->|\(.*)lock", r"port->(info|pkeys|guids|open|sm_lid|sm_sl)\b"
         r"|mthca_cmd_set_ib\(&"),
    Lock("trap_lock", r"trap_agents"),
    Lock(r"qp(->|\.)lock", r"qp->(stopped|settings = |memberships)"
         r"|qp->state != IB_QPS_RESET", "init"),
    Lock(r"sq(->|\.)lock", r"mthca_link_wqe\("),
    Lock(r"rq\.lock", r"mthca_post_to_qp\(qp"),
    Lock("srq->lock", r"srq->last_free = |mthca_post_to_srq\(srq", "init"),
    Lock("arm_lock", r"mthca_cmd_arm_srq\(&|srq->limit_armed && "),
    Lock("gates_lock", r"pd->gated|hlist_(add|del).*pd_link|->strikes"),
    Lock("fast->lock", r"fast->(started|ended|dirty_regions|round_regions"
         r"|closed_gates)|fmr->wanted = ", "start_fast_reg"),
    Lock(r"offer(->|\.)lock", r"offer\.(registering|contexts|srp_expected)",
         "start"),
    Lock("nop_lock", r"try_ability\(hca, MTHCA_NOP_WQE"),
]

# The extended interfaces hold a lock from one call of the program to the next.
PROVIDER_LOCKS = [
    Lock("av_mutex", r"av_pages|page->(free|used)", "pd_(alloc|import|free)"),
    Lock("table->mutex", r"\t\*entry(_of\(.*\))? = |qp->dying = "),
    Lock("pool->mutex", r"first_free|free_count|list_(top|add)\(&pool->",
         "init"),
    Lock("backlog->(own_)?lock", r"store\(&backlog->|backlog->\w+ \+?= ",
         "backlog_(init|start|add)$", ("mthca_backlog_add_or_tell",)),
    Lock(r"(wq|sq)(->|\.)lock", r"->posted( = |\+\+| \+= )", "^wr_|init",
         ("wr_start",)),
    Lock("qps_lock", r"qp_count(\+\+|--)"),
    Lock("tail_lock", r"srq->tail = ", "init|create"),
    Lock("^cq$|only->lock|cq->lock|^lock$",
         r"mthca_cq_(consume|hand_back)\(cq"
         r"|resize_locked\(cq|only_cq = NULL", "(next|end)_poll",
         ("start_poll", "mthca_cq_lock", "mthca_lock_against_readers")),
]


def test_provider():
    assert Source(TOP / "userspace/provider").faults(PROVIDER_LOCKS) == []


def test_driver():
    assert Source(TOP / DRIVER).faults(DRIVER_LOCKS) == []


@pytest.mark.parametrize("old, new, fault", [
    ("\tguard(mutex)(&hca->mcg_lock);\n", "", "mthca_mcg_attach lacks"),
    ("&hca->mcg_lock", "&hca->eq_lock", "lacks mcg_lock"),
    ("\tu32 steps;\n", "\tguard(mutex)(&hca->new_lock);\n",
     "no rule needs mthca_mcg_find_group to take hca->new_lock")],
    ids=["missing", "wrong", "new"])
def test_a_planted_fault_is_found(tmp_path, old, new, fault):
    path = shutil.copytree(TOP / DRIVER, tmp_path / "copy") / "res/mcg.c"
    path.write_text(path.read_text().replace(old, new, 1))
    assert fault in "\n".join(Source(tmp_path).faults(DRIVER_LOCKS))
