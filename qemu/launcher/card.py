# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""QEMU's arguments for a node's cards.

A card option is a property of the model, for every card, or for one if it
begins with `cardN.`. Two are the launcher's own: `type` picks another card,
and `bridge` takes it out of its PCIe slot: `on` puts an MT23108 behind its
bridge, and `none` puts any card on the machine's root bus.
"""

import re

from . import Failure, reasons
from .config import Config

DEVICES = {"tavor": "mt23108", "arbel-compat": "mt25208-compat",
           "arbel": "mt25208", "sinai": "mt25204"}
OPTION = re.compile(r"(?:card(\d+)\.)?([\w-]+)=(.*)", re.DOTALL)


def _options(config: Config, index: int) -> dict[str, str]:
    options = {}
    for option in config.card_options:
        if not (match := OPTION.fullmatch(option.strip())):
            raise Failure(f"the card option {option!r} is not NAME=VALUE")
        card, name, value = match.groups()
        if card and int(card) >= config.cards:
            raise Failure(f"{option!r}: there is no card {card}")
        if not card or int(card) == index:
            options[name] = value
    return options


def _strictness(config: Config) -> dict[str, str]:
    if config.driver != "ng":
        return {}
    return {"strict-commands": "on",
            "strict-queues": "on" if config.provider == "ng" else "off"}


def _reporting(config: Config, node: int, index: int) -> dict[str, str]:
    return {"label": f"node{node}" + f" card{index}" * bool(index),
            **({"explain": f"out/{reasons.LOG}"} if config.explain else {}),
            **({"show-loopback": "on"} if config.capture else {})}


def _cabling(card: str, peer: str, cables: list[str]) -> dict[str, str]:
    if not cables:
        return {"partner": "on"}
    if peer == "rxe":
        return {"netdev1": cables[0], "roce": "on"}
    return {cable.replace("cable", "netdev"): cable for cable in cables
            if (card, cable) != ("sinai", "cable2")}


def _device(name: str, properties: dict[str, str]) -> list[str]:
    return ["-device", ",".join([name, *(
        f"{key}={value.replace(',', ',,')}"
        for key, value in properties.items())])]


def _card(config: Config, node: int, index: int,
          cables: list[str]) -> list[str]:
    options = _options(config, index)
    card = options.pop("type", config.card_of(node))
    if card not in DEVICES:
        raise Failure(f"the card type {card!r} is not one of "
                      + ", ".join(DEVICES))
    slot = f"slot{index}"
    bridge = options.pop("bridge", "off").strip().lower()
    if bridge == "none":
        parent = []
    elif bridge in ("on", "yes", "true"):
        parent = _device("mt23108-bridge", {
            "id": slot, "vendor-id": options.get("vendor-id", "0x15b3")})
    elif bridge in ("off", "no", "false"):
        parent = _device("pcie-root-port",
                         {"id": slot, "slot": f"{index + 1}"})
    else:
        raise Failure(f"bridge={bridge} is not one of on, off, none")
    guid = 0x0002c902_00000000 | (node + 1) << 16 | index << 8
    return parent + _device(DEVICES[card], {
        "id": f"card{index}", "guid": f"{guid:#x}",
        **({"bus": slot} if parent else {}),
        **_cabling(card, config.card_of(not node), cables),
        **_reporting(config, node, index), **_strictness(config), **options})


def arguments(config: Config, node: int, cables: list[str]) -> list[str]:
    """`cables` are the netdevs to other nodes; card 0 gets them."""
    if config.card_of(node) != "rxe":
        return [argument for index in range(config.cards) for argument in
                _card(config, node, index, [] if index else cables)]
    if not cables or config.card_of(not node) == "rxe":
        return []
    return _device("virtio-net-pci", {
        "netdev": cables[0], "romfile": "", "host_mtu": "2200",
        "mac": f"52:54:00:00:01:{node + 1:02x}"})
