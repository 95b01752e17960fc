# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Orders of events that a busy host gives by chance, forced."""

import subprocess
import time

import pytest

from fabric import eventually
from launcher import cluster, node, sandbox, streams
from launcher.agent import Agent
from launcher.config import Config
from processes import descendants, is_running

SMALL = Config(card="rxe", cpus=1)


@pytest.mark.host
def test_a_child_that_does_not_yet_die_with_its_sandbox():
    starting = subprocess.Popen(["sh", "-c", "sleep 600 & wait"],
                                start_new_session=True)
    eventually(lambda: descendants(starting.pid))
    family = descendants(starting.pid)
    sandbox.kill(starting)
    eventually(lambda: not any(map(is_running, family)), 30)


def test_a_run_that_ends_between_two_boots(monkeypatch):
    with cluster.boot(SMALL) as (guest,):
        monkeypatch.setattr(
            streams, "say", lambda line: "reboots" in line and guest.stop())
        guest.start("reboot -f")
        assert guest.off.wait(60) and guest.boots == 1


def test_an_agent_that_greets_at_once(monkeypatch):
    def make_slowly(*arguments):
        agent = Agent(*arguments)
        assert agent.up.wait(node.BOOT_SECONDS)
        time.sleep(0.5)
        return agent

    with cluster.boot(SMALL) as (guest,):
        monkeypatch.setattr(node, "Agent", make_slowly)
        guest.start("reboot -f")
        eventually(lambda: guest.boots == 2 and guest.ready.is_set())
        assert guest.run("echo $BOOT").stdout == "1\n"
