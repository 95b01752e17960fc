# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""For the scenarios that edit or build the sources."""

DRIVER = "drivers/infiniband/hw/mthca"
