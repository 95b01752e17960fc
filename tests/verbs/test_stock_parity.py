# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a user can read from our halves, against the same from stock's."""

import re

import pytest

from bench.variant import Variant
from launcher import cluster

# Each line that this prints is "name: value".
SURVEY = r"""
ibv_devinfo -v | sed -E 's/^\s*([A-Z_]+|0x[0-9A-F]+)$/flag \1: set/; s/^\s*//'
modinfo -F alias ib_mthca | sed 's/.*/alias &: set/'
modinfo -F parm ib_mthca | sed -E 's/:.*\((\w+)\)$/: \1/; s/^/parm /'
cd /sys/module/ib_mthca/parameters
stat -c 'mode %n: %a' *
grep . * | sed 's/^/default /; s/:/: /'
cd /sys/class/infiniband/mthca0
find . -type f -printf 'mode %p: %m\n'
grep -rs . --exclude-dir={counters,power,gids,pkeys} . | sed 's/:/: /'
grep . ports/*/{gids,pkeys}/[01] | sed 's/:/: /'
cd /sys/class/infiniband_verbs/uverbs0
grep . abi_version ibdev | sed 's/:/: /'
grep -o 'ib_mthca.*' /proc/interrupts | sed 's/.*/irq &: set/'
"""

# Documentation/differences.md gives the reason for each.
DIFFERENCES = {
    "device_cap_flags": (["0x00001c76"], ["0x00021c76"]),
    "device_cap_flags_ex": (["0x1C76"], ["0x21C76"]),
    "flag MEM_WINDOW": (None, ["set"]),
    "max_mw": (["0"], ["131056"]),
    "num_comp_vectors": (["1"], ["2"]),
    "parm fast_reg": (None, ["int"]),
    "mode fast_reg": (None, ["444"]),
    "default fast_reg": (None, ["auto"]),
    "parm fmr_reserved_mtts": (["int"], None),
    "mode fmr_reserved_mtts": (["444"], None),
    "default fmr_reserved_mtts": (["262144"], None),
    "parm large_pages": (None, ["int"]),
    "mode large_pages": (None, ["444"]),
    "default large_pages": (None, ["1"]),
    "parm proven_only": (None, ["int"]),
    "mode proven_only": (None, ["444"]),
    "default proven_only": (None, ["0"]),
}


def survey(card, halves):
    config = Variant(card=card, driver=halves, provider=halves)
    with cluster.boot(config) as [node]:
        text = node.run(SURVEY).stdout
    facts = {}
    for name, value in re.findall(r"^(.+?):\s+(.*)$", text, re.MULTILINE):
        facts.setdefault(name, []).append(value)
    return facts


@pytest.mark.parametrize("name", [
    "arbel", "tavor", pytest.param("arbel-compat", marks=pytest.mark.full),
    pytest.param("sinai", marks=pytest.mark.full)])
def test_only_listed_differences(name):
    stock, ours = survey(name, "stock"), survey(name, "ng")
    assert len(stock) > 300
    assert {fact: (stock.get(fact), ours.get(fact))
            for fact in sorted(stock.keys() | ours.keys())
            if stock.get(fact) != ours.get(fact)} == DIFFERENCES
