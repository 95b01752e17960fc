# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# The system that the stick boots, which is all in its initrd.

# No driver for a host's own kinds of disk belongs here. virtio is for a stick in a virtual machine.
MODULES=(xhci_pci xhci_pci_renesas ehci_pci ohci_pci uhci_hcd usb_storage uas sd_mod virtio_blk usbhid hid_generic
	vfat nls_cp437 nls_ascii nls_utf8 ib_uverbs ib_umad ib_mthca)
# BusyBox stands in for all others.
PROGRAMS=(bash awk sed grep getopt dmesg mount umount fsck.fat modprobe rmmod modinfo lspci devlink
	ibv_devinfo opensm saquery smpquery)

add_ours()
{
	local part

	mkdir /tmp/ours
	for part in driver provider programs; do
		tar -x -f /in/$part/files.tar -C /tmp/ours
	done
	cp /tmp/ours/usr/lib/modules/*/updates/ib_mthca.ko live/ours.ko
	cp /tmp/ours/usr/local/bin/mthca-* usr/bin
	cp -r /tmp/ours/opt/mthca-ng usr/lib
	# Stock's provider is in libibverbs' own folder, where `mthca-check --stock` finds it.
	echo 'driver /usr/lib/mthca-ng/libmthca' >etc/libibverbs.d/mthca-ng.driver
}

add_modules()
{
	local release module

	release=$(ls /usr/lib/modules)
	modprobe -S "$release" -a --show-depends "${MODULES[@]}" | awk '$1 == "insmod" { print $2 }' | sort -u |
		while read -r module; do
			xz -dc "$module" | install -D -m 644 /dev/stdin ".${module%.xz}"
		done
	cp "/usr/lib/modules/$release"/modules.{builtin,builtin.modinfo,order} "lib/modules/$release"
	depmod -b . "$release"
	cp "lib/modules/$release/kernel/drivers/infiniband/hw/mthca/ib_mthca.ko" live/stock.ko
	# Only a step may load it.
	echo 'blacklist ib_mthca' >etc/modprobe.d/stick.conf
}

add_programs()
{
	local name

	cp -P /usr/bin/{busybox,kmod} usr/bin
	dpkg -L coreutils | grep ^/usr/bin/ | xargs cp -P -t usr/bin
	for name in "${PROGRAMS[@]}"; do
		cp "$(command -v "$name")" "usr/bin/$name"
	done
	for name in $(busybox --list); do
		[ -e "usr/bin/$name" ] || ln -s busybox "usr/bin/$name"
	done
	# glibc loads libgcc_s by itself, to end a thread.
	cp -L --parents /usr/lib/x86_64-linux-gnu/{libibverbs/libmthca-*.so,libgcc_s.so.1} /etc/os-release .
	{ ldd usr/bin/* usr/lib/*/*.so 2>/dev/null || true; } | grep -oP '\s(/usr)?\K/\S+' | sort -u |
		xargs cp -L --parents -t .
}

# Fills the current folder.
make_system()
{
	mkdir -p dev proc sys run tmp stick var/{log,cache/opensm} etc/{modprobe,libibverbs}.d usr/{bin,lib,lib64} live
	ln -s usr/{bin,lib,lib64} .
	ln -s usr/bin sbin
	cp /src/live/{main,*.sh} live
	cp /src/live/init .
	add_ours
	add_modules
	add_programs
}
