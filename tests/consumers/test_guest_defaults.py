# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What must work with no option in two cabled guests, given a package."""

import subprocess

import pytest

from bench.consumers import NFS_DAEMONS
from bench.variant import Variant
from clusters import counters
from fabric import eventually
from launcher import TOP

MIB = 2**20
JOB = """
from mpi4py import MPI
world = MPI.COMM_WORLD
assert world.bcast(bytes(2**20)) == bytes(2**20)
places = world.gather(MPI.Get_processor_name())
if not world.rank:
    print(input() if world.size > 1 else 'alone:', *places)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("defaults")
    (folder / "job.py").write_text(JOB)
    (folder / "job.sh").write_text("#!/bin/sh\npython3 job.py\n")
    (folder / "job.sh").chmod(0o755)
    subprocess.run([TOP / "qemu/enter", "--share", folder, "sh", "-ec", """
        mpicc -o ring /src/Documentation/examples/ring.c
        mpicc -o mpich-io /src/tests/consumers/mpi-io.c
        mpicc.openmpi -o openmpi-io /src/tests/consumers/mpi-io.c"""],
                   check=True, stdin=subprocess.DEVNULL)
    return folder


@pytest.fixture
def nodes(guests, folder):
    return guests.provide(Variant(nodes=2, cpus=1, share=folder,
                                  packages=("python3-mpi4py",)))


def over_infiniband(nodes, command):
    before = sum(counters(nodes, "port_xmit_data"))
    job = nodes[0].run(command, timeout=600)
    assert sum(counters(nodes, "port_xmit_data")) - before > MIB
    return job


def check_nothing_is_left(nodes):
    for node in nodes:
        eventually(lambda: not node.run(
            "pgrep 'prte|mpi-join'; find /dev/shm -name 'mpi-join*'").stdout)


@pytest.mark.parametrize("command, places", [
    ("mpirun -hosts node0,node1 ./job.sh", "node0 node1"),
    pytest.param("mpiexec -host node1,node0 -n 3 python3 job.py",
                 "node1 node0 node1", marks=pytest.mark.full),
    pytest.param("mpirun.openmpi --host node0,node1 python3 job.py",
                 "node0 node1", marks=pytest.mark.full)])
def test_open_mpi_programs_make_one_job(nodes, command, places):
    job = over_infiniband(nodes, f"echo ranks: | {command}")
    assert (job.stdout, job.stderr) == (f"ranks: {places}\n", "")
    check_nothing_is_left(nodes)


def test_a_rank_that_fails_ends_the_job(nodes):
    job = nodes[0].run("mpirun -hosts node0,node1 ./openmpi-io /no/such/file",
                       check=False)
    assert job.status and "MPI_File_open" in job.stderr
    check_nothing_is_left(nodes)


def test_a_rank_that_cannot_join_says_so(nodes):
    job = nodes[0].run("mpirun -n 2 env -u PMI_FD ./openmpi-io alone",
                       check=False)
    assert job.status and "use mpirun.openmpi" in job.stderr


@pytest.mark.parametrize("program", [
    "mpich-io", pytest.param("openmpi-io", marks=pytest.mark.full)])
def test_mpi_io(nodes, folder, program):
    nodes[0].run(f"mpirun -hosts node0,node1 ./{program} {program}.out",
                 timeout=600)
    words = memoryview((folder / f"{program}.out").read_bytes()).cast("i")
    assert list(words[:-200]) == [1, 2] * 20 * 512
    assert sorted(words[-200:]) == [1] * 100 + [2] * 100


def test_ucx_never_chooses_tcp(nodes):
    over_infiniband(nodes, "mpirun -hosts node0,node1 ./ring")
    job = nodes[0].run("mpirun -hosts node0,node1 unshare --mount sh -c "
                       "'mount -t tmpfs none /dev/infiniband; exec ./ring'",
                       check=False)
    assert job.status and "received" not in job.stdout


def test_nfs_exports_a_folder_of_the_disk(nodes):
    nodes[0].run(f"set -e{NFS_DAEMONS}")
    nodes[0].run("""set -e
        mkdir /srv/example
        exportfs -o rw,no_root_squash,no_subtree_check node1:/srv/example
        exportfs -o ro,no_subtree_check node1:/usr/share/doc""")
    nodes[1].run("""set -e
        mount -t nfs -o vers=3,nolock node0:/srv/example /mnt
        echo hello >/mnt/greeting
        umount /mnt
        mount -t nfs -o vers=4 node0:/usr/share/doc /mnt
        cmp {/mnt,/usr/share/doc}/bash/copyright
        cmp {/mnt,/usr/share/doc}/python3-mpi4py/copyright
        umount /mnt""")
    assert nodes[0].run("cat /srv/example/greeting").stdout == "hello\n"
