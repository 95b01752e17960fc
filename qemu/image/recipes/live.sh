#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The stick's image. The first partition takes the reports, where any system shows it. The second
# boots, by BIOS or UEFI, and is never written to, so that no hang can spoil it.
set -euo pipefail
. qemu/image/recipes/live-system.sh

MIB_SECTORS=2048 REPORTS_MIB=32 BOOT_MIB=48
GRUB_MODULES=(part_msdos fat normal linux test serial terminal)
image=/out/stick.img
reports_start=$MIB_SECTORS boot_start=$(((1 + REPORTS_MIB) * MIB_SECTORS))
serial=$(od -An -N4 -tx4 /dev/urandom | tr -d ' ' | tr a-f A-F)

mkdir -p /tmp/system /tmp/boot/{grub,EFI/BOOT}
cd /tmp/system
make_system
echo "${serial:0:4}-${serial:4}" >live/serial-number
find . | cpio --quiet -o -H newc -R 0:0 | zstd -9 >/tmp/boot/initrd

cd /tmp/boot
cp /boot/vmlinuz-* vmlinuz
cp /src/live/grub.cfg grub
# A prefix with no disk means the one that GRUB came from. There is no shim for Secure Boot: our
# module would be refused all the same, and a shim can revoke the host's own boot loader.
grub-mkimage -O x86_64-efi -p /grub -o EFI/BOOT/BOOTX64.EFI "${GRUB_MODULES[@]}" efi_gop efi_uga
grub-mkimage -O i386-pc -p '(,msdos2)/grub' -o /tmp/core.img "${GRUB_MODULES[@]}" biosdisk

truncate -s $((1 + REPORTS_MIB + BOOT_MIB))M $image
sfdisk -q $image <<END
start=$reports_start, size=${REPORTS_MIB}MiB, type=0e
start=$boot_start, size=${BOOT_MIB}MiB, type=ef, bootable
END
dd if=/usr/lib/grub/i386-pc/boot.img of=$image bs=440 count=1 conv=notrunc status=none
dd if=/tmp/core.img of=$image seek=1 conv=notrunc status=none

mkfs.fat -F 16 -n MTHCA -i "$serial" -h $reports_start --offset $reports_start $image $((REPORTS_MIB * 1024))
mkfs.fat -F 16 -n MTHCA-BOOT -h $boot_start --offset $boot_start $image $((BOOT_MIB * 1024))
mcopy -i "$image@@${reports_start}S" -t /src/live/README.txt ::
mcopy -i "$image@@${boot_start}S" -s ./* ::
