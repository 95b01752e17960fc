#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: root.sh MMDEBSTRAP PACKAGE-LIST OUT
# Make a Debian root. Besides package names, the list may have these lines:
#   Suite: NAME          default trixie
#   Architecture: NAME   amd64 by default, or i386
#   Run: COMMAND         runs in the new root's /usr/src, while apt can fetch
set -euo pipefail

list=$2
out=$3

field()
{
	sed -n "s/^$1: //p" "$list"
}

packages=$(sed 's/#.*//; /^[A-Z]/d' "$list" | xargs)
suite=$(field Suite)
architecture=$(field Architecture)

commands=$(field Run)
export customise="
	sed -n 's/^deb /deb-src /p' /etc/apt/sources.list >/etc/apt/sources.list.d/src.list
	cd /usr/src
	apt-get update --error-on=any
	$commands
	rm /etc/apt/sources.list.d/src.list
	find / -xdev -path /dev -prune -o ! -type l \\( ! -uid 0 -o ! -gid 0 -o -perm /7022 \\) \\
		-printf '%U %G %m %y %p\\n' >/usr/src/owners"

# A host that is set up for a frozen mirror needs that setting here too.
check_expiry=true
eval "$(apt-config shell check_expiry Acquire::Check-Valid-Until/b)"

# The host's keyring may be older than the suite, so ours replaces it, also where
# mmdebstrap names the host's in sources.list. apt reads it as another user.
keys=$(mktemp -d)
trap 'rm -r "$keys"' EXIT
chmod 755 "$keys"
sed -n '/^-----BEGIN/,$p' "${list%/*}/debian-keys.asc" >"$keys/debian.asc"

# The tar stream gives every file to the caller, whoever that is. So the root's
# /usr/src/owners lists the owners and the modes that the guests' disk must restore.
# shellcheck disable=SC2016
"$1" --variant=apt --format=tar --include="$packages" \
	--architectures="${architecture:-amd64}" --skip=check/qemu \
	--keyring="$keys" \
	--setup-hook='sed -i "s/\[signed-by=[^]]*\] //" "$1/etc/apt/sources.list"' \
	--aptopt='Acquire::Retries "3"' \
	--aptopt="Acquire::Check-Valid-Until \"$check_expiry\"" \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	--customize-hook='chroot "$1" sh -ec "$customise"' \
	"${suite:-trixie}" - |
	tar -x -C "$out" --no-same-owner --exclude='./dev/*'

mkdir "$out"/{src,out,in,cache,share}
: >"$out/etc/resolv.conf"
