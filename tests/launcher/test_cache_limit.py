# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Which saved states the cache drops when they take too much room."""

import os
import time

import pytest

from launcher import cache

pytestmark = pytest.mark.host

MIB = 1 << 20


@pytest.mark.parametrize("most_mib, kept", [(10, 4), (3.5, 3), (0, 2)])
def test_the_longest_unused_go_and_those_in_use_stay(tmp_path, monkeypatch,
                                                     most_mib, kept):
    def make(name, number, age):
        folder = cache.directory() / f"{name}-{number:016x}"
        folder.mkdir()
        with open(folder / "memory", "wb") as memory:
            memory.write(os.urandom(MIB))
            memory.truncate(2048 * MIB)     # holes take no room
            os.fsync(memory.fileno())
        os.utime(folder, (time.time() - age,) * 2)
        return folder

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    states = [make("distro-saved", number, age * cache.IN_USE_SECONDS)
              for number, age in enumerate([0, 0.1, 2, 3])]
    disk = make("disk", 0, 4 * cache.IN_USE_SECONDS)
    cache.trim("saved", int(most_mib * MIB))
    assert [state for state in states if state.exists()] == states[:kept]
    assert disk.exists()
