# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Tarballs of rdma-core."""

import os
from pathlib import Path

import pytest

from launcher import sandbox


def source_in(root):
    return next(sandbox.root(root).glob("usr/src/rdma-core_*.orig.tar.*z"),
                None)


def source_of_33():
    found = os.environ.get("RDMA_CORE") or source_in("debian11")
    if not found:
        pytest.skip("needs the source of rdma-core 33, which this mirror of "
                    "Debian 11 lacks: name a tarball in RDMA_CORE")
    return Path(found).resolve()
