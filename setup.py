# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The lab builds its guests and QEMU where it runs, so its wheel carries the
sources, in mthca_lab/tree/."""

import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

FILES = "CHANGELOG.md", "Kbuild", "README.md"
FOLDERS = ("Documentation", "LICENSES", "compat", "drivers", "include",
           "kunit", "qemu", "tests/programs", "userspace")
LEFT_OUT = shutil.ignore_patterns(".*", "__pycache__", "*.o", "*.ko", "*.mod",
                                  "*.mod.c", "launcher", "benchmark*")
VERSION = subprocess.check_output(["packaging/version"], text=True).strip()


def copy_sources(target: Path) -> None:
    for folder in FOLDERS:
        shutil.copytree(folder, target / folder, ignore=LEFT_OUT,
                        dirs_exist_ok=True)
    (target / "packaging").mkdir()
    for file in *FILES, "packaging/version":
        # An sdist's README is a hard link to ours.
        (target / file).unlink(missing_ok=True)
        shutil.copy(file, target / file)
    (target / "VERSION").write_text(f"{VERSION}\n")


class Wheel(build_py):
    def run(self) -> None:
        package = Path(self.build_lib, "mthca_lab")
        # It may hold files that the source has lost since.
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        copy_sources(package / "tree")


class Source(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        copy_sources(Path(base_dir))


setup(version=VERSION, cmdclass={"build_py": Wheel, "sdist": Source})
