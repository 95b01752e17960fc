#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: layer.sh BWRAP ROOT OUT PACKAGE...
# Make OUT/root, which is ROOT with more packages, and OUT/files.tar, which holds what
# differs, with its owners. A PACKAGE that begins with / is a .deb.
set -euo pipefail

# This part runs in the new root.
if [ "$1" = --install ]; then
	shift
	# The caller must be able to read and remove all of it.
	trap 'find /out/root \( ! -uid 0 -o ! -gid 0 \) -exec chown -h 0:0 {} +' EXIT
	# Files in /usr are shared with the original root.
	while read -r owner group mode type path; do
		[[ ! -e $path || $type = f && $path = /usr/* ]] || { chown "$owner:$group" "$path" && chmod "$mode" "$path"; }
	done </usr/src/owners

	apt=(apt-get -y -o APT::Sandbox::User=root -o APT::Cmd::Pattern-Only=true)
	"${apt[@]}" update --error-on=any
	"${apt[@]}" install --no-install-recommends --no-remove --allow-downgrades \
		-o Dpkg::Options::=--force-unsafe-io "$@"
	"${apt[@]}" distclean

	cd /out/root
	rsync -an8 --delete --exclude=/{dev,proc,tmp,in,out,src,usr/sbin/policy-rc.d} \
		--out-format='%o %n' . /in >/tmp/changes
	sed -n 's,^del\. ,/,p' /tmp/changes >usr/src/removed
	sed -n 's,^send ,,p' /tmp/changes |
		tar -c -f /out/files.tar --numeric-owner --xattrs --no-recursion --verbatim-files-from \
			--no-unquote -T - usr/src/removed
	exit
fi

# Packages give files to their own users, and run commands as those.
with_other_users()
{
	local child id

	if [ "$(id -u)" = 0 ]; then
		"$@"
		return
	fi
	coproc { exec unshare --user sh -c 'echo && read -r _ && exec "$@" </dev/null >&2' sh "$@"; }
	child=$!
	read -r <&"${COPROC[0]}"
	for id in u g; do
		"new${id}idmap" $child 0 "$(id -$id)" 1 1 \
			"$(grep -m 1 -E "^($(id -un)|$(id -u)):" /etc/sub${id}id | cut -d : -f 2)" 65535
	done
	echo >&"${COPROC[1]}"
	wait $child
}

bwrap=$1 root=$2 out=$3
shift 3

# dpkg replaces files and never rewrites them, so /usr can be shared by links.
mkdir "$out/root"
find "$root" -mindepth 1 -maxdepth 1 ! -name usr -exec cp -a -t "$out/root" {} +
cp -al "$root/usr" "$out/root"

printf '#!/bin/sh\nexit 101\n' >"$out/no-services"
chmod +x "$out/no-services"

powers=()
for name in CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETFCAP SETGID SETUID; do
	powers+=(--cap-add "CAP_$name")
done

packages=() files=()
for package; do
	if [[ $package = /* ]]; then
		files+=(--ro-bind "$package" "/tmp/${#packages[@]}.deb")
		package=/tmp/${#packages[@]}.deb
	fi
	packages+=("$package")
done

with_other_users "$bwrap" --unshare-{ipc,pid,uts} --die-with-parent --bind "$out/root" / \
	--cap-drop ALL "${powers[@]}" \
	--dev /dev --proc /proc --perms 1777 --tmpfs /tmp --chdir / --setenv HOME /tmp --unsetenv TMPDIR \
	--setenv PATH /usr/sbin:/usr/bin --setenv LC_ALL C.UTF-8 \
	--ro-bind /etc/resolv.conf /etc/resolv.conf --ro-bind /etc/hosts /etc/hosts \
	--ro-bind "$out/no-services" /usr/sbin/policy-rc.d --ro-bind "$0" /tmp/layer.sh \
	--ro-bind "$root" /in --bind "$out" /out "${files[@]}" \
	--setenv DEBIAN_FRONTEND noninteractive bash /tmp/layer.sh --install "${packages[@]}"
rm -f "$out/no-services" "$out/root/usr/sbin/policy-rc.d"
