# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Between the guests' ports becoming active and the user's first command."""

import time
from collections.abc import Sequence

from . import Failure, streams
from .config import Config
from .fabric import Fabric
from .node import Node

ACTIVATION_SECONDS = 60


def clear_bring_up(config: Config, nodes: Sequence[Node],
                   fabric: Fabric | None) -> None:
    """Linux sends to the subnet manager before its port is active, and those
    packets count as errors. A site clears them too."""
    deadline = time.monotonic() + ACTIVATION_SECONDS
    while fabric and not fabric.settle() and time.monotonic() < deadline:
        time.sleep(0.05)
    for node in nodes:
        if config.card_of(node.number) != "rxe":
            for port in fabric.guests[node.number].cables if fabric else [1]:
                node.fault(port, "PortXmitDiscards=0")


def apply_faults(config: Config, nodes: Sequence[Node],
                 fabric: Fabric) -> None:
    """The topology's, which might have kept the subnet from coming up."""
    guests = {fabric.guests[node.number].guid: node for node in nodes}
    for member, port, setting in fabric.topologys_faults:
        if member.guid not in guests:
            fabric.fault(member, port, setting)
            continue
        try:
            guests[member.guid].fault(port, setting)
        except Failure:
            streams.say(f"{config.topology}: {setting} is skipped, as the "
                        f'card of the guest "{member.id}" lacks it')
