# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each thing that a guest needs, and what it is made from.

Recipes are in qemu/image/. They fill /out, and find earlier results in /in.
"""

from collections.abc import Mapping, Sequence
from functools import cache as memoize
from pathlib import Path

from . import cache, sandbox

HEADERS = ["include", "drivers/infiniband/hw/mthca/hw"]


def _entry(name: str, recipe: str, sources: Sequence[str] = (),
           uses: Mapping[str, Path] = {}, *, follows_root: bool = True
           ) -> Path:
    """Build `name` from `sources`.

    The slow builds do not follow the root, since adding a package to the
    root changes neither its compiler nor its libraries.
    """
    script = f"qemu/image/{recipe}.sh"
    facts = [path.name for path in uses.values()]
    if follows_root:
        facts.append(sandbox.root().name)
        sources = [*sources, "qemu/image/payload.sh"]
    inputs = {f"/in/{point}": path for point, path in uses.items()}
    return cache.entry(
        name, cache.digest([script, *sources], facts),
        lambda out: sandbox.command([f"/src/{script}"], read=inputs,
                                    write={"/out": out}))


@memoize
def qemu_base() -> Path:
    return _entry("qemu-base", "qemu-base", follows_root=False)


@memoize
def qemu() -> Path:
    """QEMU with the model. The base's tree is reused for each rebuild."""
    script = "qemu/image/qemu.sh"
    sources = [script, "qemu/image/qemu-mmio-race.patch", "qemu/model"]
    base = qemu_base()
    return cache.entry(
        "qemu", cache.digest(sources, [base.name]),
        lambda out: sandbox.command([f"/src/{script}"],
                                    write={"/out": base, "/in/result": out}))


@memoize
def disk() -> Path:
    return _entry("disk", "disk", uses={"root": sandbox.root()})


@memoize
def kernel(flavour: str) -> Path:
    """A folder with vmlinuz, headers/ and lib/modules/."""
    if flavour == "debug":
        return _entry("debug-kernel", "debug-kernel",
                      ["qemu/image/debug.config"], follows_root=False)
    return _entry("distro-kernel", "distro-kernel")


@memoize
def boot(flavour: str) -> Path:
    return _entry(f"{flavour}-boot", "boot", ["qemu/image/guest"],
                  {"kernel": kernel(flavour)})


@memoize
def driver(flavour: str) -> Path:
    sources = ["Kbuild", "drivers", "include"]
    if flavour == "debug":
        sources += ["kunit", "userspace/tests/unit"]
    return _entry(f"{flavour}-driver", "driver", sources,
                  {"kernel": kernel(flavour)})


@memoize
def provider() -> Path:
    return _entry("provider", "provider", ["userspace/provider", *HEADERS])


@memoize
def programs() -> Path:
    return _entry("programs", "programs",
                  ["userspace/tests/conformance", "qemu/tests/programs"])


@memoize
def checkpatch() -> Path:
    return _entry("checkpatch", "checkpatch", follows_root=False)
