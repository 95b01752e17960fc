# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every control verb at its edges, against stock and against its meaning.

expected/verb-differences.toml lists all in which the two may differ.

Flags, masks, sizes and limits come one at a time and then in seeded mixtures,
and what was made is tried out. A flag must be honoured or refused, unless
stock ignores it harmlessly.
"""

import random
import tomllib
from dataclasses import replace
from types import SimpleNamespace

import pytest

import verb_cases
import verb_meanings
from conformance import EXPECTED
from halves import driver_in_use
from launcher import TOP, cluster

DIFFERENCES = tomllib.loads(
    (EXPECTED / "verb-differences.toml").read_text())["difference"]
HARMLESS = [entry for entry in DIFFERENCES if "kept_from_stock" not in entry]
ALWAYS_REFUSED = {"absent_verbs", "destroy_in_use", "fill_group"}


class Values(SimpleNamespace):
    def __getattr__(self, name):
        return None


def holds(difference, condition, case, limits, **answers):
    return case["verb"] in difference["verbs"] and eval(
        f"({difference.get(condition, False)})", {
            **vars(verb_cases), "case": Values(**case), **limits,
            **{name: Values(**answer) for name, answer in answers.items()}})


def start(node, cases):
    job = node.start("cat >/tmp/cases && exec verb-edges </tmp/cases",
                     stdin=True)
    for text in "".join(f"{verb_cases.line(case)}\n" for case in cases), "":
        node.agent.feed(job, text.encode())
    return job


def answers(node, job, cases):
    *lines, _ = node.wait(job, 1800, check=False).stdout.split("\n")
    assert not job.status, (
        f"status {job.status} in {verb_cases.line(cases[len(lines)])}\n"
        + job.stderr)
    assert len(lines) == len(cases)
    return [{name: int(value) if value.isdigit() else value for name, value in
             (word.split("=") for word in line.split())} for line in lines]


def read_limits(node):
    cases = [dict(verb="query_device", comp_mask=0)]
    [limits] = answers(node, start(node, cases), cases)
    return limits


def differing(stock, ours):
    """Where only one has refused, the rest cannot be compared."""
    if (stock["status"] == "ok") != (ours["status"] == "ok"):
        return {"status"}
    return {name for name in stock | ours if stock.get(name) != ours.get(name)}


def judge(limits, cases, ours, kept, stock):
    """Returns what is wrong, and the differences that were met."""
    wrong, met, stock = [], set(), iter(stock)
    for case, answer, reasons in zip(cases, ours, kept):
        faults = list(verb_meanings.mistakes(case, answer))
        theirs = {} if reasons else next(stock)
        unexplained = {"status"} if reasons else differing(theirs, answer)
        for difference in reasons or HARMLESS:
            names = unexplained & set(difference.get("results", ["status"]))
            if names and holds(difference, "when", case, limits, stock=theirs,
                               ours=answer):
                met.add(difference["case"])
                unexplained -= names
        faults += [f"{name} is {theirs.get(name, 'not known')} with stock"
                   for name in sorted(unexplained)]
        if faults:
            wrong.append(f"{verb_cases.line(case)}\n  gave {answer}\n  but "
                         + "; ".join(faults))
    return wrong, met


@pytest.mark.ib_cluster()
@pytest.mark.parametrize("card", ["arbel", "tavor"])
@pytest.mark.parametrize("seed, mixtures", [
    (1, 400), pytest.param(2, 4000, marks=pytest.mark.full)])
def test_only_listed_differences(nodes, card, seed, mixtures):
    [node] = nodes
    assert driver_in_use(node) == "ng"
    limits = read_limits(node)
    cases = verb_cases.cases(limits, random.Random(seed), mixtures)
    kept = [[difference for difference in DIFFERENCES
             if holds(difference, "kept_from_stock", case, limits)]
            for case in cases]
    safe = [case for case, reasons in zip(cases, kept) if not reasons]

    job = start(node, cases)
    config = replace(nodes.config, driver="stock", provider="stock")
    with cluster.boot(config) as [other]:
        assert driver_in_use(other) == "stock"
        stock = answers(other, start(other, safe), safe)
    ours = answers(node, job, cases)

    wrong, met = judge(limits, cases, ours, kept, stock)
    print(f"{len(cases)} cases, {len(safe)} of them with stock too; we accept "
          f"{sum(answer['status'] == 'ok' for answer in ours)}")
    assert not wrong, f"{len(wrong)} cases, first:\n" + "\n".join(wrong[:30])
    accepted = {case["verb"] for case, answer in zip(cases, ours)
                if answer["status"] == "ok"}
    assert {case["verb"] for case in cases} - accepted == ALWAYS_REFUSED
    assert not [difference["case"] for difference in DIFFERENCES
                if difference["case"] not in met
                and difference.get("only", card) == card], "no longer differ"


def test_manual_lists_the_differences():
    table = "".join("| {case} | {stock} | {here} |\n".format(**difference)
                    for difference in DIFFERENCES)
    manual = (TOP / "Documentation/differences.md").read_text()
    assert f"|---|\n{table}\n" in manual + "\n", f"it should have\n{table}"
