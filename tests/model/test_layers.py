# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model's calls go one way, in the order of the table in model.md."""

import re
from graphlib import TopologicalSorter

import pytest

from launcher import TOP

pytestmark = pytest.mark.quick

MODEL = TOP / "qemu/model"
DEFINITION = re.compile(r"^(?!static)\w[\w *]*?\b(ih_\w+)(?:\(| =)", re.M)


@pytest.fixture(scope="module")
def callees():
    """For each source file, the others whose functions or data it names."""
    texts = {path: re.sub(r"(?s)/\*.*?\*/", "", path.read_text())
             for path in MODEL.glob("*/*.c") if path.parent.name != "tests"}
    homes = {name: path for path, text in texts.items()
             for name in DEFINITION.findall(text)}
    return {path: {homes[name] for name in re.findall(r"\bih_\w+", text)
                   if name in homes} - {path} for path, text in texts.items()}


def test_no_call_goes_up_a_layer(callees):
    manual = (TOP / "Documentation/model.md").read_text()
    depth = re.findall(r"^\| `(\w+)/` \|", manual, re.M).index
    assert not [(caller, callee) for caller in callees
                for callee in callees[caller]
                if depth(callee.parent.name) < depth(caller.parent.name)]


def test_no_files_call_each_other_in_a_circle(callees):
    order = list(TopologicalSorter(callees).static_order())
    assert order.index(MODEL / "memory/bus.c") < order.index(
        MODEL / "pci/device.c")
