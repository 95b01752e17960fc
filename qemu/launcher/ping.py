# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Waiting, in a guest, until an address answers."""


def until_answered(arguments: str, seconds: int = 100) -> str:
    """A shell command. By itself ping gives up when ARP does, after 3 s."""
    return (f"(deadline=$((SECONDS + {seconds})); "
            f"until ping -i 0.2 -w {seconds} {arguments}; do "
            "((SECONDS < deadline)) || exit; sleep 0.2; done)")
