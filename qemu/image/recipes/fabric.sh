#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: fabric.sh [CFLAG...]
# Build the program that is the cluster's switches and cables.
set -euo pipefail

make -C qemu/fabric O=/out CFLAGS="-O2 $*"
