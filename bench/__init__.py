# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The benchmarks. Documentation/performance.md lists their commands."""
