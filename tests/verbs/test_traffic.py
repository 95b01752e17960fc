# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Debian's unmodified programs between two nodes.

The stock halves were written against silicon, so their passing here is the
evidence that the model resembles it.
"""

import re

import pytest

from halves import OURS, STOCK, STOCK_PAIR, driver_in_use, provider_of

pytestmark = pytest.mark.ib_cluster(nodes=2)
each_mode = pytest.mark.parametrize("card", ["arbel", "tavor"])
both_pairs = pytest.mark.parametrize("driver,provider", [
    OURS, pytest.param(*STOCK, marks=pytest.mark.full)])


def run_pair(nodes, provider, *argv):
    """Return the client's output, having checked which library ran."""
    jobs = [node.start(["guest-pair", "env", "LD_DEBUG=libs",
                        "LD_DEBUG_OUTPUT=/tmp/loaded", *argv])
            for node in nodes]
    for node, job in reversed(list(zip(nodes, jobs))):
        node.wait(job)
    assert [provider_of(node, "/tmp/loaded") for node in nodes] == \
        [provider] * 2
    return jobs[0].stdout + jobs[1].stdout


def pingpong(nodes, provider, transport, *options):
    output = run_pair(nodes, provider, f"ibv_{transport}_pingpong", "-c",
                      "-n", "40", *options)
    assert output.count("40 iters in") == 2
    assert "invalid data" not in output


@each_mode
@both_pairs
def test_driver_in_use(nodes, card, driver, provider):
    assert [driver_in_use(node) for node in nodes] == [driver] * 2


@each_mode
@both_pairs
@pytest.mark.parametrize("wait", ["poll", "events"])
@pytest.mark.parametrize("transport", ["rc", "uc", "ud", "srq"])
def test_pingpong(nodes, card, driver, provider, transport, wait):
    pingpong(nodes, provider, transport, *["-e"] * (wait == "events"))


@each_mode
@both_pairs
@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("verb", ["send", "write", "read", "atomic"])
def test_perftest(nodes, card, driver, provider, verb, measure):
    size = "8" if verb == "atomic" else "5000"
    output = run_pair(nodes, provider, f"ib_{verb}_{measure}", "-F",
                      "-n", "40", *["-s", size] * (verb != "atomic"))
    assert re.search(rf"^ {size} +40 +\d", output, re.MULTILINE), output


@pytest.mark.ib_cluster(**STOCK_PAIR)
def test_stock_halves_between_the_two_modes(nodes):
    """A sample of the above. test_capture.py adds every opcode."""
    assert [driver_in_use(node) for node in nodes] == ["stock"] * 2
    for transport in "rc", "uc", "ud", "srq":
        pingpong(nodes, "stock", transport, "-e")


@each_mode
@pytest.mark.parametrize("driver,provider", [OURS])
def test_rc_survives_loss(nodes, card, driver, provider):
    before = [node.get("dropped-packets") for node in nodes]
    for node in nodes:
        node.set("drop-percent", 5)
    outputs = nodes.run(["guest-pair", "mthca-wire", "--ack-timeout", "14",
                         "--parts", "send,write,read,atomic", "--rounds", "4"])
    for node, dropped, output in zip(nodes, before, outputs):
        node.set("drop-percent", 0)
        assert node.get("dropped-packets") > dropped + 20
        assert output.count(": ok") == 4
