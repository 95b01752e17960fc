# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A region takes no more firmware commands than the manual says."""

import subprocess

import pytest

from launcher import TOP


@pytest.mark.full
def test_every_consumer_meets_the_goal():
    job = subprocess.run([TOP / "qemu/benchmark-storage"], text=True,
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert job.returncode == 0, job.stdout
