# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel driver against stock's, in guests."""
