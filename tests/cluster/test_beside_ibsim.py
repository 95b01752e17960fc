# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The same tools on the same topology, here and under Debian's ibsim."""

import difflib
import itertools
import re
import subprocess

import pytest

from bare_fabric import bare_fabric
from bench.variant import Variant
from fabric import eventually
from launcher import TOP, operations
from topologies import DUMP, RACK, RACKS, wiring

pytestmark = pytest.mark.full

FAULTS = """
do PerformanceSet "S-000000000000b000"[33] PortCounters.SymbolErrorCounter=37
do PerformanceSet "H-0000000000000300"[1] PortCounters.PortXmitDiscards=5
do PerformanceSet "H-0000000000000300"[1] \
PortXmitDiscardDetails.PortInactiveDiscards=5
do PerformanceSet "S-000000000000c000"[9] \
PortCountersExtended.PortXmitData=1099511627776
"""
# With what shows that each has seen the fabric, and the faults above
TOOLS = {
    "perfquery -l -x 12 9,10": r"PortXmitData:\.+1099511627776\n",
    "perfquery -l -x 11 1,33,34": "PortMulticastRcvPkts",
    "perfquery -x 21 1": "PortXmitData",
    "perfquery 11 33": r"SymbolErrorCounter:\.+37\n",
    "perfquery -a 11": r"SymbolErrorCounter:\.+37\n",
    "perfquery -E 11 33": "PortLocalPhysicalErrors",
    "perfquery -D 22 1": r"PortInactiveDiscards:\.+5\n",
    "ibqueryerrors": "2 ports have errors",
    "ibqueryerrors --details --report-port": r"== 5\] \[\w+ == 5",
    "iblinkinfo": "106.25 Gbps Active", "iblinkinfo --line": "FDR10",
    "ibportstate 12 9 query": "Polling", "ibportstate 21 1 query": "106.25",
    "ibportstate -D 0,1 2 query": "Peer PortInfo",
    "ibportstate -D 0,1,34 1 query": r"LinkWidthActive:\.+2X",
    "ibportstate -D 0,1,33 4 query": "MLNX ext",
    "ibtracert 21 22": "gamma",
    **{f"ibnetdiscover{form}": "NDR"
       for form in ("", " -p", " -s", " -g", " -f", " -m")}}
# Where the two may differ
DIFFERENCES = [
    # ibsim's ports all support 12x and NDR, so it calls every link degraded.
    (r"\(Could be .*\)", "( )"),
    (r"(Link\w+(Supported|Enabled):).*", r"\1"),
    # It has this lease with no key, and counts no unicasts.
    (r"(MkeyLeasePeriod:|PortUnicast\w+:).*", r"\1"),
    # Traffic depends on how often OpenSM has looked.
    (r"(Port(Xmit|Rcv)(Data|Pkts):\.+)\d{1,9}\n", r"\1\n"),
    (r"generated on .*", "")]
SETTINGS = "perfmgr TRUE\nperfmgr_sweep_time_s 2\nforce_log_flush TRUE\n"
LOG = "/tmp/opensm.log"
IBSIM = f"""cd /share
mkfifo /tmp/console; exec 3<>/tmp/console
ibsim -s topology <&3 >&2 &
until grep -q @sim:ctl /proc/net/unix; do kill -0 $!; sleep 0.1; done
export OSM_TMP_DIR=/tmp OSM_CACHE_DIR=/tmp
ibsim-run opensm -F opensm.conf -f {LOG} >&2 &
until grep -qs 'SUBNET UP' {LOG}; do kill -0 $!; sleep 0.1; done
set +e
"""


