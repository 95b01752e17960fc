# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running the commands of a page of the manual, as they stand there."""

import re

from launcher import TOP

LISTENING = "busybox netstat -ltn | grep -E ':(13337|47592) '"
# Guests have no sudo, and run commands as root.
PROLOGUE = 'set -e; cd /tmp; sudo() { "$@"; }\n'


def examples(page, heading):
    [section] = re.findall(rf"^#+ {re.escape(heading)}\n(.*?)(?=^##|\Z)",
                           (TOP / "Documentation" / page).read_text(),
                           re.MULTILINE | re.DOTALL)
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def run_example(node, example):
    return node.run(PROLOGUE + example)


def follow(nodes, page, heading):
    """Returns what the last example printed."""
    servers = []
    for example in examples(page, heading):
        where = example.partition("\n")[0]
        script = PROLOGUE + example
        if where == "# On both hosts":
            nodes.run(script)
        elif where == "# On node0, as the server":
            servers.append(nodes[0].start(script))
            nodes[0].run(f"until {LISTENING}; do sleep 0.2; done")
        else:
            number = ["# On node0", "# On node1"].index(where)
            output = nodes[number].run(script).stdout
    for server in servers:
        nodes[0].wait(server)
    return output
