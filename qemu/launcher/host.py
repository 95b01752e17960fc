# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the host must allow. Each lack is named with its remedy, before a long
build can run into it."""

import os
import platform
import pwd
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cache as memoize
from pathlib import Path

from . import Failure, cache, command_name, space

PACKAGES = {"bwrap": "bubblewrap", "mmdebstrap": "mmdebstrap",
            "newuidmap": "uidmap"}
CAP_NET_ADMIN, CAP_SYS_ADMIN = 12, 21
# Packages give files to users with numbers up to that of nobody.
SUBORDINATE_IDS = 65536
FIRST_SUBORDINATE_ID = 100000

# The value with which each setting forbids user namespaces, and one without
FORBIDDING = {"kernel.apparmor_restrict_unprivileged_userns": (1, 0),
              "kernel.unprivileged_userns_clone": (0, 1),
              "user.max_user_namespaces": (0, 10000)}
CONTAINER_MARKS = "/.dockerenv", "/run/.containerenv", "/run/systemd/container"


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def _is_privileged() -> bool:
    """Root in a container often is not."""
    held = re.search(r"CapEff:\s*(\w+)", _text("/proc/self/status"))
    wanted = 1 << CAP_NET_ADMIN | 1 << CAP_SYS_ADMIN
    return (not os.geteuid() and held is not None
            and int(held[1], 16) & wanted == wanted)


def isolation() -> list[str]:
    """For bwrap. A user namespace would shut root out of others' folders."""
    if not _is_privileged():
        return ["--unshare-all", "--uid", "0", "--gid", "0"]
    return ["--unshare-ipc", "--unshare-net", "--unshare-pid", "--unshare-uts",
            "--unshare-cgroup-try", "--cap-drop", "ALL",
            "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]


def _missing(*tools: str) -> list[str]:
    if not (absent := [tool for tool in tools if not shutil.which(tool)]):
        return []
    return [f"this host lacks {', '.join(absent)}: run `sudo apt install "
            + " ".join(PACKAGES[tool] for tool in absent) + "`"]


def _remedy_for_sandbox() -> str:
    if "container" in os.environ or any(map(os.path.exists, CONTAINER_MARKS)):
        return ("This is a container: start it with --privileged, and run "
                "this as its root.")
    for name, (forbids, allows) in FORBIDDING.items():
        if _text(f"/proc/sys/{name.replace('.', '/')}") == f"{forbids}\n":
            return (f"Run `sudo sysctl {name}={allows}`, which lets ordinary "
                    "users make namespaces, or run this as root.")
    return "Allow user namespaces, or run this as root."


@memoize
def _no_sandbox() -> list[str]:
    if platform.machine() != "x86_64":
        return [f"this host's CPU is {platform.machine()}, and not x86-64"]
    if not shutil.which("bwrap"):
        return []
    trial = subprocess.run(
        ["bwrap", *isolation(), "--ro-bind", "/", "/", "--dev", "/dev",
         "--proc", "/proc", "/bin/true"], stdin=subprocess.DEVNULL,
        capture_output=True, text=True, errors="replace")
    return [f"this host refuses a sandbox ({trial.stderr.strip()})\n"
            f"{_remedy_for_sandbox()} An image that `{command_name('export')}`"
            " has made elsewhere needs no sandbox."] * bool(trial.returncode)


def _no_subordinate_ids() -> list[str]:
    user = str(os.geteuid())
    with suppress(KeyError):
        user = pwd.getpwuid(os.geteuid()).pw_name
    files = [re.findall(r"^([^:\n]+):(\d+):(\d+)", _text(path), re.MULTILINE)
             for path in ("/etc/subuid", "/etc/subgid")]
    if all(any(owner in (user, str(os.geteuid()))
               and int(count) >= SUBORDINATE_IDS for owner, _, count in ranges)
           for ranges in files):
        return []
    free = max([FIRST_SUBORDINATE_ID, *(
        int(first) + int(count) for _, first, count in sum(files, []))])
    # usermod knows only the accounts of /etc/passwd.
    return [f"{user} has no subordinate IDs, which installing Debian's "
            f"packages needs: run `echo {user}:{free}:{SUBORDINATE_IDS} | "
            "sudo tee -a /etc/subuid /etc/subgid`"]


def _no_room(place: space.Place, gib: int) -> list[str]:
    if shutil.disk_usage(place.folder).free >= gib << 30:
        return []
    return [f"the build needs {gib} GiB, but only {place.free()}"]


def _refuse(lacks: list[str]) -> None:
    if lacks:
        raise Failure("\n".join(lacks))


def bwrap() -> str:
    _refuse(_missing("bwrap") + _no_sandbox())
    return str(shutil.which("bwrap"))


def check_room(gib: int) -> None:
    _refuse(_no_room(cache.place(), gib))


def check_for_installing(*tools: str, cache_gib: int,
                         temporary_gib: int = 0) -> None:
    """Names all that keeps Debian's packages from being installed."""
    as_user = bool(os.geteuid())
    lacks = _missing("bwrap", *tools, *["newuidmap"] * as_user) + _no_sandbox()
    if as_user:
        lacks += _no_subordinate_ids()
    lacks += _no_room(cache.place(), cache_gib)
    if os.stat(tempfile.gettempdir()).st_dev != \
            cache.directory().stat().st_dev:
        lacks += _no_room(space.temporary(), temporary_gib)
    _refuse(lacks)
