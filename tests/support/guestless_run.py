# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""qemu/run with no QEMU: the real guest agent runs in a sandbox instead.

It starts in a moment, so each state of the standard streams can have a run.
The command finds the node's logs in /out.
"""

import runpy
import sys
from pathlib import Path

QEMU = Path(__file__).resolve().parents[2] / "qemu"
sys.path.append(str(QEMU))

from launcher import builds, cluster, machine, sandbox, session  # noqa: E402


def agent(config, node, work, sockets):
    return sandbox.command(
        ["env", f"NODE={node}", "bash", "-c",
         f"exec /in/agent/guest-agent <&{sockets['agent']}"],
        read={"/in/agent": builds.agent()}, write={"/out": work})


machine.parts = lambda config: {}
machine.initrd = lambda config: b""
machine.command = agent
cluster.Cluster.bring_up = lambda nodes: None
session.GRACE_SECONDS = 10
session.SURVIVE_OOPSES = "true"
runpy.run_path(str(QEMU / "run"))
