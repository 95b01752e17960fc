# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Steps for scenarios that have more than two guests."""

import re
import shlex
import signal
from contextlib import contextmanager

from fabric import eventually, port
from launcher import TOP

STREAM = "mthca-wire --stream --max-size 32768 --ack-timeout 14"
# Of MPI programs, the least that each rank sends
MPI_BYTES = 8192 * 8


def counters(nodes, name):
    """In bytes."""
    return [4 * int(port(node, f"counters/{name}")) for node in nodes]


def check_mpi(nodes, stack):
    """Collectives and one-sided calls, with no option but the hosts."""
    hosts = ",".join(f"node{node.number}" for node in nodes)
    mpirun = (f"mpirun -hosts {hosts}" if stack == "mpich" else
              f"mpirun.openmpi --host {hosts}")
    for program, parts in (("mpi-collectives", ["collectives"]),
                           ("mpi-window", ["create", "allocate"])):
        if stack != "mpich":
            source = (TOP / f"tests/programs/{program}.c").read_text()
            program = f"/tmp/{program}"
            nodes[0].run(
                f"mpicc.openmpi -o {program} -xc - <<<{shlex.quote(source)} &&"
                f" for n in $(seq {len(nodes) - 1}); do "
                f"scp -p {program} node$n:/tmp || exit; done", timeout=900)
        before = counters(nodes, "port_xmit_data")
        output = nodes[0].run(f"{mpirun} {program}", timeout=1800).stdout
        assert re.findall(rf"(\w+): ok on {len(nodes)}\n", output) == parts
        for old, new in zip(before, counters(nodes, "port_xmit_data")):
            assert new - old > MPI_BYTES, "it went by Ethernet"


@contextmanager
def checked_stream(sender, receiver):
    """Yields a function that waits until more RC records have been checked."""
    jobs = [receiver.start(f"exec {STREAM}"),
            sender.start(f"exec {STREAM} node{receiver.number}")]

    def checked():
        assert "BROKEN" not in jobs[0].stdout, jobs[0].stdout
        return max([0, *map(int, re.findall(r"checked (\d+)\n",
                                            jobs[0].stdout))])

    def flows():
        # One batch may have arrived already, and another be on its way.
        enough = checked() + 32
        eventually(lambda: checked() > enough, 200)

    flows()
    yield flows
    flows()
    for node, job in zip((receiver, sender), jobs):
        node.agent.signal(job, signal.SIGKILL)
        node.wait(job, check=False)


def cables_in(members):
    return {(member.guid, number, end.far_guid, end.far_port)
            for member in members for number, end in member.cables.items()}
