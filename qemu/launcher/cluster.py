# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guests and what joins them, from boot to shutdown."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from . import (EXPORTED, Failure, fabric, kernel_tree, kvm, machine, scratch,
               share, space, streams)
from .config import Config
from .node import Node
from .outputs import Outputs


class Cluster(list[Node]):
    def __init__(self, config: Config, outputs: Outputs) -> None:
        self.config = config
        self._outputs = outputs
        self.fabric: fabric.Fabric | None = None
        self.cables: list[dict[str, socket.socket]] = []

    def run(self, command: str | list[str], timeout: float = 300) -> list[str]:
        """Run a command on all nodes at once, and return what they print."""
        jobs = [node.start(command) for node in self]
        return [node.wait(job, timeout).stdout
                for node, job in zip(self, jobs)]

    def bring_up(self) -> None:
        self.run(["rdma-up", *self.config.module_options], timeout=600)

    def watch(self) -> None:
        self._outputs.watch()
        for node in self:
            node.watch()
        if self.fabric:
            self.fabric.check()

    def complaints(self) -> list[str]:
        return [line for part in (*self, self.fabric) if part
                for line in part.complaints()]


def _lay_cables(cluster: Cluster, work: Path, stack: ExitStack) -> None:
    config = cluster.config
    if fabric.needed(config):
        cluster.fabric = fabric.Fabric(config, work)
        stack.callback(cluster.fabric.stop)
        cluster.cables = cluster.fabric.ends
    elif config.nodes == 1 or config.only_node is not None:
        cluster.cables = [{}] * config.nodes
    else:
        pairs = {name: socket.socketpair() for name in machine.CABLES}
        cluster.cables = [{name: pair[end] for name, pair in pairs.items()}
                          for end in range(2)]


def _start(cluster: Cluster, work: Path, stack: ExitStack) -> None:
    config = cluster.config
    numbers = (range(config.nodes - config.leave_peer)
               if config.only_node is None else [config.only_node])
    configs = [cluster.fabric.config_of(number) if cluster.fabric else config
               for number in numbers]
    streams.say(f"booting {len(numbers)} node(s) with {config.card}")
    for number, own in zip(numbers, configs):
        cluster.append(Node(own, number, work, cluster.cables[number],
                            cluster.watch))
        stack.callback(cluster[-1].stop)
        if config.gdb:
            streams.say(f"node {number}, in gdb: target remote "
                        f"{work}/gdb{number}")
    for node in cluster:
        node.wait_for(node.agent.up, float("inf"))
    if config.share:
        share.mount(cluster, config.share)
    if config.bring_up:
        cluster.bring_up()


@contextmanager
def boot(config: Config, logs: Path | None = None,
         on_end: Callable[[], None] = lambda: None) -> Iterator[Cluster]:
    """Leaving, even for a signal, raises Failure if a kernel warned or the
    model complained. `on_end` is called just before that is looked for."""
    if not EXPORTED and os.path.isabs(config.kernel):
        kernel_tree.check(config)
    space.temporary().check()
    with ExitStack() as stack:
        work = stack.enter_context(scratch.folder())
        outputs = Outputs(work, logs, config.capture)
        cluster = Cluster(config, outputs)
        _lay_cables(cluster, work, stack)
        if config.accel == "kvm":
            kvm.check(config, work)
        machine.parts(config)
        initrd = machine.initrd(config)
        with space.temporary().writing():
            (work / "initrd").write_bytes(initrd)
        stack.enter_context(outputs.keeping_logs())
        try:
            try:
                _start(cluster, work, stack)
                yield cluster
            finally:
                on_end()
                outputs.check()
        except Failure as failure:
            faults = [str(failure)]
        except SystemExit:
            if not (faults := cluster.complaints()):
                raise
        else:
            faults = []
        if faults := faults + cluster.complaints():
            raise Failure("\n".join(faults))
