# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The image of `make live`, booted by BIOS and UEFI with good and bad cards.

Every boot also shows that the host's disk is unchanged.
"""

import math
import re
import subprocess

import pytest

from launcher import TOP, builds, version
from stick import FINISHED, Host

pytestmark = pytest.mark.full
either_firmware = pytest.mark.parametrize("firmware", ["bios", "uefi"])

ROWS, COLUMNS = 25, 80
STEPS = ["1-stock", "2-proven", "3-full"]
# A firmware version that the model does not have by default
OWN_CARD, OWN_FIRMWARE = "personality=arbel-compat-4.6.2", "4.6.2"
OWN_KIND = "arbel-compat"
TOO_MANY_RESERVED_EQS = f"bend-answers=3:0x1c:{0x11180506}"


def steps(host):
    return re.findall(r"== Step (\S+):", host.console())


def on_card_from(host, command):
    result = subprocess.run(
        [TOP / "qemu/run", "--cpus=1", "--card-from", host.fetch(), "--",
         "sh", "-c", command], stdin=subprocess.DEVNULL, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return result.stdout


def assert_describes_own_card(host):
    assert f"compat mode)\n{OWN_FIRMWARE}\n" in on_card_from(
        host, "cat /sys/class/infiniband/*/hca_type "
        "/sys/class/infiniband/*/fw_ver")


def assert_the_next_boot_begins_anew(host):
    first = host.fetch().read_text()
    with host.power("hold-command=INIT_HCA", kind="tavor"):
        host.await_held_command()
    assert steps(host) == ["1-stock"]
    assert host.fetch("earlier/report-1.txt").read_text() == first


def assert_counts_its_problems(verdict):
    assert f"result:   {verdict.count('PROBLEM:')} problem(s)" in verdict


@pytest.mark.parametrize("firmware, check", [
    ("bios", ""), ("uefi", "--speed,atomic")], ids=["bios-whole", "uefi"])
def test_a_healthy_card(tmp_path, firmware, check):
    host = Host(tmp_path, firmware, f"CHECK={check}")
    verdict = host.finish(OWN_CARD, kind=OWN_KIND)
    assert steps(host) == STEPS
    assert "PROBLEM" not in host.console()
    assert "IS EMULATED" in verdict and "report.txt" in verdict
    assert "stock is the stock driver and the stock provider" in verdict
    assert re.search(r"latency, us +\d.*\) +\d.*\)", verdict)
    assert re.search(r"^question: [1-9] answered with", verdict, re.MULTILINE)
    # The heading is the rest of the first line, and the cursor takes one.
    assert 1 + sum(math.ceil(len(line) / COLUMNS) or 1
                   for line in verdict.splitlines()) <= ROWS, verdict
    assert sorted(host.files()) == ["README.txt", "report.txt", "steps/"]
    report = host.report()
    assert f"boot by {firmware.upper()}" in report
    for half in "driver", "provider":
        assert re.findall(rf"^{half}: +([\w-]+)", report, re.MULTILINE) == [
            "stock", "mthca-ng", "mthca-ng"]
    assert re.findall("parameters/proven_only:(.)", report) == ["1", "0"]
    assert len(re.findall(r"^suite: +[1-9]\d* passed, 0 failed", report,
                          re.MULTILINE)) == len(STEPS)
    assert_describes_own_card(host)


@either_firmware
def test_an_uncabled_card(tmp_path, firmware):
    host = Host(tmp_path, firmware)
    verdict = host.finish(OWN_CARD, "partner=off", kind=OWN_KIND)
    assert steps(host) == STEPS
    assert re.search("^cable: ", verdict, re.MULTILINE), verdict
    assert "Do large pages work? yes" in host.report()
    assert_describes_own_card(host)


@either_firmware
def test_a_card_that_fails_the_probe(tmp_path, firmware):
    host = Host(tmp_path, firmware)
    verdict = host.finish(TOO_MANY_RESERVED_EQS)
    assert steps(host) == STEPS
    assert "PROBLEM" in verdict
    assert "reserved EQs" in host.report()
    assert "reserved EQs" in on_card_from(host, "true")


def test_a_card_that_hangs_the_host_under_every_driver(tmp_path):
    host = Host(tmp_path, "bios")
    card = OWN_CARD, "hold-command=INIT_HCA"
    for step in STEPS:
        with host.power(*card, kind=OWN_KIND):
            host.await_held_command()
        assert steps(host) == [step]
    verdict = host.finish(*card, kind=OWN_KIND)
    assert steps(host) == ["4-answers"]
    for step in STEPS:
        assert f"step {step} hung while loading the driver" in verdict
        assert f"{step}: hung while loading the driver" in host.report()
    assert_counts_its_problems(verdict)
    assert_describes_own_card(host)


def test_a_card_that_hangs_the_host_in_a_test(tmp_path):
    host = Host(tmp_path, "uefi")
    with host.power(OWN_CARD, kind=OWN_KIND):
        host.expect("== Step 2-proven.*suite: +running")
        host.hold("RTR2RTS")
        host.await_held_command()
    assert re.search("driver: +stock", host.report())
    verdict = host.finish(OWN_CARD, kind=OWN_KIND)
    assert steps(host) == ["3-full"]
    assert "step 2-proven hung while testing the card" in verdict
    assert re.findall(r"^driver: +([\w-]+)", host.report(), re.MULTILINE) == [
        "stock", "mthca-ng", "mthca-ng"]
    assert_describes_own_card(host)


def test_a_stuck_step_asks_for_a_restart_and_another_card_begins_anew(
        tmp_path):
    host = Host(tmp_path, "bios", "STEP_SECONDS=20")
    with host.power("hold-command=INIT_HCA"):
        host.expect("== Verdict.*Not finished.*boot the stick again")
    assert re.search(r"task:modprobe .*\[ib_mthca\]", host.report(), re.DOTALL)
    assert_the_next_boot_begins_anew(host)


def test_an_nmi_is_in_the_verdict_and_the_report_outlives_a_boot(tmp_path):
    host = Host(tmp_path, "bios")
    with host.power("partner=off", kind="tavor"):
        host.expect("== Step 2-proven.*loading the driver")
        host.monitor.cmd("inject-nmi")
        host.expect(f"== Verdict.*PROBLEM: +step 2-proven .*NMI.*{FINISHED}")
    assert_counts_its_problems(host.console().partition("== Verdict")[2])
    assert_the_next_boot_begins_anew(host)


def test_a_write_protected_stick_reports_on_the_console(tmp_path):
    host = Host(tmp_path, "bios")
    verdict = host.finish("partner=off", protected=True)
    assert "cannot be written to" in verdict
    assert_counts_its_problems(verdict)
    assert re.search(r"mthca-report \d.*query-fw.*:end\}", host.console(),
                     re.DOTALL)


@pytest.mark.parametrize("firmware, controller", [
    ("bios", "usb-ehci"), ("uefi", "qemu-xhci")])
def test_a_host_with_usb_and_a_screen_but_no_card(tmp_path, firmware,
                                                  controller):
    host = Host(tmp_path, firmware)
    with host.power_with_usb(controller):
        host.expect(FINISHED)
        if firmware == "bios":
            host.wait(lambda: FINISHED in host.screen())
    assert "no InfiniHost card" in host.console().partition("== Verdict")[2]
    assert "no InfiniHost card" in host.report()


def test_secure_boot_refuses_the_stick_as_the_manual_says(tmp_path):
    host = Host(tmp_path, "secure-boot")
    with host.power():
        host.expect("Access Denied")
    assert "Secure Boot" in host.fetch("README.txt").read_text()
    assert FINISHED not in host.console()


def test_make_live_writes_an_image_with_no_driver_for_a_hosts_disks(tmp_path):
    subprocess.run(["make", "-C", TOP, "live"], check=True)
    assert (TOP / "build/mthca-live.img").read_bytes() == (
        builds.live(version()) / "stick.img").read_bytes()
    modules = Host(tmp_path, "bios").modules()
    assert {"xhci-pci", "ehci-pci", "usb-storage", "uas"} <= modules
    assert not {"libata", "nvme-core", "scsi_transport_sas", "mmc_core",
                "megaraid_sas", "efi-pstore"} & modules
