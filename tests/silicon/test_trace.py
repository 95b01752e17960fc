# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""We tell the card what stock tells it, but for the listed departures.

The model accepting something is no evidence that silicon does; stock sending
it is. So one workload runs under both, on all four cards, in three setups:

  usual    the default cards and parameters
  unusual  INTx, hidden DDR, DDR above 4 GiB, port 2, checksum offload,
           tune_pci, fw_cmd_doorbell and fast_reg
  proven   proven_only=1, where nothing is excused by a wildcard

The workload has no kernel consumer that reads, writes or uses atomics, and no
suspend or failing command.
"""

import re
import subprocess
from dataclasses import replace
from functools import cache

import pytest

from launcher import TOP, Failure, logs
from tracing import compare, departures, layouts, workload

DRIVER = "drivers/infiniband/hw/mthca"
KEPT = TOP / "build/trace"


record = cache(workload.record)


def recorded(setup, halves, edits=()):
    """Also kept in build/trace/, for `tests/trace` to compare again."""
    text = record(replace(workload.configuration(setup, halves),
                          driver_edits=edits))
    KEPT.mkdir(parents=True, exist_ok=True)
    (KEPT / f"{setup}-{'edited' if edits else halves}").write_text(text)
    return text


def judge(setup, ours):
    found = compare.differences(recorded(setup, "stock"), ours)
    return departures.complaints(departures.read(), found, setup)


def gate(setup, edits=()):
    return judge(setup, recorded(setup, "ng", edits))


@pytest.mark.parametrize("setup", workload.SETUPS)
def test_only_the_listed_departures_occur(setup):
    if complaints := gate(setup):
        pytest.fail(complaints, pytrace=False)


def store(at, value):
    return lambda data: data[:at] + value + data[at + len(value):]


def copy(to, source):
    return lambda data: store(to, data[source:source + 8])(data)


def drop(data):
    return None


# Card, steps, message, what is done to it, and what the gate must then say
SPOILS = [
    ("arbel", "probe", "INIT_HCA", store(0x37, b"\1"), "qpc.log 0x10 -> 0x1"),
    ("sinai", "probe", "INIT_HCA", copy(0xf0, 0x90), "shares its table"),
    ("tavor", "opcodes", "SW2HW_MPT", store(7, b"\x13"), "size 0 -> 0x13"),
    ("arbel-compat", "resize", "doorbell .* offset=32", drop,
     "resize cq_doorbell:1 dropped"),
    ("arbel", "opcodes", "INIT2RTR", store(0xa1, bytes([0x10, 0, 0])),
     "shares its RDB run"),
    ("sinai", "(?!probe).*", "register offset=399180", drop,
     "is seldom armed again"),
    ("tavor", "regions", "SW2HW_MPT", store(0x31, bytes([0x10, 0, 0])),
     "shares its MTT run"),
    ("arbel", "lists", "SW2HW_CQ", copy(0x38, 0x34), "shares its doorbell"),
    ("sinai", "probe", "MAP_FA", copy(0x18, 0x08), "shares its host page"),
    ("tavor", "ipoib", "command name=HW2SW_MPT .*", drop, "leaves objects"),
    ("arbel-compat", "probe|ipoib|recovery", "doorbell .* offset=24", drop,
     "receive_doorbell dropped most")]


def spoiled(text):
    step, commands = "", {}
    for line in text.splitlines():
        card, *words, last = line.split()
        if card == "step":
            step = last
            yield line
            continue
        if words[0] == "command":
            commands[card] = words[1].removeprefix("name=")
        kind = commands[card] if words == ["mailbox"] else " ".join(words)
        data = bytes.fromhex(last)
        for victim, steps, message, change, _ in SPOILS:
            if (data and card == victim and re.fullmatch(steps, step)
                    and re.fullmatch(message, kind)):
                data = change(data)
        if data:
            yield " ".join([card, *words, data.hex()])


def test_no_mask_hides_a_spoiled_trace():
    complaints = judge("usual", "\n".join(spoiled(recorded("usual", "ng"))))
    assert not [expected for card, *_, expected in SPOILS if not re.search(
        rf"^  (\S*,)?{card}[, ].*{expected}", complaints, re.MULTILINE)]


def test_the_proven_setup_needs_no_wildcard():
    assert not [pattern.line for departure in departures.read()
                for pattern in departure.patterns
                if "proven" in pattern.setups and set(pattern.text) & {*"*?["}]


@pytest.mark.full
def test_planted_departures_fail_the_gate():
    """The model accepts each: a value, a bit, a step left out, two swapped."""
    stop = "\tmthca_cmd_conf_special_qp(&hca->fw, MTHCA_SPECIAL_{}, 0);\n"
    complaints = gate("usual", (
        (f"{DRIVER}/verbs/qp_modify.c", "LOG_IN_FLIGHT\t\t9",
         "LOG_IN_FLIGHT\t\t8"),
        (f"{DRIVER}/verbs/srq.c", "MTHCA_SRQC_ONE | ", ""),
        (f"{DRIVER}/res/irq.c", "mthca_arm_new_eq(hca, i);", ";"),
        (f"{DRIVER}/verbs/special.c", stop.format("SMI") + stop.format("GSI"),
         stop.format("GSI") + stop.format("SMI")),
        (f"{DRIVER}/res/eq.c", "ASYNC_ENTRIES\t\t1024", "ASYNC_ENTRIES 256")))
    for expected in (
            "all transitions RTR2RTS.flight_lim 0x9 -> 0x8",
            "all ipoib RTR2RTS.flight_lim 0x9 -> 0x8",
            "mem-free srq SW2HW_SRQ.unnamed_0x18 0x1000000 -> 0",
            "mem-free probe eq_arm dropped 3",
            "tavor-mode probe eq_doorbell:2 dropped 3",
            "all unload CONF_SPECIAL_QP.HCR.op_modifier 0 -> 0x1",
            "SW2HW_EQ.log_eq_size 0x8 -> 0xa    (not on"):
        assert expected in complaints


def test_the_manual_has_the_list():
    manual = (TOP / "Documentation/driver.md").read_text()
    [table] = re.findall(r"^\| Departure \|.*\n(?:\|.*\n)*", manual, re.M)
    assert table == departures.table(departures.read()), \
        "run `tests/trace table`"


def test_mailbox_fields_have_the_references_names():
    words = set(re.findall(r"\w+", " ".join(
        page.read_text()
        for page in (TOP / "Documentation/hardware").glob("*.md"))))
    assert not {
        field.name.rpartition(".")[2] for fields in (
            layouts.HCR, layouts.INIT_HCA, layouts.INIT_IB, layouts.SET_IB,
            layouts.MPT, layouts.TAVOR_EQ, layouts.CQ, layouts.TAVOR_SRQ,
            layouts.MEMFREE_SRQ, layouts.QP, layouts.MGM)
        for field in fields} - words


def cq(number=0x80, first_word=0x40000, key=0x1234):
    hcr = f"{0x1000:016x}{number:08x}{0:016x}ffff000000800016"
    context = f"{first_word:08x}{0:048x}{key:08x}{0:064x}"
    return (f"arbel command name=SW2HW_CQ by_doorbell=0 {hcr}\n"
            f"arbel mailbox {context}\n")


RESET = "arbel register offset=983056 00000001\n"


def found(old, new, step="probe"):
    return compare.differences(f"step {step}\n{old}", f"step {step}\n{new}")


@pytest.mark.parametrize("new, expected", [
    (cq(number=0x10081, key=0x77) + RESET, []),
    (cq(key=0) + RESET, ["probe SW2HW_CQ.lkey set -> 0"]),
    (cq(first_word=0) + RESET, ["probe SW2HW_CQ.tr 0x1 -> 0"]),
    (cq(first_word=0x40002) + RESET, ["probe SW2HW_CQ.unnamed_0x0 0 -> 0x2"]),
    (RESET + cq(), ["probe SW2HW_CQ moved 1"]),
    (cq(), ["probe reset dropped 1"]),
    (cq() + cq() + RESET, ["probe SW2HW_CQ added 1"])],
    ids=["masked", "zero", "field", "unnamed", "order", "fewer", "more"])
def test_what_counts_as_a_difference(new, expected):
    assert list(map(str, found(cq() + RESET, new))) == expected


def test_only_values_and_rough_counts_matter_where_timing_decides():
    assert list(map(str, found(cq() * 30, cq(), "ipoib"))) == [
        "ipoib SW2HW_CQ dropped most"]
    assert not found(cq() + RESET, RESET + cq() + cq(), "ipoib")
    assert list(map(str, found(cq(), cq() + cq(first_word=0), "ipoib"))) == [
        "ipoib SW2HW_CQ.tr 0x1 -> 0,0x1"]


ENTRY = "[No key]\nreason = Why.\nshows = {} probe SW2HW_CQ.lkey set -> 0\n"


def test_an_entry_must_occur_on_each_of_its_cards_and_excuses_no_other():
    def complaints(scope):
        listed = departures.read(ENTRY.format(scope) + "mem-free = Seen.")
        return departures.complaints(listed, found(cq(), cq(key=0)), "usual")

    assert not complaints("arbel")
    assert "(not on sinai)" in complaints("mem-free")
    for scope in "sinai", "arbel/unusual":
        assert "  arbel probe SW2HW_CQ.lkey set -> 0" in complaints(scope)


def test_an_entry_needs_evidence_for_each_of_its_modes():
    with pytest.raises(Failure, match=r"\[No key\] lacks tavor-mode"):
        departures.read(ENTRY.format("all") + "mem-free = Seen.")


@pytest.mark.parametrize("text, status, message", [
    (cq(number=0x99), 0, "0 messages and fields differ"),
    (cq(key=0), 1, "arbel probe SW2HW_CQ.lkey set -> 0"),
    ("no trace at all\n", 125, "line 2 is not part of a trace")],
    ids=["same", "different", "bad"])
def test_comparing_from_the_command_line(tmp_path, text, status, message):
    paths = [tmp_path / "old trace", tmp_path / "new trace"]
    for path, lines in zip(paths, (cq(), text)):
        path.write_text("step probe\n" + lines)
    result = subprocess.run([TOP / "tests/trace", "compare", *paths],
                            capture_output=True, text=True)
    assert result.returncode == status
    assert message in result.stdout + result.stderr


@pytest.mark.parametrize("driver, place, queue, excused", [
    ("stock", "check_flush_dependency", "mthca_catas", True),
    ("ng", "check_flush_dependency", "mthca_catas", False),
    ("stock", "check_flush_dependency", "ipoib_wq", False),
    ("stock", "__queue_work", "mthca_catas", False)])
def test_one_warning_is_excused_and_only_in_stock(driver, place, queue,
                                                  excused):
    reports = logs.kernel_reports(
        f"[ 48.2] WARNING: CPU: 1 PID: 312 at kernel/workqueue.c:1 {place}\n"
        "[ 48.3] ib_mthca 0000:03:00.0:   buf[0a]: 00000000\n"
        f"[ 48.4] Workqueue: {queue} catas_reset [ib_mthca]\n"
        "[ 48.5] Kernel panic - not syncing\n")
    assert len(reports) == 2
    assert workload.unexcused(driver, reports) == reports[excused:]
