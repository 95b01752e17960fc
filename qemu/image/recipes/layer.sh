#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: layer.sh BWRAP ROOT OUT PACKAGE...
# Make OUT/root, which is ROOT with more packages, and OUT/layer.ext4, which
# holds only what differs.
set -euo pipefail

bwrap=$1 root=$2 out=$3
shift 3

# dpkg replaces files and never rewrites them, so /usr can be shared by links.
mkdir "$out/root"
find "$root" -mindepth 1 -maxdepth 1 ! -name usr -exec cp -a -t "$out/root" {} +
cp -al "$root/usr" "$out/root"

printf '#!/bin/sh\nexit 101\n' >"$out/no-services"
chmod +x "$out/no-services"

inside()
{
	"$bwrap" --unshare-all --uid 0 --gid 0 --die-with-parent --bind "$out/root" / \
		--dev /dev --proc /proc --tmpfs /tmp --chdir / --setenv HOME /tmp --unsetenv TMPDIR \
		--setenv PATH /usr/sbin:/usr/bin --setenv LC_ALL C.UTF-8 "$@"
}

# shellcheck disable=SC2016
inside --share-net --ro-bind /etc/resolv.conf /etc/resolv.conf --ro-bind /etc/hosts /etc/hosts \
	--ro-bind "$out/no-services" /usr/sbin/policy-rc.d \
	--setenv DEBIAN_FRONTEND noninteractive --setenv FAKEROOTDONTTRYCHOWN 1 \
	fakeroot sh -ec '
	apt="apt-get -y -o APT::Sandbox::User=root -o APT::Cmd::Pattern-Only=true"
	$apt update --error-on=any
	$apt install --no-install-recommends --no-remove -o Dpkg::Options::=--force-unsafe-io "$@"
	$apt distclean' sh "$@"
rm -f "$out/no-services" "$out/root/usr/sbin/policy-rc.d"

inside --ro-bind "$root" /in --bind "$out" /out bash -ec '
	mkdir -p /out/layer/{files,work}
	rsync -a --no-owner --no-group --compare-dest=/in /out/root/ /out/layer/files
	mke2fs -t ext4 -O ^has_journal,^metadata_csum -d /out/layer /out/layer.ext4 8G'
rm -rf "$out/layer"
