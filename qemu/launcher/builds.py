# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each thing that a guest needs, and what it is made from.

A recipe of qemu/image/recipes/ fills /out, and finds earlier results in /in.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import cache as memoize
from pathlib import Path

from . import TOP, Failure, cache, cpu, host, kernel_tree, sandbox, scratch
from .config import KERNELS, Edit

HEADERS = ["include", "drivers/infiniband/hw/mthca/hw"]
DRIVER = ["Kbuild", "compat", "drivers", "include"]
KUNIT = ["kunit", "userspace/tests/unit/golden.h"]
TOOLS = "userspace/tools"
# A build is reused for every commit that has the same sources, so it can name
# none. What goes to a real card is built with launcher.version() instead.
LAB_VERSION = f"{(TOP / 'VERSION').read_text().strip().split('+')[0]}+lab"
MVAPICH = "mvapich=4.1"
LIVE_PACKAGES = ("dosfstools", "fdisk", "grub-common", "grub-efi-amd64-bin",
                 "grub-pc-bin", "mtools")
CROSS_KERNELS = ("i386", "arm64", "ppc64", "sparc64")
LAYER_GIB = 1
# The room that these recipes need in the cache
LARGE_GIB = {"debug-kernel": 2, "disk": 3, "linux-source": 2, "qemu-base": 1}
TRIPLETS = {"arm64": "aarch64-linux-gnu", "ppc64": "powerpc64-linux-gnu"}


def _edited(edits: Sequence[Edit], folder: Path) -> dict[str, Path]:
    """Changed copies of source files, by the paths that they are to cover."""
    copies: dict[str, Path] = {}
    for name, old, new in edits:
        text = copies.get(f"/src/{name}", TOP / name).read_text()
        if old not in text:
            raise Failure(f"{name} does not contain {old!r}")
        copy = copies.setdefault(f"/src/{name}", folder / str(len(copies)))
        copy.write_text(text.replace(old, new, 1))
    return copies


def _entry(name: str, recipe: str, sources: Sequence[str] = (),
           uses: Mapping[str, Path] = {}, *, arguments: Sequence[str] = (),
           root: str = "root", follows_root: bool = True,
           edits: Sequence[Edit] = (), facts: Sequence[str] = (),
           version: str = "") -> Path:
    """Build `name` from `sources`, inside `root`.

    The slow builds do not follow the root, since adding a package to the
    root changes neither its compiler nor its libraries.
    """
    script = f"qemu/image/recipes/{recipe}.sh"
    facts = [*(path.name for path in uses.values()), *arguments,
             *map(repr, edits), *facts]
    command = [f"/src/{script}", *arguments]
    if version:
        facts.append(version)
        sources = [*sources, "userspace/version.mk"]
        command = ["env", f"MTHCA_NG_VERSION={version}", *command]
    if follows_root:
        facts.append(sandbox.root(root).name)
        sources = [*sources, "qemu/image/recipes/payload.sh"]
    with scratch.folder() as folder:
        inputs = {f"/in/{point}": path for point, path in uses.items()}
        inputs |= _edited(edits, folder)

        def build(out: Path) -> list[str]:
            argv = sandbox.command(command, base=root, read=inputs,
                                   write={"/out": out})
            host.check_room(LARGE_GIB.get(recipe, 0))
            return argv

        return cache.entry(name, cache.digest([script, *sources], facts),
                           build)


def _named(what: str, variant: str, default: str) -> str:
    return what if variant == default else f"{variant}-{what}"


@memoize
def qemu_base(target: str = "x86_64") -> Path:
    return _entry(_named("qemu-base", target, "x86_64"), "qemu-base",
                  [f"qemu/image/patches/qemu-{name}.patch"
                   for name in ("mmio-race", "reset-request",
                                "stream-nonblocking")],
                  arguments=[target], follows_root=False)


