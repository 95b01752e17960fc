# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What users type, turned into values or into a message."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from . import version
from .config import KERNELS

LONGEST_NAME = 64
LONGEST_APPEND = 1024
PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+](=[\w.+~:-]+)?", re.ASCII)
DEB = b"!<arch>\ndebian-binary"


class _Version(argparse.Action):
    """argparse's own would need the version, and so git, at every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object,
                 **__: object) -> None:
        print(f"{parser.prog} (mthca-ng) {version()}")
        parser.exit()


def add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action=_Version, nargs=0,
                        default=argparse.SUPPRESS,
                        help="show the version and exit")


def word(text: str) -> str:
    return text.strip().lower()


def between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(
                f"{text.strip()} is not between {low} and {high}")
        return int(text)
    return number


def qp_number(text: str) -> int:
    """Programs print it in decimal, or in hexadecimal after 0x."""
    typed = word(text)
    if not re.fullmatch(r"0x[0-9a-f]{1,8}|[0-9]{1,8}", typed):
        raise argparse.ArgumentTypeError(f"{text!r} is not a QP's number")
    return int(typed, 16 if typed.startswith("0x") else 10)


def folder(text: str) -> Path:
    if not text or not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a folder")
    return Path(text).resolve()


def setting(text: str) -> str:
    if "=" not in text or "," in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not one NAME=VALUE")
    return text.strip()


def kernel(text: str) -> str:
    if word(text) in KERNELS:
        return word(text)
    if not text or not Path(text).is_dir():
        raise argparse.ArgumentTypeError(
            f"{text!r} is not {', '.join(KERNELS)} or a folder")
    return str(folder(text))


def cluster_name(text: str) -> str:
    name = text.strip()
    if not (name.isprintable() and 0 < len(name.encode()) <= LONGEST_NAME):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not 1 to {LONGEST_NAME} bytes of printable text")
    return name


def path(text: str) -> Path:
    if not text.strip():
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).resolve()


def opensm(text: str) -> Path | bool:
    if word(text) == "none":
        return False
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file or none")
    return Path(text).absolute()


def _local_package(text: str) -> str:
    try:
        with open(text, "rb") as file:
            if file.read(len(DEB)) == DEB:
                return str(Path(text).resolve())
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{text!r}: {error.strerror}")
    raise argparse.ArgumentTypeError(f"{text!r} is not a Debian package")


def _packages(text: str) -> list[str]:
    if "/" in text or word(text).endswith(".deb"):
        return [_local_package(text)]
    names = []
    for typed in text.replace(",", " ").split() or [text]:
        name, equals, version = typed.partition("=")
        names.append(name.lower() + equals + version)
        if not PACKAGE.fullmatch(names[-1]):
            raise argparse.ArgumentTypeError(
                f"{typed!r} is not the name of a Debian package")
    return names


class _Packages(argparse.Action):
    """Sorted, so that one set of packages has one layer."""

    def __call__(self, parser: argparse.ArgumentParser,
                 namespace: argparse.Namespace, values: object,
                 option: str | None = None) -> None:
        assert isinstance(values, list)
        namespace.packages = tuple(sorted({*namespace.packages, *values}))


def add_package(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--package", dest="packages", type=_packages,
                        action=_Packages, default=(), metavar="NAME",
                        help="add a Debian package, as NAME, NAME=VERSION or "
                             "FILE.deb; may be repeated")


def add_kernel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kernel", type=kernel, default="distro",
                        metavar="{" + ",".join(KERNELS) + ",DIR}",
                        help="DIR is a built kernel tree; default: distro")
