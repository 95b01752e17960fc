# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What two nodes send each other is InfiniBand to an outside reader."""

import subprocess

import pytest

from halves import STOCK_PAIR
from launcher import sandbox

# Without this, tshark guesses at upper protocols inside the random payloads.
TSHARK = ["tshark", "-r", "/in/work/link.pcap", "--only-protocols",
          "frame,erf,infiniband", "-T", "fields",
          "-e", "infiniband.bth.opcode", "-e", "_ws.malformed"]
# First, middle and last of a send, a write and a read; acks, atomics and UD
OPCODES = {0, 1, 2, 6, 7, 8, 12, 13, 14, 15, 17, 18, 19, 20, 100}


@pytest.mark.ib_cluster(**STOCK_PAIR)
def test_tshark_dissects_the_link(nodes):
    nodes[0].set("capture", "/out/link.pcap")
    nodes[1].run("smpquery -D nodeinfo 0,1 && saquery NR")
    for options in "--rounds 2", "--rounds 1 --gid-index 0":
        nodes.run(f"mthca-wire {options} $([ $NODE = 0 ] || echo $PEER)")
    nodes[0].set("capture", "")

    rows = [line.split("\t") for line in subprocess.check_output(
        sandbox.command(TSHARK, read={"/in/work": nodes[0].work}),
        text=True).splitlines()]
    assert [row for row in rows if not row[0] or row[1]] == []
    assert OPCODES <= {int(opcode) for opcode, _ in rows}