@memoize
def qemu(target: str = "x86_64") -> Path:
    """QEMU with the model. The base's tree is reused for each rebuild."""
    script = "qemu/image/recipes/qemu.sh"
    sources = [script, "qemu/model", "qemu/share"]
    base = qemu_base(target)
    return cache.entry(
        _named("qemu", target, "x86_64"), cache.digest(sources, [base.name]),
        lambda out: sandbox.command([f"/src/{script}", target],
                                    write={"/out": base, "/in/result": out}))


def qemu_python() -> Path:
    return qemu_base() / "qemu/python"


@memoize
def fabric(*flags: str) -> Path:
    shared = [f"qemu/model/{layer}"
              for layer in ("layout", "management", "packet")]
    return _entry("fabric", "fabric", ["qemu/fabric", *shared],
                  {"qemu": qemu_base()}, arguments=flags, follows_root=False)


@memoize
def disk(system: str = "root") -> Path:
    return _entry(_named("disk", system, "root"), "disk",
                  uses={"root": sandbox.root(system)})


@memoize
def layer(packages: tuple[str, ...], system: str = "root") -> Path:
    """root/ is the root with these packages; files.tar has what they add."""
    recipe = "qemu/image/recipes/layer.sh"
    root = sandbox.root(system)

    def build(out: Path) -> list[str]:
        host.check_for_installing(cache_gib=LAYER_GIB)
        return [str(TOP / recipe), host.bwrap(), str(root), str(out),
                *packages]

    return cache.entry(
        "layer", cache.digest([recipe], [root.name, *identities(packages)]),
        build)


def identities(packages: Sequence[str]) -> list[str]:
    """A local .deb is known by its content, wherever it is."""
    return sorted(hashlib.sha256(Path(package).read_bytes()).hexdigest()
                  if os.path.isabs(package) else package
                  for package in packages)


@memoize
def layer_disk(packages: tuple[str, ...], system: str = "root") -> Path:
    """Which QEMU and kernel have unpacked the files makes no difference."""
    script = "qemu/image/recipes/layer-disk.sh"
    inputs = {"/in/layer": layer(packages, system), "/in/disk": disk(system),
              "/in/qemu": qemu(), "/in/kernel": kernel("distro"),
              "/in/boot": boot("distro", "root")}
    return cache.entry(
        "layer-disk", cache.digest([script], [
            inputs["/in/layer"].name, (disk(system) / "id").read_text()]),
        lambda out: sandbox.command(
            [f"/src/{script}", f"console=ttyS0 quiet panic=-1 mitigations=off "
             f"{cpu.clock_options()}"], read=inputs, write={"/out": out}))


@memoize
def linux_source() -> Path:
    return _entry("linux-source", "linux-source", follows_root=False)


def _label(flavour: str) -> str:
    return "own" if os.path.isabs(flavour) else flavour


def kernel_root(flavour: str) -> str:
    """The root that has the kernel's compiler."""
    if flavour in CROSS_KERNELS:
        return "cross"
    return "root" if _label(flavour) in (*KERNELS, "own") else flavour


@memoize
def cross_kernel(arch: str, part: str = "kernel") -> Path:
    """The part `headers` is quick to make, and serves to compile a module."""
    return _entry(
        f"{arch}-{part}", "cross-kernel",
        [f"qemu/image/kernels/{name}.config"
         for name in ("cross", "cross-boot", arch)],
        {"linux": linux_source()}, arguments=[arch, part], root="cross",
        follows_root=False)


@memoize
def kernel(flavour: str) -> Path:
    """A folder with headers/ and, if it can boot, vmlinuz and lib/modules/."""
    if _label(flavour) == "own":
        tree = Path(flavour)
        return _entry(
            "own-kernel", "own-kernel", follows_root=False,
            uses={"tree": tree, "source": kernel_tree.source_of(tree)},
            facts=kernel_tree.stamps(tree))
    if flavour == "debug":
        return _entry(
            "debug-kernel", "debug-kernel",
            ["qemu/image/kernels/debug.config",
             "qemu/image/patches/pciehp-lock-order.patch"],
            follows_root=False)
    if flavour in CROSS_KERNELS:
        return cross_kernel(flavour)
    return _entry(f"{flavour}-kernel", "distro-kernel",
                  root=kernel_root(flavour))


