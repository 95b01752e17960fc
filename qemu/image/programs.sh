#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build the test programs that guests have on their PATH.
set -euo pipefail
. qemu/image/payload.sh

make -C userspace/tests/conformance O=/tmp/build -j"$(nproc)" \
	install DESTDIR=$payload PREFIX=/usr/local
pack_initrd
