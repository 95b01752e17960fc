# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Cutting the primary path under traffic loses nothing."""

import pytest

from fabric import eventually

SECOND_SUBNET = """
port=/sys/class/infiniband/mthca0/ports/2
[ $NODE = 1 ] || OSM_CACHE_DIR=$(mktemp -d) setsid -f opensm --timeout 2000 \
    --guid 0x$(cut -d: -f5- $port/gids/0 | tr -d :) &>/dev/null </dev/null
until grep -q ACTIVE $port/state; do sleep 0.2; done
"""


@pytest.mark.spoils
@pytest.mark.ib_cluster(nodes=2)
@pytest.mark.parametrize("card, driver, provider", [
    ("arbel", "ng", "ng"),
    pytest.param("tavor", "ng", "ng", marks=pytest.mark.full),
    pytest.param("arbel", "stock", "stock", marks=pytest.mark.full)])
def test_path_migrates(nodes, card, driver, provider):
    nodes.run(SECOND_SUBNET, timeout=120)
    jobs = [node.start("mthca-wire --migrate --rounds 1 --ack-timeout 16 "
                       + "$PEER" * node.number) for node in nodes]
    eventually(lambda: "migrate: armed" in jobs[0].stdout)
    nodes[0].set("link1-up", False)
    for node, job in zip(nodes, jobs):
        assert "migrate: ok" in node.wait(job).stdout
        assert node.get("migrations") == 1
