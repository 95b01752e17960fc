# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The conformance suite, held to the tables in its manual page."""

import fnmatch
import re

import pytest

from halves import driver_in_use, provider_of
from launcher import TOP

pytestmark = pytest.mark.guests()
full = pytest.mark.full

MODES = ["arbel", "tavor"]
RESULT = re.compile(r"^((?:# .*\n)*)(ok|not ok) \d+ (\S+)"
                    r"(?: # SKIP needs (.*))?$", re.MULTILINE)

CHECKSUMS = "UD checksum offload"
STOCK_LACKS = {
    "driver": {"memory windows", "re-registration", "dma-buf regions"},
    "provider": {"memory windows", "re-registration", "dma-buf regions",
                 "extended QPs", "extended CQs of this kind",
                 "thread domains"},
}
RXE_LACKS = {"an InfiniBand link", "a second P_Key table entry", CHECKSUMS,
             "thread domains", "re-registration", "dma-buf regions"}


class Results:
    def __init__(self, job):
        results = RESULT.findall(job.stdout)
        assert f"\n1..{len(results)}\n" in job.stdout, job.stdout + job.stderr
        self.names = [name for _, _, name, _ in results]
        self.failures = {name: cause for cause, verdict, name, _ in results
                         if verdict == "not ok"}
        self.lacks = {ability for *_, ability in results if ability}
        assert job.status == bool(self.failures), job.stderr

    def listed(self, heading, verdict):
        """The cases that a table of the manual gives this verdict."""
        manual = (TOP / "Documentation/conformance.md").read_text()
        table = manual.split(f"### {heading}\n")[1].split("\n#")[0]
        cases = set()
        for cell in re.findall(rf"^\| (`.*?`) \| {verdict} \|", table, re.M):
            for pattern in re.findall("`(.*?)`", cell):
                assert (named := fnmatch.filter(self.names, pattern)), pattern
                cases.update(named)
        return cases

    def check_against(self, heading):
        expected = self.listed(heading, "yes")
        allowed = expected | self.listed(heading, "at times")
        assert not {name: cause for name, cause in self.failures.items()
                    if name not in allowed}
        assert not expected - self.failures.keys(), "these pass now"


def run(node, arguments="", prefix=""):
    return Results(node.run(f"{prefix} mthca-conformance {arguments}",
                            timeout=1800, check=False))


def run_on(node, driver, provider):
    run(node, "device.ports", "LD_DEBUG=libs LD_DEBUG_OUTPUT=/tmp/libs")
    assert provider_of(node, "/tmp/libs") == provider
    assert driver_in_use(node) == driver
    return run(node)


@pytest.mark.parametrize("card", [
    *MODES, pytest.param("arbel-compat", marks=full),
    pytest.param("sinai", marks=full)])
def test_our_halves(node, card):
    results = run_on(node, "ng", "ng")
    assert results.failures == {}
    assert results.lacks == {CHECKSUMS}


@pytest.mark.guests(card_options=("checksum-offload=on",))
def test_checksum_offload(node):
    results = run(node, "datagram")
    assert (results.failures, results.lacks) == ({}, set())


@full
@pytest.mark.parametrize("card", [*MODES, "arbel-compat", "sinai"])
@pytest.mark.parametrize("driver, provider", [("stock", "ng"),
                                              ("ng", "stock")])
def test_one_stock_half(node, card, driver, provider):
    half = "driver" if driver == "stock" else "provider"
    results = run_on(node, driver, provider)
    results.check_against(f"With the stock {half}")
    assert results.lacks == STOCK_LACKS[half] | {CHECKSUMS}


@full
@pytest.mark.guests(card="rxe")
def test_rxe(node):
    # Each thing that rxe never does costs one whole wait, and the longest
    # runs cost minutes.
    results = run(node, "--wait 4 -x 'ring.*counter_wrap' -x 'ring.deepest*'")
    results.check_against("Differences from rxe")
    assert results.lacks == RXE_LACKS
