#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build our halves, KUnit and the suite for the big-endian guest, and pack it.
set -euo pipefail
. qemu/image/recipes/payload.sh

cp -r /in/userland/{bin,lib64} $initrd
install qemu/image/guest/cross-init $initrd/init

build_modules
find /tmp/build -name '*.ko' -exec cp -t $initrd {} +

cross=(-j"$(nproc)" CC=powerpc64-linux-gnu-gcc)
make -C userspace/provider "${cross[@]}" O=/tmp/provider \
	LIBIBVERBS=/in/userland/lib64/libibverbs.so.1
cp /tmp/provider/*.so $initrd/lib64/
make -C userspace/tests/conformance "${cross[@]}" O=/tmp/suite install DESTDIR=$initrd PREFIX= \
	CPPFLAGS='-isystem /in/userland/include' LDFLAGS=-L/in/userland/lib64
pack_initrd
