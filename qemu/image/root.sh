#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: root.sh MMDEBSTRAP PACKAGE-LIST OUT
# Make a Debian 13 root. This is the only recipe that uses the network.
set -euo pipefail

packages=$(sed 's/#.*//' "$2" | xargs)
out=$3

# Runs inside the new root. QEMU needs Debian's patches to configure.
export fetch_sources='
	sed -n "s/^deb /deb-src /p" /etc/apt/sources.list >/etc/apt/sources.list.d/src.list
	cd /usr/src
	apt-get update --error-on=any
	apt-get source --tar-only rdma-core
	if [ -d /usr/share/seabios ]; then apt-get source --download-only qemu; fi
	rm /etc/apt/sources.list.d/src.list'

# The tar stream gives every file to the caller, whoever that is.
# shellcheck disable=SC2016
"$1" --variant=apt --format=tar --include="$packages" \
	--aptopt='Acquire::Retries "3"' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	--customize-hook='chroot "$1" sh -ec "$fetch_sources"' \
	trixie - |
	tar -x -C "$out" --no-same-owner --exclude='./dev/*'

mkdir "$out"/{src,out,in,cache,share}
: >"$out/etc/resolv.conf"
