# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""--opensm: a site's own settings, or no subnet manager."""

import subprocess

import pytest

from launcher import TOP, Failure, opensm

SETTINGS = """# The site's manager
guid 0x0002c90300001111
daemon TRUE
log_file /site/logs/opensm.log
partition_config_file /site/etc/our partitions
subnet_prefix 0xfe80000000000042
"""
PARTITIONS = "Default=0x7fff,ipoib : ALL=full;\nlab=0x0123 : ALL=full;\n"


def run(settings, line):
    return subprocess.run(
        [TOP / "qemu/run", "--opensm", settings, "--cpus", "1", "--", "sh",
         "-ec", f"cd /sys/class/infiniband/*/ports/1; {line}"], input="",
        capture_output=True, text=True)


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "our partitions").write_text(PARTITIONS)
    (tmp_path / "site.conf").write_text(SETTINGS)
    return tmp_path / "site.conf"


def test_a_sites_settings(settings):
    result = run(settings, "cat gids/0 pkeys/1")
    assert result.stdout.startswith("fe80:0000:0000:0042:"), result.stderr
    assert result.stdout.endswith("\n0x8123\n")


def test_no_manager():
    result = run("None", "cat state; pidof opensm || echo none")
    assert result.stdout == "2: INIT\nnone\n", result.stderr


@pytest.mark.host
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_from_windows(settings, encoding):
    clean = opensm.files(settings)
    for file in settings.parent.iterdir():
        file.write_text(file.read_text(), encoding, newline="\r\n")
    assert opensm.files(settings) == clean


@pytest.mark.host
@pytest.mark.parametrize("text, cause", [
    (PARTITIONS, "line 1 is not a setting of OpenSM"),
    ("\nroot_guid_file /etc/roots", "line 2 names /etc/roots, and there")])
def test_wrong_settings(settings, text, cause):
    settings.write_text(text)
    with pytest.raises(Failure, match=cause):
        opensm.files(settings)
