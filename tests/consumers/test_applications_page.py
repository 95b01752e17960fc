# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The commands of Documentation/applications.md, as they stand there."""

import shlex
import subprocess

import pytest

from fabric import port
from launcher import TOP
from manual import examples, follow

PAGE = "applications.md"
SOURCE = "Documentation/examples/ring.c"
RING = [f"rank {rank} on node{rank} received 1 MiB from rank {1 - rank}"
        for rank in (0, 1)]


@pytest.mark.guests(nodes=2)
@pytest.mark.parametrize("headings, expected, least_bytes", [
    (["IPoIB"], ["1 received"], 0), (["MPICH"], RING, 2**20),
    (["Open MPI"], RING, 2**20), (["UCX"], ["Final:"], 200 * 1024),
    (["IPoIB", "libfabric"], ["=20"], 20 * 1024)],
    ids=["ipoib", "mpich", "open-mpi", "ucx", "libfabric"])
def test_example(nodes, headings, expected, least_bytes):
    nodes.run(f"install -D /dev/stdin /tmp/{SOURCE} "
              f"<<<{shlex.quote((TOP / SOURCE).read_text())}")
    before = int(port(nodes[1], "counters/port_xmit_data"))
    for heading in headings:
        output = follow(nodes, PAGE, heading)
    assert all(line in output for line in expected), output
    after = int(port(nodes[1], "counters/port_xmit_data"))
    assert 4 * (after - before) > least_bytes


@pytest.mark.full
def test_the_example_for_guests():
    [example] = examples(PAGE, "Trying them without a card")
    output = subprocess.check_output(example, shell=True, cwd=TOP, text=True,
                                     stdin=subprocess.DEVNULL)
    assert sorted(output.splitlines()) == RING
    assert (TOP / "build/ring.pcap").stat().st_size > 2 * 2**20
