# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""qemu/run with no QEMU: the real guest agent runs in a sandbox instead.

It starts in a moment, so each state of the standard streams can have a run.
The command finds the node's logs in /out.
"""

import re
import runpy
import sys
from pathlib import Path

QEMU = Path(__file__).resolve().parents[2] / "qemu"
sys.path.append(str(QEMU))

from launcher import (arrival, builds, cluster, reasons,  # noqa: E402
                      sandbox, session, status, supply)


def nothing(self, config, work, stack):
    self.work, self.saved, self.files = work, None, b""


def agent(self, config, node, cables, restore, channels):
    [channel] = re.findall(r"id=agent,fd=(\d+)", " ".join(channels))
    return sandbox.command(
        ["env", f"NODE={node}", "bash", "-c",
         f"exec /in/agent/guest-agent <&{channel}"],
        read={"/in/agent": builds.agent()}, write={"/out": self.work})


supply.Supply.__init__ = nothing
supply.Supply.command = agent
arrival.settle = lambda guest, *_: guest.start(["true"])
cluster.Cluster.await_ports = lambda nodes: None
reasons.ANSWER_SECONDS = 0.1    # as with a frozen QEMU, none comes
status.PATIENCE_SECONDS = 1
session.GRACE_SECONDS = 10
session.SURVIVE_OOPSES = "true"
runpy.run_path(str(QEMU / "run"))
