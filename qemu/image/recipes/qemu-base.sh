#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: qemu-base.sh x86_64|aarch64|ppc64
# Build QEMU in /out/qemu with an empty hw/infinihost, which qemu.sh fills.
set -euo pipefail

target=$1
case $target in
x86_64) board=(Q35 VTD PCIE_PORT PCIE_PCI_BRIDGE VIRTIO_BLK VIRTIO_SERIAL) ;;
aarch64) board=(ARM_VIRT PCI_EXPRESS PCIE_PORT) ;;
ppc64) board=(PSERIES PCI_EXPRESS PCIE_PORT) ;;
esac
kvm=()
[ "$target" != x86_64 ] || kvm=(--enable-kvm)

dpkg-source --no-check --no-copy -x /usr/src/qemu_*.dsc /out/qemu
cd /out/qemu
cat /src/qemu/image/patches/qemu-*.patch | patch -p1

mkdir hw/infinihost
touch hw/infinihost/{meson.build,trace-events}
printf 'config INFINIHOST\n    bool\n' >hw/infinihost/Kconfig
echo "subdir('infinihost')" >>hw/meson.build
echo 'source infinihost/Kconfig' >>hw/Kconfig
sed -i "s|^    'hw/input',|&\n    'hw/infinihost',|" meson.build

printf 'CONFIG_%s=y\n' "${board[@]}" PCI_BRIDGE VIRTIO_PCI VIRTIO_NET INFINIHOST \
	>"configs/devices/$target-softmmu/mthca.mak"

./configure --target-list="$target-softmmu" "--with-devices-$target=mthca" \
	--without-default-features --without-default-devices \
	--enable-tcg "${kvm[@]}" --enable-plugins --disable-qom-cast-debug \
	--enable-trace-backends=log --disable-debug-info --disable-werror \
	--disable-download --disable-install-blobs
ninja -C build "qemu-system-$target"
