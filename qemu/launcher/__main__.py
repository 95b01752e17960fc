# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An InfiniBand cluster without hardware."""

import argparse
import importlib
import sys

from . import TOP, cli, options

COMMANDS = {"run": "boot guests, and run a command or a shell in them",
            "ctl": "look at, change or stop a running cluster",
            "enter": "run a compiler or the like natively in the guests' tree",
            "export": "write an image that needs nothing installed"}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="mthca-lab", description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=f"The manual begins at {TOP}/Documentation/cluster.md")
    options.add_version(parser)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, text in COMMANDS.items():
        commands.add_parser(name, help=text)
    command = parser.parse_args(sys.argv[1:2]).command
    del sys.argv[1]
    # Scripts call ctl often, so it must not wait for the others' imports.
    cli.run(importlib.import_module(f".commands.{command}", __package__).main)


if __name__ == "__main__":
    main()
