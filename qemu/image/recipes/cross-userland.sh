#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: cross-userland.sh TRIPLET
# Build what a guest of another CPU needs from others: busybox, libc and libibverbs.
set -euo pipefail

triplet=$1
mkdir -p /tmp/{busybox,rdma-core} /out/{bin,lib}

cd /tmp/busybox
tar -xf /usr/src/busybox_*.orig.tar.bz2 --strip-components=1
make allnoconfig
for option in LFS SH_IS_ASH ASH_ECHO ASH_TEST FEATURE_SH_MATH BUSYBOX FEATURE_INSTALLER CAT \
	DMESG GREP IFCONFIG INSMOD LS MKDIR MOUNT RMMOD SLEEP STTY UNAME; do
	sed -i "s/^# CONFIG_$option is not set/CONFIG_$option=y/" .config
done
make -j"$(nproc)" CROSS_COMPILE="$triplet-"
cp busybox /out/bin/

cd /tmp/rdma-core
tar -xf /usr/src/rdma-core_*.orig.tar.gz --strip-components=1 --no-same-owner
PKG_CONFIG_LIBDIR=/none cmake -B build -G Ninja -DCMAKE_C_COMPILER="$triplet-gcc" \
	-DCMAKE_SYSTEM_NAME=Linux -DENABLE_RESOLVE_NEIGH=0 -DENABLE_VALGRIND=0 \
	-DNO_MAN_PAGES=1 -DNO_PYVERBS=1
ninja -C build ibverbs
cp -P build/lib/libibverbs.so* /out/lib/
cp -L "/usr/$triplet"/lib/{libc.so.6,libgcc_s.so.1} "/usr/$triplet"/lib*/ld*.so.1 /out/lib/ -n
mkdir /out/include
cp -rL build/include/{infiniband,rdma} /out/include/
