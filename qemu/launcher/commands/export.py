# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Write the guest, QEMU and the launcher to a folder that stands alone."""

import argparse
import subprocess
from pathlib import Path

from .. import (PACKAGE, Failure, arrival, builds, command_name, export_folder,
                image, kernel_tree, machine, options, sandbox, space, streams,
                version)
from ..config import Config


def gather(wanted: Config) -> dict[str, Path]:
    """The parts of the usual guest and of the wanted one, by mount point."""
    if Path(wanted.kernel).is_absolute():
        kernel_tree.check(wanted)
    for config in Config(), wanted:
        machine.parts(config)
        arrival.parts(config)
    image.part(builds.fabric)
    image.part(builds.qemu_python)
    return {f"/in/{name}": path for name, path in image.used.items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog=command_name("export"),
                                     description=__doc__)
    options.add_version(parser)
    parser.add_argument("folder", type=Path,
                        help="new, empty, or an earlier export, of which only "
                             "the image's own files are replaced")
    options.add_kernel(parser)
    options.add_package(parser)
    chosen = parser.parse_args()
    folder = chosen.folder.resolve()
    export_folder.check(folder)
    inputs = gather(Config(kernel=chosen.kernel, packages=chosen.packages))
    place = space.Place(folder, "the image")
    with place.writing(), export_folder.replacing(folder) as partial:
        copy = subprocess.run(
            sandbox.command(["qemu/image/recipes/export.sh"],
                            read={**inputs, "/tmp/launcher": PACKAGE},
                            write={"/out": partial}),
            stderr=subprocess.PIPE, text=True, errors="replace")
        if copy.returncode:
            raise place.full() if space.is_blamed(copy.stderr) else Failure(
                f"copying the image failed:\n{copy.stderr.strip()}")
        (partial / "VERSION").write_text(f"{version()}\n")
    streams.say(f"boot the image with {folder / 'launch'}")
    return 0