@memoize
def agent(root: str = "root") -> Path:
    """It is static, so the usual root's serves every 64-bit kernel."""
    return _entry(_named("agent", root, "root"), "agent",
                  ["qemu/agent", "qemu/share/waiters.h"], root=root)


@memoize
def mpi() -> Path:
    return _entry("mpi", "mpi", ["qemu/mpi"])


@memoize
def boot(flavour: str, system: str = "root", old_disk: bool = False) -> Path:
    on_disk = (_label(flavour) not in ("debug", "own")
               and kernel_root(flavour) == system and not old_disk)
    return _entry(f"{_label(flavour)}-boot", "boot", ["qemu/image/guest"],
                  {"kernel": kernel(flavour),
                   "agent": agent(flavour if flavour.endswith("-i386")
                                  else "root"),
                   **({"mpi": mpi()} if system == "root" else {})},
                  root=kernel_root(flavour),
                  arguments=[] if on_disk else ["with-modules"])


@memoize
def driver(flavour: str, edits: tuple[Edit, ...] = (),
           version: str = LAB_VERSION) -> Path:
    """The guest's files, and for the debug kernel gcov's notes in gcov/."""
    sources = DRIVER + KUNIT if flavour == "debug" else DRIVER
    return _entry(f"{_label(flavour)}-driver", "driver", sources,
                  {"kernel": kernel(flavour)}, root=kernel_root(flavour),
                  arguments=["plain"] * (_label(flavour) == "own"),
                  edits=edits, version=version)


@memoize
def provider(system: str = "root", edits: tuple[Edit, ...] = (),
             version: str = LAB_VERSION) -> Path:
    return _entry(_named("provider", system, "root"), "provider",
                  ["userspace/provider", *HEADERS], {"root": sandbox.root()},
                  root=system, edits=edits, version=version)


@memoize
def programs(system: str = "root", version: str = LAB_VERSION) -> Path:
    """Only the usual guest has the libraries that the scenarios' own need."""
    parts = [TOOLS, *["tests/programs"] * (system == "root")]
    return _entry(_named("programs", system, "root"), "programs", parts,
                  arguments=parts, root=system, version=version)


@memoize
def cross_initrd(arch: str) -> Path:
    """A whole guest. Debian has no big-endian port to make a disk from."""
    userland = _entry(f"{arch}-userland", "cross-userland", root="cross",
                      arguments=[TRIPLETS[arch]], follows_root=False)
    return _entry(
        f"{arch}-initrd", "cross-initrd",
        [*DRIVER, *KUNIT, TOOLS, "userspace/provider",
         "qemu/image/guest/cross-init"],
        {"kernel": kernel(arch), "linux": linux_source(),
         "userland": userland}, arguments=[TRIPLETS[arch]], root="cross",
        version=LAB_VERSION)


@memoize
def live(version: str = LAB_VERSION) -> Path:
    """stick.img, for a USB stick."""
    script = "qemu/image/recipes/live.sh"
    sources = [script, "qemu/image/recipes/live-system.sh", "live"]
    inputs = {"/in/driver": driver("distro", (), version),
              "/in/provider": provider("root", (), version),
              "/in/programs": programs("root", version)}
    tools = layer(LIVE_PACKAGES)
    return cache.entry(
        "live", cache.digest(sources, [
            path.name for path in (tools, *inputs.values())]),
        lambda out: sandbox.command([f"/src/{script}"], base=tools / "root",
                                    read=inputs, write={"/out": out}))


@memoize
def mvapich() -> Path:
    """Debian has none. This is the only download that is not from Debian."""
    return cache.entry("mvapich", cache.digest([], [MVAPICH]), lambda out: [
        sandbox.need("micromamba", "see Documentation/testing.md"),
        "create", "--yes", "--no-rc",
        "--override-channels", "--channel", "conda-forge", "--always-copy",
        "--prefix", str(out / "mvapich"), "--relocate-prefix",
        "/share/mvapich", MVAPICH])


@memoize
def checkpatch() -> Path:
    return _entry("checkpatch", "checkpatch", follows_root=False)
