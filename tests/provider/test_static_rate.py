# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""An address handle with a static rate costs no firmware command."""

import pytest

# Prints the commands of this process after 100 handles, and after one query.
COUNT_COMMANDS = """
import os, pathlib
from pyverbs import addr, device, pd

trace = pathlib.Path("/sys/kernel/tracing/instances/rate")
trace.mkdir()
context = device.Context(name="mthca0")
domain = pd.PD(context)
path = addr.AHAttr(dlid=1, static_rate=2, port_num=1)  # 2.5 Gb/s
handles = [addr.AH(domain, attr=path)]  # Tavor mode registers a page for it.

(trace / "set_event_pid").write_text(str(os.getpid()))
(trace / "events/mthca/mthca_command/enable").write_text("1")
handles += [addr.AH(domain, attr=path) for _ in range(100)]
print((trace / "trace").read_text().count("mthca_command:"))
context.query_port(1)
print((trace / "trace").read_text().count("mthca_command:"))
trace.rmdir()
"""


@pytest.mark.ib_cluster(nodes=2)
@pytest.mark.parametrize("card", ["arbel", "tavor"])
def test_handles_make_no_command(nodes, card):
    nodes[0].run("mountpoint -q /sys/kernel/tracing || "
                 "mount -t tracefs none /sys/kernel/tracing")
    counts = nodes[0].run(["python3", "-c", COUNT_COMMANDS]).stdout
    assert counts.split() == ["0", "1"]
