#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: programs.sh FOLDER...
# Build the test programs that guests have on their PATH.
set -euo pipefail
. qemu/image/recipes/payload.sh

for part; do
	make -C "$part" O="/tmp/build/$part" -j"$(nproc)" \
		install DESTDIR=$payload PREFIX=/usr/local
done
pack_files
