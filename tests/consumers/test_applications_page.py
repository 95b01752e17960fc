# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The commands of Documentation/applications.md, as they stand there."""

import re
import shlex
import subprocess

import pytest

from fabric import port
from launcher import TOP

PAGE = (TOP / "Documentation/applications.md").read_text()
SOURCE = "Documentation/examples/ring.c"
RING = [f"rank {rank} on node{rank} received 1 MiB from rank {1 - rank}"
        for rank in (0, 1)]
LISTENING = "busybox netstat -ltn | grep -E ':(13337|47592) '"


def examples(heading):
    [section] = re.findall(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", PAGE,
                           re.MULTILINE | re.DOTALL)
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def follow(nodes, heading):
    """Returns what the last example printed."""
    servers = []
    for example in examples(heading):
        where = example.partition("\n")[0]
        script = f"set -e; cd /tmp\n{example}"
        if where == "# On both hosts":
            nodes.run(script)
        elif where == "# On node0, as the server":
            servers.append(nodes[0].start(script))
            nodes[0].run(f"until {LISTENING}; do sleep 0.2; done")
        else:
            number = ["# On node0", "# On node1"].index(where)
            output = nodes[number].run(script).stdout
    for server in servers:
        nodes[0].wait(server)
    return output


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
        output = follow(nodes, heading)
    assert all(line in output for line in expected), output
    after = int(port(nodes[1], "counters/port_xmit_data"))
    assert 4 * (after - before) > least_bytes


@pytest.mark.full
def test_the_example_for_guests():
    [example] = examples("Trying them without a card")
    output = subprocess.check_output(example, shell=True, cwd=TOP, text=True,
                                     stdin=subprocess.DEVNULL)
    assert sorted(output.splitlines()) == RING
    assert (TOP / "build/ring.pcap").stat().st_size > 2 * 2**20
