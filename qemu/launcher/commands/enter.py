# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run a command natively in the guests' Debian 13 tree, such as a compiler.
The lab's own sources are at /src."""

import argparse
import os
import signal

from .. import INSTALLED, TOP, builds, command_name, options, sandbox


def main() -> int:
    parser = argparse.ArgumentParser(prog=command_name("enter"),
                                     description=__doc__)
    options.add_version(parser)
    roots = sorted(path.stem
                   for path in TOP.glob("qemu/image/roots/*.packages"))
    parser.add_argument("--root", choices=roots, default="root",
                        help="use the root made from that list of packages; "
                        "cross has cross compilers and qemu-user")
    options.add_package(parser)
    parser.add_argument("--share", type=options.folder, metavar="DIR",
                        default="." if INSTALLED else None,
                        help="writable folder, at /share, in which the "
                        "command starts" + "; default: this one" * INSTALLED)
    parser.add_argument("command", nargs=argparse.REMAINDER,
                        help="default: a shell")
    chosen = parser.parse_args()
    command = chosen.command[chosen.command[:1] == ["--"]:]
    shared = {"/share": chosen.share} if chosen.share else {}
    argv = sandbox.command(
        command or ["bash"],
        write=shared if INSTALLED else {"/src": TOP, **shared},
        cwd="/share" if shared else "/src",
        base=builds.layer(chosen.packages, chosen.root) / "root"
        if chosen.packages else chosen.root)
    # Python ignores these, and the command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)
