# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What makes a guest that has just started into one node of its cluster."""

import io
import os
import struct
import tarfile
import time
import uuid
from pathlib import Path

from . import builds, image, machine, opensm
from .agent import Job, Kind, Message
from .config import Config
from .guest import Guest

WAKE = struct.Struct("<qq32s")      # seconds, nanoseconds, a random seed
PIPE_BYTES = 64 << 10
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
# Debian's Open MPI leaves UCX out, and would choose it only for newer cards.
# UCX itself would use the Ethernet, beside the card or in its place, and not
# say so.
MPI_ON_THE_CARD = {"OMPI_MCA_pml": "^cm", "OMPI_MCA_osc": "^pt2pt",
                   "OMPI_MCA_pml_ucx_tls": "any",
                   "OMPI_MCA_pml_ucx_devices": "any", "UCX_TLS": "^tcp"}


def parts(config: Config) -> list[Path]:
    """What a node's disk gains when it first starts in a run."""
    found = [image.part(builds.programs, config.root())]
    if any(config.card_of(node) != "rxe" for node in range(config.nodes)):
        if config.driver == "ng":
            found.append(image.part(builds.driver, config.kernel,
                                    config.edits("driver")))
        if config.provider == "ng":
            found.append(image.part(builds.provider, config.root(),
                                    config.edits("provider")))
    return found


def _archive(files: dict[str, str]) -> bytes:
    """With no end mark, like those of the parts."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w",
                      format=tarfile.GNU_FORMAT) as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path.lstrip("/"))
            member.size, member.mtime = len(text.encode()), int(time.time())
            archive.addfile(member, io.BytesIO(text.encode()))
        return data.getvalue()


def site_files(config: Config) -> bytes:
    return _archive(opensm.files(config.opensm)
                    if isinstance(config.opensm, Path) else {})


def environment(config: Config, node: int, port: int,
                boot: int) -> dict[str, str]:
    card = config.card_of(node)
    return {"NODE": str(node), "NODES": str(config.nodes), "CARD": card,
            "PEER": f"192.0.2.{(node + 1) % config.nodes + 1}",
            "IB_PORT": str(port), "BOOT": str(boot), "PATH": PATH,
            "LANG": "C.UTF-8", "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            **({} if card == "rxe" else MPI_ON_THE_CARD)}


def settle(guest: Guest, config: Config, variables: dict[str, str],
           subnets: dict[int, bool], files: bytes, restored: bool) -> Job:
    """The job prints the folder in which commands are to start."""
    settings = [f"{name}={value}" for name, value in variables.items()]
    own = {"/run/guest/environment": "\n".join(settings),
           "/run/guest/sshd_config": f"SetEnv {' '.join(settings)}\n",
           "/run/guest/subnets": "".join(
               f"{port} {manages:d}\n" for port, manages in subnets.items()),
           **({"/run/guest/systemd": ""} if config.systemd else {}),
           **({} if config.opensm else {"/run/guest/no-opensm": ""})}
    guest.agent.send(Message(Kind.WAKE, 0, data=WAKE.pack(
        *divmod(time.time_ns(), 10**9), os.urandom(32))))
    job = guest.start([
        *settings, f"RESTORED={restored:d}", f"LOAD={config.loads_driver():d}",
        f"MAC={machine.mac(int(variables['NODE']))}", f"UUID={uuid.uuid4()}",
        f"SHARE={config.share or ''}", "guest-settle", *config.module_options],
        stdin=True)
    archive = files + _archive(own) + bytes(2 * tarfile.BLOCKSIZE)
    for start in range(0, len(archive), PIPE_BYTES):
        guest.agent.feed(job, archive[start:start + PIPE_BYTES])
    guest.agent.feed(job, b"")
    return job
