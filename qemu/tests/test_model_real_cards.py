# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model against what real cards have been seen to write and answer."""

import pytest

from bare_card import BUFFER, CQ_RING, QPN, SQ, BareCard

WRITE, READ = 0x08, 0x10


def first_cqe(card):
    return [card.load(CQ_RING + offset) for offset in range(0, 32, 4)]


def test_read_with_no_depth_fails_as_on_an_mt25204():
    with BareCard(memfree=True) as card:
        card.open()
        card.connect(changes={0x70: 0x7_4008})
        card.post_first_send(READ, (0, BUFFER, card.key, 0), card.data())
        assert first_cqe(card) == [QPN, 0, 0, 0, 0x026800cc, 0, SQ | 3,
                                   0xff100000]


@pytest.mark.parametrize("memfree", [False, True])
def test_empty_inline_segment_is_refused(memfree):
    with BareCard(memfree) as card:
        card.open()
        card.connect()
        card.post_first_send(WRITE, (0, 0, 0, 0), (1 << 31, 0, 0, 0))
        cqe = first_cqe(card)
        assert (cqe[4] >> 16, cqe[6]) == (0x0270, SQ | 3)
        assert card.violations() == []
