#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: cross-initrd.sh TRIPLET
# Build the driver, the provider, KUnit and the suite for another CPU, and pack its guest.
set -euo pipefail
. qemu/image/recipes/payload.sh

cp -r /in/userland/{bin,lib} $initrd
ln -s lib $initrd/lib64
install qemu/image/guest/cross-init $initrd/init

# shellcheck disable=SC2119
build_modules
find /tmp/build -name '*.ko' -exec cp -t $initrd {} +

cross=(-j"$(nproc)" "CC=$1-gcc")
make -C userspace/provider "${cross[@]}" O=/tmp/provider \
	LIBIBVERBS=/in/userland/lib/libibverbs.so.1
cp /tmp/provider/*.so $initrd/lib/
make -C userspace/tools "${cross[@]}" O=/tmp/suite install DESTDIR=$initrd PREFIX= \
	CPPFLAGS='-isystem /in/userland/include' LDFLAGS=-L/in/userland/lib
pack_initrd
