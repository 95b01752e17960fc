# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Building the kernel consumer that the storage tests also use."""

from pathlib import Path

from launcher import builds, cache, sandbox

SOURCE = "tests/storage/module"
BUILD = f"""cp -r {SOURCE} /tmp/module
make -s -C /in/kernel/headers M=/tmp/module W=1 C=1 CF=-Wsparse-error \\
    KCFLAGS='-Werror -g0' CONFIG_DEBUG_INFO_BTF_MODULES=
cp /tmp/module/stale-keys.ko /out"""


def module(flavour: str) -> Path:
    kernel = builds.kernel(flavour)
    return cache.entry(
        f"{flavour}-stale-keys", cache.digest([SOURCE], [kernel.name, BUILD]),
        lambda out: sandbox.command(
            ["bash", "-ec", BUILD], read={"/in/kernel": kernel},
            write={"/out": out})) / "stale-keys.ko"
