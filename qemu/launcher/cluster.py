# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One node, or two cabled back to back, from boot to shutdown."""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import Failure, builds, cache, machine, streams
from .config import Config
from .node import Node

# The cache is for mmap() alone: the host would append a whole cached page to
# a file that was opened with "a+".
# The folder keeps its host path too, unless that would hide the guest's files.
MOUNT_SHARE = """
mount -t 9p -o trans=virtio,msize=512000,cache=mmap,directio share /share ||
    exit
if [ -z "$(ls -A -- "$1" 2>/dev/null)" ] && mkdir -p -- "$1"; then
    mount --bind /share "$1" && printf %s "$1"
fi"""


class Cluster(list[Node]):
    def __init__(self, config: Config) -> None:
        self.config = config
        self.cables = _cables(config.nodes)

    def run(self, command: str | list[str], timeout: float = 300) -> list[str]:
        """Run a command on all nodes at once, and return what they print."""
        jobs = [node.start(command) for node in self]
        return [node.wait(job, timeout).stdout
                for node, job in zip(self, jobs)]

    def bring_up(self) -> None:
        self.run(["rdma-up", *self.config.module_options], timeout=600)

    def complaints(self) -> list[str]:
        return [line for node in self for line in node.complaints()]


def _cables(nodes: int) -> list[dict[str, socket.socket]]:
    if nodes == 1:
        return [{}]
    pairs = {name: socket.socketpair() for name in machine.CABLES}
    return [{name: pair[end] for name, pair in pairs.items()}
            for end in range(2)]


def _keep_logs(work: Path, logs: Path) -> None:
    logs.mkdir(parents=True, exist_ok=True)
    for log in work.glob("*.log"):
        shutil.copy(log, logs)


def _start(cluster: Cluster, work: Path, stack: ExitStack) -> None:
    config = cluster.config
    streams.say(f"booting {config.nodes} node(s) with {config.card}")
    for number, cables in enumerate(
            cluster.cables[:config.nodes - config.leave_peer]):
        cluster.append(Node(config, number, work, cables, cluster))
        stack.callback(cluster[-1].stop)
    for node in cluster:
        node.wait_for(node.agent.up, float("inf"))
    if config.share:
        mount = ["sh", "-c", MOUNT_SHARE, "sh", os.fspath(config.share)]
        for node, path in zip(cluster, cluster.run(mount)):
            node.cwd = path or "/share"
    if config.bring_up:
        cluster.bring_up()


@contextmanager
def boot(config: Config, logs: Path | None = None) -> Iterator[Cluster]:
    """Leaving raises Failure if a kernel warned or the model complained."""
    builds.qemu()
    initrd = machine.initrd(config)
    cluster = Cluster(config)
    with ExitStack() as stack:
        work = Path(stack.enter_context(
            tempfile.TemporaryDirectory(prefix="mthca-ng-")))
        (work / "initrd").write_bytes(initrd)
        if logs:
            stack.callback(_keep_logs, work, logs)
        try:
            _start(cluster, work, stack)
            yield cluster
        except Failure as failure:
            faults = [str(failure)]
        except SystemExit:
            if faults := cluster.complaints():
                streams.say("\n".join(faults))
            raise
        else:
            faults = []
        if faults := faults + cluster.complaints():
            kept = logs or cache.directory() / "last-failure"
            _keep_logs(work, kept)
            raise Failure("\n".join([*faults, f"The logs are in {kept}"]))
