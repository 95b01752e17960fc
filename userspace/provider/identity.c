// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The stock library has the same name, so mthca-check looks in the file for this. */
static const char identity[] __attribute__((used)) = "mthca-ng provider " MTHCA_NG_VERSION;