def under_ibsim(folder, topology, script, host="H-0000000000000100"):
    (folder / "topology").write_text(topology)
    (folder / "opensm.conf").write_text(SETTINGS)
    result = subprocess.run(
        [TOP / "qemu/enter", "--package", "ibsim-utils", "--share", folder,
         "env", f"SIM_HOST={host}", "timeout", "300", "bash", "-ec",
         IBSIM + script], stdin=subprocess.DEVNULL, capture_output=True,
        text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def each_tool():
    return "".join(f"ibsim-run {tool} 2>/dev/null; echo status $?; echo ===\n"
                   for tool in TOOLS)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return dict(zip(TOOLS, under_ibsim(
        tmp_path_factory.mktemp("ibsim"), DUMP + FAULTS,
        each_tool()).split("===\n")))


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "topology").write_text(DUMP + FAULTS)
    (folder / "opensm.conf").write_text(SETTINGS)
    return Variant(cpus=1, topology=folder / "topology",
                   opensm=folder / "opensm.conf")


@pytest.fixture
def nodes(guests, config):
    return guests.provide(config)


def comparable(text):
    for pattern, replacement in DIFFERENCES:
        text = re.sub(pattern, replacement, text)
    return text.splitlines()


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_prints_the_same(node, theirs, tool):
    ours = node.run(f"{tool}; echo status $?").stdout
    assert re.search(TOOLS[tool], ours) and "Could be" not in ours
    assert list(difflib.unified_diff(comparable(theirs[tool]),
                                     comparable(ours), n=1)) == []


def complaints(log):
    """OpenSM's errors, without their times and how much a counter has grown"""
    return {re.sub(r" : \d+ : ", " ", line)
            for line in re.findall(r"ERR \w+:.*", log)}


def test_opensm_logs_the_fault_and_nothing_else(nodes, tmp_path):
    """It reports only what has grown since it first looked."""
    theirs = complaints(under_ibsim(tmp_path, DUMP, f"""
        until grep -q PortRcvErrors {LOG}; do
            echo 'PerformanceSet "S-000000000000a000"[34]' \
                PortCounters.PortRcvErrors=$((++count)) >&3
            sleep 1
        done; cat {LOG}"""))
    counts = itertools.count(1)

    def ours():
        operations.fault(nodes, "leaf0", 34, f"PortRcvErrors={next(counts)}")
        return complaints(
            nodes[0].run("sleep 1; cat /var/log/opensm.log").stdout)

    # It may also have seen FAULTS being set, just after the boot.
    eventually(lambda: any("leaf0" in line for line in ours()))
    assert len(theirs) == 1 and theirs == {
        line for line in ours() if not re.search(
            'SymbolErrorCounter.*"leaf1".* port 33|Discards.*"gamma', line)}
    operations.fault(nodes, "leaf0", 34, "PortRcvErrors=0")


def named(cables, guids=True):
    return {(frozenset([(a, a_guid * guids, i), (b, b_guid * guids, j)]), rate)
            for a, a_guid, i, b, b_guid, j, rate in cables}


@pytest.mark.host
@pytest.mark.parametrize("tool", [tool for tool in TOOLS if "disco" in tool])
def test_each_form_of_ibnetdiscover_gives_the_fabric_again(tmp_path, theirs,
                                                           tool):
    """The report of -p has the GUIDs of ports, but not those of adapters."""
    found = []
    for text in DUMP, theirs[tool].rpartition("status")[0]:
        with bare_fabric(tmp_path, text, names=("alpha",)) as fabric:
            found.append((named(wiring(fabric), "-p" not in tool), {
                end.guid for member in fabric.members()
                for end in member.cables.values()}))
    assert len(found[0][0]) == 9 and found[0] == found[1]


@pytest.mark.host
def test_ibsim_makes_the_same_of_modules_and_commands(tmp_path):
    (tmp_path / "rack").write_text(RACK)
    # ibsim needs a width at both ends, and the last fault strikes by chance.
    text = RACKS.replace(" w=1", "").rpartition("do Error")[0]
    found = []
    for each in text, under_ibsim(tmp_path, text, "ibsim-run ibnetdiscover",
                                  "east#host"):
        with bare_fabric(tmp_path, each, names=("east#host",)) as fabric:
            found.append(named(wiring(fabric)))
    assert len(found[0]) == 5 and found[0] == found[1]
