# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The commands of mthca-lab. Each has a main() that reads sys.argv."""
