#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: boot.sh [with-modules]
# The initrd: what mounts the disk, and the guest's own scripts.
set -euo pipefail
. qemu/image/recipes/payload.sh

release=$(ls /in/kernel/lib/modules)
install -D "$(command -v busybox)" $initrd/bin/busybox
install /src/qemu/image/guest/initrd-init $initrd/init
install -D -t $payload/usr/local/sbin /src/qemu/image/guest/{guest-*,rdma-up} /in/agent/guest-agent
for name in reboot poweroff halt; do
	ln -s guest-halt $payload/usr/local/sbin/$name
done
cp -r qemu/image/guest/etc $payload
install -D -m 644 /proc/sys/kernel/random/uuid $payload/usr/local/etc/boot-id
cp $payload/usr/local/etc/boot-id /out/id

# Usage: unpack_modules FOLDER MODULE...
# They are numbered in dependency order. Unpacking one, and checking its
# signature and its BTF, would take an emulated CPU longer than linking it.
unpack_modules()
{
	local folder=$initrd/$1 name number module

	mkdir "$folder"
	for name in "${@:2}"; do
		modprobe -q -d /in/kernel -S "$release" --show-depends "$name" || true
	done | awk '$1 == "insmod" && !seen[$2]++ { printf "%02d %s\n", n++, $2 }' |
		while read -r number module; do
			xz -dcf "$module" >"$folder/$number.ko"
			strip --strip-debug --remove-section=.BTF "$folder/$number.ko"
		done
}
unpack_modules modules virtio_pci virtio_blk virtio_console virtio_net crc32c ext4

[ ! -d /in/mpi ] || cp -r /in/mpi/files/. $payload

if [ "${1-}" = with-modules ]; then
	copy_modules $payload/usr/lib/modules -r
fi
pack_initrd
