#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build QEMU in /out/qemu with an empty hw/infinihost, which qemu.sh fills.
set -euo pipefail

dpkg-source --no-check --no-copy -x /usr/src/qemu_*.dsc /out/qemu
cd /out/qemu

mkdir hw/infinihost
touch hw/infinihost/{meson.build,trace-events}
printf 'config INFINIHOST\n    bool\n' >hw/infinihost/Kconfig
echo "subdir('infinihost')" >>hw/meson.build
echo 'source infinihost/Kconfig' >>hw/Kconfig
sed -i "s|^    'hw/input',|&\n    'hw/infinihost',|" meson.build

printf 'CONFIG_%s=y\n' Q35 VTD PCIE_PORT PCI_BRIDGE PCIE_PCI_BRIDGE \
	VIRTIO_PCI VIRTIO_BLK VIRTIO_NET VIRTIO_SERIAL VIRTIO_9P INFINIHOST \
	>configs/devices/x86_64-softmmu/mthca.mak

./configure --target-list=x86_64-softmmu --with-devices-x86_64=mthca \
	--without-default-features --without-default-devices \
	--enable-tcg --enable-virtfs --enable-attr --enable-plugins \
	--enable-trace-backends=log --disable-debug-info --disable-werror \
	--disable-download --disable-install-blobs
ninja -C build qemu-system-x86_64
