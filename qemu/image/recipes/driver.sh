#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: driver.sh [plain]
# Build our module, and install it where it takes precedence over stock.
set -euo pipefail
. qemu/image/recipes/payload.sh

release=$(ls /in/kernel/lib/modules)
build_modules "$@"
rsync -r --prune-empty-dirs --include={'*/','*.gcno'} --exclude='*' /tmp/build/ /out/gcov

tree=/tmp/depmod/lib/modules/$release
copy_modules /tmp/depmod/lib/modules -rs
find /tmp/build -name '*.ko' -exec install -D -m 644 -t "$tree/updates" {} +
depmod -b /tmp/depmod "$release"

mkdir -p $payload/usr/lib/modules
# modprobe reads only the binary forms of these.
rsync -qr --no-links --prune-empty-dirs --exclude=modules.{alias,symbols,order} \
	"$tree" $payload/usr/lib/modules/
pack_files
