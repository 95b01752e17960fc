# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""QEMU's arguments for a node's cards."""

from .config import Config

DEVICES = {"tavor": "mt23108", "arbel-compat": "mt25208-compat",
           "arbel": "mt25208", "sinai": "mt25204"}


def arguments(config: Config, node: int, cables: list[str]) -> list[str]:
    """`cables` are the netdevs to the other node; card 0 gets them."""
    card = config.card_of(node)
    if card == "rxe":
        return []
    argv = []
    for index in range(config.cards):
        guid = 0x0002c902_00000000 | (node + 1) << 16 | index << 8
        properties = [DEVICES[card], f"id=card{index}", f"bus=slot{index}",
                      f"guid={guid:#x}"]
        if index == 0 and cables:
            ports = cables[:1] if card == "sinai" else cables
            properties += [f"netdev{port}={cable}"
                           for port, cable in enumerate(ports, 1)]
        else:
            properties.append("partner=on")
        if config.driver == "ng":
            properties.append("strict-commands=on")
            if config.provider == "ng":
                properties.append("strict-queues=on")
        properties += config.card_options
        argv += ["-device", f"pcie-root-port,id=slot{index},slot={index + 1}",
                 "-device", ",".join(properties)]
    return argv
