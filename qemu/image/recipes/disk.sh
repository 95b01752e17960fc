#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The guests' disk, and empty overlays: over-NAME.qcow2 lies on the NAME.qcow2 beside it.
set -euo pipefail

size=8G
mke2fs -t ext4 -O ^metadata_csum -E lazy_journal_init=1 -d /in/root /out/root.ext4 $size

restore_owners()
{
	local owner group mode type path kind field

	while read -r owner group mode type path; do
		[ -e "/in/root$path" ] || continue
		[ "$type" = d ] && kind=040000 || kind=0100000
		for field in "uid $owner" "gid $group" "mode $((kind + 0$mode))"; do
			echo "set_inode_field \"$path\" $field"
		done
	done </in/root/usr/src/owners
}

# The launcher starts the one subnet manager. The rest would slow each boot of systemd, and
# are here only because all guests have one disk.
disable_services()
{
	find /in/root/etc/systemd/system -type l -regextype egrep -regex \
		'.*target.wants/(opensm|nfs-(server|blkmap)|rpcbind|nvm.*|open-iscsi|e2scrub.*|getty.*)\.service|.*\.timer' \
		-printf 'rm /etc/systemd/system/%P\n'
}

{ restore_owners && disable_services; } | debugfs -w -f - /out/root.ext4 >/dev/null
qemu-img convert -f raw -O qcow2 /out/root.ext4 /out/root.qcow2
rm /out/root.ext4

for name in root layer; do
	qemu-img create -f qcow2 -u -b $name.qcow2 -F qcow2 /out/over-$name.qcow2 $size
done
ls /in/root/usr/lib/modules >/out/kernel
# A disk that is built again has other blocks, which no older overlay fits.
cp /proc/sys/kernel/random/uuid /out/id
