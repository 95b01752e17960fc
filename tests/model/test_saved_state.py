# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A machine that was saved without our devices can be restored with them."""

import subprocess
import time

import pytest

from bare_card import QEMU, BareCard
from bare_fabric import ECHO, PROBE, signal
from launcher import builds, sandbox


def test_card_joins_a_restored_machine_but_is_never_saved(tmp_path):
    folders = {"/out": tmp_path}
    subprocess.run(
        sandbox.command([*QEMU, "-monitor", "stdio"], write=folders,
                        read={"/in/qemu": builds.qemu()}),
        input=b"migrate file:/out/state\nquit\n", stdout=subprocess.DEVNULL,
        check=True, timeout=120)
    with BareCard(memfree=False, folders=folders, qemu_options=[
            "-device", "mt23108-bridge", "-incoming", "defer",
            "-device", "shared-folder,path=/out,tag=share"]) as card:
        card.send_frame(signal(PROBE, 7))
        card.qmp("migrate-incoming", uri="file:/out/state")
        while card.qmp("query-status")["status"] == "inmigrate":
            time.sleep(0.01)
        assert card.receive_frame() == signal(ECHO, 7)
        card.open()
        card.activate_port()
        with pytest.raises(ValueError, match="state cannot be saved"):
            card.qmp("migrate", uri="file:/out/again")
        assert card.violations() == []
