# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Faults that owners of these cards once reported, each as it was met."""

import re

import pytest

from fabric import eventually, guid, lid, port

pytestmark = [pytest.mark.guests(nodes=2),
              pytest.mark.parametrize("card", ["arbel", "tavor"])]

ON_VERBS = ["UCX_TLS=rc_verbs,ud_verbs,self", "UCX_NET_DEVICES=mthca0:1"]
WINDOW_BYTES = 32768 * 8


@pytest.mark.parametrize("debug", ["-d", "-dddd"])
def test_smpquery_resolves_a_guid(nodes, card, debug):
    for wanted in map(guid, nodes):
        answer = nodes[1].run(f"smpquery {debug} -G nodeinfo 0x{wanted}")
        assert re.search(rf"^PortGuid:\.+0x{wanted}$", answer.stdout, re.M)


@pytest.mark.parametrize("table,records", [("port", [1]),
                                           ("guid", [0, 1, 2, 3])])
def test_sa_table_matches_the_ports(nodes, card, table, records):
    """Eight GUIDInfo records span three packets."""
    assert sorted(nodes[1].run(["sa-table", table]).stdout.splitlines()) == \
        sorted(f"lid {lid(node)} record {record}"
               for node in nodes for record in records)


def osmtest(node, flow):
    job = node.run(f"osmtest -g 0x{guid(node)} -t 4000 -f {flow}", timeout=600)
    assert re.search(r'OSMTEST: TEST ".*" PASS', job.stdout), job.stdout


@pytest.mark.full
@pytest.mark.spoils
def test_osmtest(nodes, card):
    for flow in "cva":
        osmtest(nodes[1], flow)


def mpi(nodes, ranks, *argv):
    """Guests have no ssh, so MPICH's launcher is told that we start ranks."""
    hosts = ",".join(f"node{number}" for number in range(ranks))
    job = nodes[0].start(["mpiexec.mpich", "-launcher", "manual", "-hosts",
                          hosts, "-n", str(ranks), "env", *ON_VERBS, *argv])
    eventually(lambda: "HYDRA_LAUNCH_END" in job.stdout)
    proxies = re.findall("HYDRA_LAUNCH: (.*)", job.stdout)
    for node, proxy in zip(nodes, proxies):
        node.start(proxy)
    return nodes[0].wait(job).stdout


def words_sent(node):
    return int(port(node, "counters/port_xmit_data"))


@pytest.mark.parametrize("ranks", [pytest.param(1, marks=pytest.mark.full), 2])
@pytest.mark.parametrize("argv,kinds", [
    (["mpi-window"], ["create", "allocate"]),
    *(pytest.param([f"ARMCI_USE_WIN_ALLOCATE={allocate}", "armci-window"],
                   ["armci"], marks=pytest.mark.full) for allocate in (0, 1)),
], ids=["mpich", "armci-create", "armci-allocate"])
def test_mpi_windows(nodes, card, ranks, argv, kinds):
    before = list(map(words_sent, nodes))
    output = mpi(nodes, ranks, *argv)
    assert re.findall(rf"(\w+): ok on {ranks}", output) == kinds
    if ranks == 2:
        for node, words in zip(nodes, before):
            assert 4 * (words_sent(node) - words) > 2 * WINDOW_BYTES
