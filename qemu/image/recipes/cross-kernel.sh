#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: cross-kernel.sh i386|arm64|ppc64|sparc64 [headers]
# Prepare /out/headers for building modules. arm64 and ppc64 also get a kernel to boot,
# unless only the headers are asked for.
set -euo pipefail

image=
case $1 in
i386) arch=i386 triplet=i686-linux-gnu ;;
arm64) arch=arm64 triplet=aarch64-linux-gnu image=Image ;;
ppc64) arch=powerpc triplet=powerpc64-linux-gnu image=vmlinux ;;
sparc64) arch=sparc64 triplet=sparc64-linux-gnu ;;
esac

mkdir /out/headers
cd /out/headers
cat /src/qemu/image/kernels/{cross,"$1"}.config >wanted.config
[ -z "$image" ] || cat /src/qemu/image/kernels/cross-boot.config >>wanted.config
# make prefers this name to kbuild's own Makefile, so callers need not know the CPU.
cat >GNUmakefile <<END
export ARCH := $arch
export CROSS_COMPILE := $triplet-
include /in/linux/Makefile
END
make KCONFIG_ALLCONFIG=wanted.config allnoconfig
if grep ^CONFIG_ wanted.config | grep -vxFf .config; then
	echo "error: the options above did not take effect" >&2
	exit 1
fi

if [[ -z $image || ${2-} = headers ]]; then
	exec make -j"$(nproc)" modules_prepare
fi

make -j"$(nproc)" KBUILD_BUILD_USER=mthca-ng KBUILD_BUILD_HOST=mthca-ng "$image" modules
if [ "$image" = vmlinux ]; then
	"$triplet-strip" -o /out/vmlinuz vmlinux
else
	cp "arch/$arch/boot/$image" /out/vmlinuz
fi
find . \( -name '*.[ao]' -o -name '.tmp_*' \) ! -name crtsavres.o -delete
