# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running programs inside a Debian root, with no network."""

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache as memoize
from pathlib import Path

from . import EXPORTED, TOP, Failure, cache, host

ROOT_GIB = 3
# A root, the disk that is made from it, QEMU and a saved state
FIRST_GUEST_GIB = 6
FIRST_RUN = ("a first run takes some minutes. It installs Debian (root), then "
             "compiles QEMU (qemu-base), and ends with shorter builds of the "
             "guests' disk and driver")


def need(tool: str, advice: str) -> str:
    path = shutil.which(tool)
    if not path:
        raise Failure(f"{tool} is missing: {advice}")
    return path


@memoize
def root(name: str = "root") -> Path:
    recipe = "qemu/image/recipes/root.sh"
    packages = f"qemu/image/roots/{name}.packages"

    def build(out: Path) -> list[str]:
        host.check_for_installing("mmdebstrap", cache_gib=FIRST_GUEST_GIB,
                                  temporary_gib=ROOT_GIB)
        if name == "root":
            cache.say(FIRST_RUN)
        return [str(TOP / recipe), "mmdebstrap", str(TOP / packages), str(out)]

    return cache.entry(name, cache.digest([recipe, packages], []), build)


def command(argv: Sequence[str], *, base: str | Path = "root",
            read: Mapping[str, Path] = {},
            write: Mapping[str, Path] = {}, cwd: str = "/src",
            kvm: bool = False) -> list[str]:
    """Wrap argv so that it runs in the root, with the checkout at /src.

    `read` and `write` map mount points to host folders. Nothing started in
    the sandbox outlives the caller.
    """
    if isinstance(base, str):
        base = root(base)
    ccache = cache.directory() / "ccache"
    ccache.mkdir(exist_ok=True)
    environment = {
        "PATH": "/usr/lib/ccache:/usr/sbin:/usr/bin",
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "TERM": os.environ.get("TERM", "dumb"),
        "CCACHE_DIR": "/cache",
        # A miss then costs no run of the preprocessor on top of the compile.
        "CCACHE_DEPEND": "1",
        "WERROR": "-Werror",
    }
    wrapper = [host.bwrap(), *host.isolation(), "--die-with-parent",
               "--clearenv", "--ro-bind", str(base), "/", "--dev", "/dev",
               "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/in",
               "--chdir", cwd, *["--dev-bind", "/dev/kvm", "/dev/kvm"] * kvm]
    for name, value in environment.items():
        wrapper += ["--setenv", name, value]
    for point, folder in {"/src": TOP, **read}.items():
        wrapper += ["--ro-bind", str(folder), point]
    for point, folder in {"/cache": ccache, **write}.items():
        wrapper += ["--bind", str(folder), point]
    return [*wrapper, "--", *argv]


def kill(process: subprocess.Popen[bytes]) -> None:
    """For one with its own session. The whole group is killed, as a sandbox
    that is still starting takes nobody along."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def seen(point: str, folder: Path) -> Path:
    """Where a link must point for QEMU to find a folder of `of_guests`."""
    return folder if EXPORTED else Path("/", point)


def of_guests(argv: Sequence[str], work: Path, read: Mapping[str, Path],
              write: Mapping[str, Path], kvm: bool = False) -> list[str]:
    """Wrap QEMU or the fabric. It finds `work` at out, and each other folder
    at its relative mount point. An image must run where namespaces are
    forbidden, so there those are links.
    """
    write = {"out": work, **write}
    if not EXPORTED:
        return command(
            [f"/{argv[0]}", *argv[1:]], cwd="/", kvm=kvm,
            read={f"/{point}": path for point, path in read.items()},
            write={f"/{point}": path
                   for point, path in {"var/tmp": work, **write}.items()})
    (work / "in").mkdir(exist_ok=True)
    for point, path in {**read, **write}.items():
        with suppress(FileExistsError):
            (work / point).symlink_to(path)
    carried = str(TOP / "runtime/run")
    return [carried, str(TOP / "runtime/setpriv"), "--pdeathsig=KILL",
            "/bin/sh", "-c", 'cd "$0" && TMPDIR=. exec "$@"', str(work),
            carried, *argv]
