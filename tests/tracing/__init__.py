# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Records what a driver and provider tell the card, and compares records."""
