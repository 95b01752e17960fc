#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: layer-disk.sh KERNEL-OPTIONS
# Make the overlay that adds a layer's files to the disk. Only a guest can mount that.
set -euo pipefail

cp /in/disk/over-root.qcow2 /out/layer.qcow2
ln -s /in/disk/root.qcow2 /out
/in/qemu/qemu-system-x86_64 -L /in/qemu/firmware -nodefaults -display none -no-reboot \
	-machine q35,sata=off,smbus=off -accel tcg -cpu Westmere -m 1024 -serial stdio \
	-kernel /in/kernel/vmlinuz -initrd /in/boot/initrd.cpio -append "$1 UNPACK=/dev/vdb" \
	-drive file=/out/layer.qcow2,format=qcow2,if=virtio,cache=unsafe \
	-drive file=/in/layer/files.tar,format=raw,if=virtio,readonly=on | tee /tmp/console
grep -q ^unpacked /tmp/console
rm /out/root.qcow2
cp /proc/sys/kernel/random/uuid /out/id
