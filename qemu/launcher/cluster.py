# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guests and what joins them, from boot to shutdown."""

import os
import resource
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from . import (EXPORTED, Failure, cables, fabric, handover, kernel_tree, kvm,
               machine, reasons, scratch, space, streams)
from .config import Config
from .node import SHUTDOWN_SECONDS, Node
from .outputs import Outputs
from .supply import Supply

# More would only take turns, and each would find its own start slow.
STARTING_FOR_EACH_CPU = 4


class Cluster(list[Node]):
    def __init__(self, config: Config, work: Path, outputs: Outputs) -> None:
        self.config = config
        self._outputs = outputs
        self._relay = reasons.Relay(work) if config.explain else None
        self._watching = threading.Lock()
        self.fabric: fabric.Fabric | None = None
        self.cables: list[dict[str, socket.socket]] = []

    def new_node(self, *arguments: Any) -> Node:
        return Node(*arguments)

    def run(self, command: str | list[str], timeout: float = 300) -> list[str]:
        """Run a command on all nodes at once, and return what they print."""
        jobs = [node.start(command) for node in self]
        return [node.wait(job, timeout).stdout
                for node, job in zip(self, jobs)]

    def bring_up(self) -> None:
        """For guests that have started without loading the driver"""
        self.run(["rdma-up", "--load", *self.config.module_options], 600)
        self.await_ports()

    def await_ports(self) -> None:
        """OpenSM can miss a link that comes up during its first sweep, so it
        starts only when every card is there."""
        if self.config.systemd:
            self.run(["rdma-up", "--load"], timeout=900)
        self.run(["rdma-up"], timeout=900)
        handover.clear_bring_up(self.config, self, self.fabric)
        if self._relay:
            self._relay.pass_on()
            self._relay.booting = False

    def watch(self) -> None:
        with self._watching:
            self._outputs.watch()
            self.pass_reasons_on()
            for node in self:
                node.watch()
            if self.fabric:
                self.fabric.check()

    def pass_reasons_on(self) -> None:
        if self._relay:
            self._relay.pass_on()

    def unsaid_reasons(self, since: float) -> list[str]:
        """The latest after that value of time.monotonic()."""
        if self._relay:
            return []
        sources: list[Callable[[], str]] = [
            partial(node.get, "reasons", card)
            for node, card in product(self, range(self.config.cards))]
        if self.fabric:
            sources.append(self.fabric.reasons)
        return reasons.latest(reasons.gather(sources), since)

    def complaints(self) -> list[str]:
        return [line for part in (*self, self.fabric) if part
                for line in part.complaints()]


def _lay_cables(cluster: Cluster, work: Path, stack: ExitStack) -> None:
    config = cluster.config
    if fabric.needed(config):
        cluster.fabric = fabric.Fabric(config, work)
        stack.callback(cluster.fabric.stop)
        cluster.cables = cluster.fabric.ends
    elif len(config.started()) < config.nodes:
        pairs = {name: socket.socketpair() for name in machine.CABLES}
        cluster.cables = [{name: pair[end] for name, pair in pairs.items()}
                          for end in range(2)]


def _plug(cluster: Cluster, work: Path, number: int,
          boot: int) -> machine.Cables:
    if cluster.fabric and boot:
        return cluster.fabric.reconnect(number)
    if cluster.cables:
        return cluster.cables[number]
    if cluster.config.nodes == 1:
        return {}
    return cables.back_to_back(work, number)


def _start(cluster: Cluster, supply: Supply, stack: ExitStack) -> None:
    config, work = cluster.config, supply.work
    for number in config.started():
        cluster.append(cluster.new_node(
            cluster.fabric.config_of(number) if cluster.fabric else config,
            number, supply, partial(_plug, cluster, work, number),
            cluster.watch,
            cluster.fabric.subnets_of(number) if cluster.fabric else None))
        stack.callback(cluster[-1].stop)
    streams.say(f"booting {len(cluster)} node(s) with {config.card}")
    at_once = STARTING_FOR_EACH_CPU * len(os.sched_getaffinity(0))
    for node in cluster:
        if node.number >= at_once and not config.gdb:
            cluster[node.number - at_once].wait_until_ready()
        node.power_on()
        if config.gdb:
            streams.say(f"node {node.number}, in gdb: target remote "
                        f"{work}/gdb{node.number}")
    for node in cluster:
        node.wait_until_ready()
    if config.loads_driver():
        cluster.await_ports()
    if cluster.fabric:
        handover.apply_faults(config, cluster, cluster.fabric)


def _shut_down(cluster: Cluster) -> None:
    """So that the kept disks have all that was written."""
    for node in cluster:
        node.shut_down()
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for node in cluster:
        if not node.wait_until_off(deadline):
            streams.say(f"{node.name} has not shut down, so its disk is as "
                        "after a power cut")


@contextmanager
def boot(config: Config, logs: Path | None = None,
         on_end: Callable[[], None] = lambda: None,
         source: Callable[[Config, Path, ExitStack], Supply] = Supply,
         kind: type[Cluster] = Cluster) -> Iterator[Cluster]:
    """Leaving, even for a signal, raises Failure if a kernel warned or the
    model complained. `on_end` is called just before that is looked for."""
    if not EXPORTED and os.path.isabs(config.kernel):
        kernel_tree.check(config)
    space.temporary().check()
    # Each guest takes about a dozen.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:
        work = stack.enter_context(scratch.folder())
        outputs = Outputs(work, logs, config.capture)
        cluster = kind(config, work, outputs)
        _lay_cables(cluster, work, stack)
        if config.accel == "kvm":
            kvm.check(config, work)
        supply = source(config, work, stack)
        stack.enter_context(outputs.keeping_logs())
        try:
            try:
                _start(cluster, supply, stack)
                yield cluster
            finally:
                on_end()
                cluster.pass_reasons_on()
                if config.keep:
                    _shut_down(cluster)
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
