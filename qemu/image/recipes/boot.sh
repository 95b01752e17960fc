#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: boot.sh [with-modules]
# The initrd's first part: what mounts the disk, and the guest's own scripts.
set -euo pipefail
. qemu/image/recipes/payload.sh

release=$(ls /in/kernel/lib/modules)
install -D "$(command -v busybox)" $initrd/bin/busybox
install /src/qemu/image/guest/initrd-init $initrd/init
install -D -t $payload/usr/local/sbin /src/qemu/image/guest/{guest-*,rdma-up} /in/agent/guest-agent

# Numbered in dependency order, and unpacked here where that is quick.
mkdir $initrd/modules
modprobe -d /in/kernel -S "$release" --show-depends -a \
	virtio_pci virtio_blk virtio_console virtio_net crc32c ext4 |
	awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", n++, $2 }' |
	while read -r number module; do
		xz -dcf "$module" >"$initrd/modules/$number.ko"
	done

if [ "${1-}" = with-modules ]; then
	copy_modules $payload/usr/lib/modules -r
fi
pack_initrd
