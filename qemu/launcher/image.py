# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where the parts of a guest come from: built, or in an exported image."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import EXPORTED, TOP, Failure, command_name


def name_of(build: Callable[..., Path], *arguments: Any) -> str:
    digest = hashlib.sha256(repr(arguments).encode()).hexdigest()
    return f"{build.__name__}-{digest[:8]}"


# What `part` has been asked for, which is what an export must carry
used: dict[str, Path] = {}


def part(build: Callable[..., Path], *arguments: Any) -> Path:
    """The result of a function of builds.py. An image has no compilers."""
    name = name_of(build, *arguments)
    if not EXPORTED:
        used[name] = build(*arguments)
        return used[name]
    if not (TOP / "parts" / name).exists():
        raise Failure("this image was made without that kernel or that set "
                      "of packages; give the same --kernel and --package "
                      f"options to {command_name('export')}")
    return TOP / "parts" / name
