# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Tests as a project of your own would have them. Run them with pytest."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.ib_cluster(nodes=3, cpus=1)
def test_ring(ib_cluster):
    first = ib_cluster[0]
    first.copy_to(HERE / "ring.c", "/root")
    first.run("mpicc -o ring ring.c && scp ring node1: && scp ring node2:")
    job = first.run("mpirun -hosts node0,node1,node2 ./ring")
    assert "rank 2 on node2 received" in job.stdout


@pytest.mark.ib_cluster(nodes=2, switch=True)
def test_a_pulled_cable_and_a_reboot(ib_cluster):
    server, client = ib_cluster
    server.start("ibping --Server")
    ping = f"ibping -c 1 {server.lid()} | grep Pong"
    client.wait_until(ping)

    client.pull_cable()
    client.wait_for_port("DOWN")
    assert client.run(ping, check=False).status != 0

    client.plug_cable()
    client.reboot()
    client.wait_until(ping)
