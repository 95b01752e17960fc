# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""ECC events stop the card, unless it has corrected the error."""

import pytest

from faults import ASYNC_EQ, ECC, Card, Log
from raw import BOTH_MODES
from two_cards import load_for

pytestmark = pytest.mark.ib_cluster(**BOTH_MODES)

DEBUG_MESSAGE = 0xf0
UPPER_HALF, LOWER_HALF, OVERFLOW = 1 << 3, 1 << 0, 1 << 31
QUERY_DDR, DETECTS, CORRECTS = 5, 2, 3


def report(hca, cause, subtype=0):
    hca.set("inject-event", f"{ASYNC_EQ}:{ECC}:0/0:{subtype}/0x14:{cause}")


def test_only_an_uncorrected_error_stops_the_card(node):
    hca = Card(node, 1)
    hca.set("bend-answers", f"{QUERY_DDR}:0x10:{CORRECTS}")
    load_for(hca, "num_cq=1024")
    log = Log(node)
    report(hca, UPPER_HALF | LOWER_HALF)
    report(hca, OVERFLOW, DEBUG_MESSAGE)
    log.wait("ECC event, subtype 0xf0")
    node.wait(hca.query())
    assert "card stopped" not in str(log)

    hca.set("bend-answers", f"{QUERY_DDR}:0x10:{DETECTS}")
    with hca.restarting("uncorrected error in its memory"):
        report(hca, OVERFLOW)
    hca.set("bend-answers", "")
    with hca.restarting("uncorrected error in its memory"):
        report(hca, LOWER_HALF)
    hca.run("modprobe -r ib_mthca")
