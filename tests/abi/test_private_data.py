# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel's side of Documentation/abi.md, over write() and ioctl().

Every byte of every reply must be written, with the driver's stack and heap
poisoned. Requests also come short, long, and with a tail that is not zero.
programs/raw-uverbs uses the distribution's ABI header, not ours.
"""

import pytest

from poison import POISONED_PAIR, planted
from raw import raw
from sources import DRIVER

ROUTES = ["write()", "ioctl() of a command", "ioctl() method"]


def complaints(node, check):
    """What the check says of each route."""
    return [node.run(raw(f"{check} {route}"), check=False).stderr
            for route in range(len(ROUTES))]


@pytest.mark.ib_cluster(**POISONED_PAIR)
@pytest.mark.parametrize("number", [0, 1], ids=["arbel", "tavor"])
@pytest.mark.parametrize("check", ["replies", "extension"])
def test_private_data(nodes, number, check):
    for route in range(len(ROUTES)):
        nodes[number].run(raw(f"{check} {route}"))


@pytest.mark.full
@pytest.mark.ib_cluster(**planted(
    f"{DRIVER}/verbs/context.c", "mthca_alloc_pd_resp resp = {};",
    "mthca_alloc_pd_resp resp;"))
def test_a_dropped_initialiser_is_found(node):
    for route, said in zip(ROUTES, complaints(node, "replies")):
        assert f"alloc_pd by {route}: byte 4 of the private reply is" in said


@pytest.mark.full
@pytest.mark.ib_cluster(**planted(
    f"{DRIVER}/verbs/srq.c", "ib_copy_validate_udata_in(udata, req, db_page)",
    "(udata->inlen < sizeof(req) ? -EINVAL :"
    " ib_copy_from_udata(&req, udata, sizeof(req)))"))
def test_a_dropped_tail_check_is_found(node):
    for route, said in zip(ROUTES, complaints(node, "extension")):
        assert f"create_srq by {route}, with a non-zero tail" in said
