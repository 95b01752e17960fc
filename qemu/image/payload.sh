# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# For recipes that add files to the guest. The launcher joins their archives
# into one initrd, whose init copies /payload over the root disk.

initrd=/tmp/initrd
payload=$initrd/payload
mkdir -p $payload

pack_initrd()
{
	(cd $initrd && find . | cpio --quiet -o -H newc -R 0:0 >/out/initrd.cpio)
}
