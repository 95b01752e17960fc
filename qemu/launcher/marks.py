# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The keywords of the mark ib_cluster, which are the options of `run`."""

import argparse
import dataclasses
import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from . import Failure
from .commands import run
from .config import Config

KEYWORDS = [*(field.name for field in dataclasses.fields(Config)), "card_from"]
REPEATED = {"guests": "guest", "packages": "package",
            "card_options": "card-option", "module_options": "module-option",
            "kernel_options": "append"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Failure(message)


def _words(keyword: str, value: object) -> list[str]:
    if keyword not in KEYWORDS:
        near = [name for name in REPEATED if REPEATED[name] == keyword] or \
            difflib.get_close_matches(keyword, KEYWORDS, 1)
        raise Failure(f"it has no keyword {keyword!r}; " + (
            f"try {near[0]!r}" if near else f"it has {', '.join(KEYWORDS)}"))
    if keyword == "opensm" and isinstance(value, bool):
        value = None if value else "none"
    if value is None or value is False:
        return []
    option = "--" + REPEATED.get(keyword, keyword).replace("_", "-")
    if value is True:
        return [option]
    if keyword in REPEATED and isinstance(value, Mapping):
        value = [f"{name}={each}" for name, each in value.items()]
    if keyword in REPEATED and isinstance(value, (list, tuple, set)):
        return [f"{option}={each}" for each in value]
    return [f"{option}={value}"]


def config(keywords: Mapping[str, object]) -> Config:
    """Paths are taken from the current folder, and then stay as they are."""
    chosen = run.parse([word for keyword, value in keywords.items()
                        for word in _words(keyword, value)], _Parser)
    return run.config_of({
        name: value.absolute() if isinstance(value, Path) else value
        for name, value in chosen.items()})
