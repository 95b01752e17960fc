# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The emulated cluster's own speed, beside its peers'."""
