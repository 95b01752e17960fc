#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build the debug kernel: /out/{vmlinuz,headers,lib/modules}.
set -euo pipefail

mkdir /out/linux
cd /out/linux
tar -xf /usr/src/linux-source-6.12.tar.xz --strip-components=1
patch -p1 </src/qemu/image/patches/pciehp-lock-order.patch

make allnoconfig KCONFIG_ALLCONFIG=/src/qemu/image/kernels/debug.config
if grep ^CONFIG_ /src/qemu/image/kernels/debug.config | grep -vxFf .config; then
	echo "error: the options above did not take effect" >&2
	exit 1
fi

make -j"$(nproc)" KBUILD_BUILD_USER=mthca-ng KBUILD_BUILD_HOST=mthca-ng
make modules_install INSTALL_MOD_PATH=/out
cp arch/x86/boot/bzImage /out/vmlinuz
# shellcheck disable=SC2016
make run-command KBUILD_RUN_COMMAND='$(srctree)/scripts/package/install-extmod-build /out/headers'
cp .config /out/headers
rm -rf /out/linux /out/lib/modules/*/build
