# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A field report: MPI_Win_allocate crashed where MPI_Win_create worked."""

import re
import shlex

import pytest

from bench.variant import Variant
from fabric import port
from halves import provider_of
from launcher import TOP, builds

pytestmark = [pytest.mark.ib_cluster(nodes=2),
              pytest.mark.parametrize("card", ["arbel", "tavor"])]
full = pytest.mark.full

ON_VERBS = "UCX_TLS=rc_verbs,ud_verbs,self UCX_NET_DEVICES=mthca0:1"
WINDOW_BYTES = 32768 * 8

LAUNCH = {
    "mpich": "mpiexec.mpich -hosts {hosts}",
    # It would use its own libibverbs, and with that the stock provider.
    "mvapich": "/share/mvapich/bin/mpiexec -hosts {hosts} -genv LD_PRELOAD "
               "/usr/lib/x86_64-linux-gnu/libibverbs.so.1",
    "openmpi": "mpiexec.openmpi --host {hosts} --mca pml ucx "
               "--mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any",
}
COMPILE = {
    "mvapich": "gcc -I/share/mvapich/include -L/share/mvapich/lib {} "
               "-larmci-mpich -lmpi -lm -Wl,-rpath,/share/mvapich/lib",
    "openmpi": "mpicc.openmpi {}",
}

PROGRAMS = {
    "mpi": ("mpi-window", "", ["create", "allocate"]),
    "armci-create": ("armci-window", "ARMCI_USE_WIN_ALLOCATE=0", ["armci"]),
    "armci-allocate": ("armci-window", "ARMCI_USE_WIN_ALLOCATE=1", ["armci"]),
}


def built_for(nodes, stack, program):
    if stack == "mpich":
        return program
    binary = f"/tmp/{program}.{stack}"
    source = (TOP / f"tests/programs/{program}.c").read_text()
    compiler = COMPILE[stack].format(f"-o {binary} -xc -")
    nodes.run(f"[ -e {binary} ] || {compiler} <<<{shlex.quote(source)}")
    return binary


def words_sent(node):
    return int(port(node, "counters/port_xmit_data"))


def check_windows(nodes, stack, ranks, name):
    program, setting, kinds = PROGRAMS[name]
    binary = built_for(nodes, stack, program)
    hosts = ",".join(f"node{number}" for number in range(ranks))

    before = list(map(words_sent, nodes))
    output = nodes[0].run(
        f"{LAUNCH[stack].format(hosts=hosts)} -n {ranks} env {ON_VERBS} "
        f"LD_DEBUG=libs LD_DEBUG_OUTPUT=/tmp/libs {setting} {binary}").stdout
    assert re.findall(rf"(\w+): ok on {ranks}", output) == kinds
    for node in nodes[:ranks]:
        assert provider_of(node, "/tmp/libs") == nodes.config.provider
    if ranks == 2:
        for node, words in zip(nodes, before):
            assert 4 * (words_sent(node) - words) > 2 * WINDOW_BYTES


@pytest.mark.parametrize("ranks", [pytest.param(1, marks=full), 2])
@pytest.mark.parametrize("program", [
    pytest.param(name, marks=[full] * (name != "mpi")) for name in PROGRAMS])
def test_mpich(nodes, card, ranks, program):
    check_windows(nodes, "mpich", ranks, program)


@full
@pytest.mark.parametrize("ranks", [1, 2])
def test_open_mpi(nodes, card, ranks):
    check_windows(nodes, "openmpi", ranks, "mpi")


@full
def test_mvapich(guests, card):
    """Not a mark, as that would download it for every run of the tests."""
    nodes = guests.provide(
        Variant(card, nodes=2, cpus=1, share=builds.mvapich()))
    for program in PROGRAMS:
        for ranks in 1, 2:
            check_windows(nodes, "mvapich", ranks, program)
    guests.stop()
