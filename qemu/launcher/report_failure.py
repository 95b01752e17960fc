# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Settings with which the model fails the probe as a reported card did.

The model behaves as its answers say, and refuses those that it cannot honour.
Some of these are just what the driver refuses. The model then gets a value
that it can work with, and bends its answer back to the reported one.
"""

from . import Failure

QUERY_DEV_LIM = 3
USUAL_ENTRY_SIZE = 256


def _strict_fields(card: str) -> list[tuple[int, int, int, range, int]]:
    """Word, lowest bit, width, what the model takes, and one such value.

    They follow check_answers() in the model's personality.c.
    """
    ports = 1 if card == "sinai" else 2
    return [(0x10, 16, 8, range(25), 14),                   # log_max_qp_sz
            (0x1c, 0, 3, range(7), 6),                      # log_max_eq
            (0x34, 0, 4, range(ports, ports + 1), ports),   # num_ports
            (0x34, 12, 4, range(1, 5), 4),                  # max_mtu
            (0x38, 0, 4, range(5, 6), 5),                   # log_max_gid
            (0x3c, 0, 4, range(6, 7), 6),                   # log_max_pkey
            (0x48, 16, 6, range(4), 3),                     # uar_sz
            (0x48, 28, 4, range(1, 16), 1),                 # num_rsvd_uars
            *((word, low, 16, range(1, 4097), USUAL_ENTRY_SIZE)
              for word, low in ((0x80, 0), (0x84, 0), (0x88, 0), (0x88, 16)))]


def _word(answer: bytes, offset: int) -> int:
    return int.from_bytes(answer[offset:offset + 4], "big")


def _workable(card: str, limits: bytes) -> bytes:
    for offset, low, width, taken, usual in _strict_fields(card):
        word = _word(limits, offset)
        if (value := word >> low & ~(-1 << width)) not in taken:
            word ^= (value ^ usual) << low
            limits = (limits[:offset] + word.to_bytes(4, "big")
                      + limits[offset + 4:])
    return limits


def options(card: str, answers: dict[str, bytes],
            fields: dict[str, str]) -> list[str]:
    settings = {name: answer.hex() for name, answer in answers.items()}
    if reported := answers.get("query-dev-lim"):
        workable = _workable(card, reported)
        settings["query-dev-lim"] = workable.hex()
        if bent := [f"{QUERY_DEV_LIM}:{offset}:{_word(reported, offset)}"
                    for offset in range(0, len(reported), 4)
                    if _word(reported, offset) != _word(workable, offset)]:
            settings["bend-answers"] = "/".join(bent)
    for name in "bar0-size", "bar2-size":
        if not fields.get(name, "").isdigit():
            raise Failure(f"it has lost its line {name}")
        settings[name] = fields[name]
    return [f"{name}={value}" for name, value in settings.items()]
