# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Steps that many scenarios share."""

import signal
import time
from contextlib import contextmanager

from launcher.ping import until_answered

SERVER, CLIENT = "198.51.100.1", "198.51.100.2"

IPOIB_UP = """set -e
modprobe ib_ipoib
ip link set ib0 down
echo {mode} >/sys/class/net/ib0/mode
ip address replace 198.51.100.$((NODE + 1))/24 dev ib0
ip link set ib0 mtu {mtu} up
ip route replace 224.0.0.0/4 dev ib0
""" + until_answered("-q -c 1 198.51.100.$((2 - NODE))")

LOOPBACK = """set -e
mthca-wire --rounds 1 "$@" &
mthca-wire --rounds 1 "$@" 127.0.0.1
wait $!"""


def eventually(condition, timeout=100):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


@contextmanager
def running(node, command):
    """Yields once the command has printed a line; kills it afterwards."""
    job = node.start(command)
    eventually(lambda: "\n" in job.stdout or job.ended.is_set())
    yield job
    node.agent.signal(job, signal.SIGKILL)
    node.wait(job, check=False)


def port(node, name, number=1):
    path = f"/sys/class/infiniband/mthca0/ports/{number}/{name}"
    return node.run(["cat", path]).stdout.strip()


def guid(node, number=1):
    return port(node, "gids/0", number).replace(":", "")[16:]


def lid(node):
    return int(port(node, "lid"), 16)


def loopback_traffic(node, *options):
    """Checked send, write, read, atomics and UD, within one node."""
    output = node.run(["sh", "-c", LOOPBACK, "sh", *options]).stdout
    assert output.count(": ok") == 10, output


def tcp(number):
    return f"busybox netstat -ltn | grep :{number}"


def serve(nodes, server, listening, client):
    """Start the client once the shell line `listening` succeeds."""
    job = nodes[0].start(server)
    nodes[0].run(f"until {listening}; do sleep 0.2; done", timeout=100)
    answer = nodes[1].run(client)
    return nodes[0].wait(job).stdout, answer.stdout


def ipoib(nodes, mode="datagram"):
    if getattr(nodes, "ipoib_mode", None) != mode:
        nodes.run(IPOIB_UP.format(
            mode=mode, mtu=2044 if mode == "datagram" else 65520))
        nodes.ipoib_mode = mode


def copy_over_ipoib(nodes, sender=1):
    sent = nodes[sender].run(
        "head -c 2M /dev/urandom | tee /tmp/data | md5sum")
    address = SERVER if sender else CLIENT
    received, _ = serve(
        [nodes[1 - sender], nodes[sender]],
        "busybox nc -l -p 5000 -e sh -c 'cat >/tmp/data'; md5sum </tmp/data",
        tcp(5000), f"busybox nc {address} 5000 </tmp/data")
    assert received == sent.stdout
