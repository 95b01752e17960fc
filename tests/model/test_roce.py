# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A card behind the RoCEv2 adapter, with Linux's rxe at the other end."""

import pytest

pytestmark = pytest.mark.ib_cluster(nodes=2, peer_card="rxe")

CASES = [
    ("arbel", "ng", "ng"),
    pytest.param("tavor", "ng", "ng", marks=pytest.mark.full),
    pytest.param("arbel", "stock", "stock", marks=pytest.mark.full),
]


def exchange(nodes, options):
    card, rxe = nodes
    gid = card.run("cat /sys/class/infiniband/*/ports/1/gids/0").stdout.strip()
    # The adapter takes frames for any MAC address, and answers no discovery.
    rxe.run(f"ip neighbour replace {gid} lladdr 02:00:00:00:00:01 dev eth1 && "
            "while ip address show eth1 | grep -q tentative; "
            "do sleep 0.2; done")
    return nodes.run(f"mthca-wire --gid-index 0 --mtu 1024 {options} "
                     "$([ $NODE = 0 ] || echo $PEER)")


@pytest.mark.parametrize("card, driver, provider", CASES)
def test_checked_traffic_with_rxe(nodes, card, driver, provider):
    for output in exchange(nodes, ""):
        for part in "send", "write", "read", "atomic", "ud":
            assert f"{part}: ok" in output


@pytest.mark.parametrize("card, driver, provider", CASES)
def test_both_ends_recover_from_loss(nodes, card, driver, provider):
    nodes[0].set("drop-percent", 3)
    outputs = exchange(nodes, "--parts send,write,read,atomic --rounds 2 "
                              "--ack-timeout 16")
    nodes[0].set("drop-percent", 0)
    assert all(output.count(": ok") == 4 for output in outputs)
    assert nodes[0].get("dropped-packets") > 0
