# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What is timed in two running guests. Each function yields rows."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass

from .running import Running

MIB = 1 << 20
FILES = 500
IPOIB = """modprobe ib_ipoib
ip link set ib0 down
echo {mode} >/sys/class/net/ib0/mode
ip address replace 198.51.100.$((NODE + 1))/24 dev ib0
ip link set ib0 up mtu {mtu}"""
TCP = """[ $NODE = 1 ] || exec iperf3 --server --one-off
until ping -c 1 -W 1 {0} >/dev/null; do sleep 0.2; done
until iperf3 --client {0} --time 2 --json >/tmp/tcp &&
    ! grep -q '"error"' /tmp/tcp; do sleep 0.2; done
cat /tmp/tcp"""


@dataclass(frozen=True)
class Row:
    name: str
    more_is_better: bool = True
    goal: float = 0     # how many times better than the release it must be


Results = Iterator[tuple[Row, float]]


def _perftest(cluster: Running, command: str) -> list[float]:
    """The line of figures under its column titles."""
    table = cluster.on_both(f"guest-pair {command} --CPU-freq")
    return [float(word) for word in
            table.partition("#bytes")[2].splitlines()[1].split()]


def _seconds(cluster: Running, script: str) -> float:
    return float(cluster.run(
        0, f"TIMEFORMAT=%R; {{ time {{ {script}; }}; }} 2>&1"))


def _count(cluster: Running, usual: int) -> int:
    """rxe would take minutes over as many."""
    return usual // 10 if cluster.card == "rxe" else usual


def large_messages(cluster: Running) -> Results:
    count = _count(cluster, 200)
    for verb in "write", "read":
        yield (Row(f"1 MiB RDMA {verb}s, MiB/s", goal=3), _perftest(
            cluster, f"ib_{verb}_bw -s {MIB} -n {count} -t 16")[3])


def small_messages(cluster: Running) -> Results:
    one_way = _perftest(cluster,
                        f"ib_send_lat -s 8 -n {_count(cluster, 1000)}")
    yield Row("8-byte round trip, median, us", False, 1.5), 2 * one_way[4]
    yield Row("8-byte round trip, mean, us", False, 1.5), 2 * one_way[5]
    stream = _perftest(
        cluster, f"ib_write_bw -s 8 -n {_count(cluster, 100000)} --noPeak")
    yield Row("8-byte writes a second", goal=1.5), 1e6 * stream[4]


def ip(cluster: Running) -> Results:
    """rxe has no IPoIB, so its guests use the Ethernet that it runs over."""
    server = "192.0.2.1" if cluster.card == "rxe" else "198.51.100.1"
    for mode, mtu in ("datagram", 2044), ("connected", 65520):
        if cluster.card != "rxe":
            cluster.on_both(IPOIB.format(mode=mode, mtu=mtu))
        total = json.loads(cluster.on_both(TCP.format(server)))["end"]
        yield (Row(f"TCP, IPoIB's {mode} mode, MiB/s"),
               total["sum_received"]["bits_per_second"] / 8 / MIB)
    times = cluster.run(1, f"ping -q -f -c 500 {server}").partition(" = ")[2]
    yield Row("ping, us", False), 1000 * float(times.split("/")[1])


def mpi(cluster: Running) -> Results:
    words = cluster.run(0, "mpirun -hosts node0,node1 /share/collectives"
                        " | grep ^allreduce").split()
    yield Row("MPI_Allreduce of 8 bytes, us", False), float(words[1])
    yield Row("MPI_Alltoall of 1 MiB, us", False), float(words[3])


def shared_folder(cluster: Running) -> Results:
    for verb, files in (("writing", "if=/dev/zero of=big"),
                        ("reading", "if=big of=/dev/null")):
        yield (Row(f"Shared folder, {verb}, MiB/s"), 128 / _seconds(
            cluster, f"dd {files} bs=1M count=128 status=none"))
    yield (Row("Shared folder, files made and removed a second"),
           FILES / _seconds(cluster, f"touch f{{1..{FILES}}}; rm f[0-9]*"))
    cluster.run(0, "rm big")


def control(cluster: Running) -> Results:
    started = time.monotonic()
    cluster.run(0, "true")
    yield Row("qemu/ctl exec, ms", False), 1000 * (time.monotonic() - started)
