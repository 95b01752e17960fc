# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The provider against stock's, on the unit tests' fake card."""
