#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Prepare a scratch host: stock's driver in its initramfs, the packages and a
# git repository in /srv, and nothing that would waste an emulated CPU's time.
set -euo pipefail

kernel=$(ls /lib/modules)
early=(virtio_pci virtio_blk virtio_console virtio_net crc32c ext4 ib_mthca)

# depmod reads every module, so keep few, of this kernel and of the next.
modprobe -S "$kernel" --show-depends -a "${early[@]}" ib_uverbs ib_umad rdma_ucm ib_ipoib efivarfs |
	sed -n 's,^insmod [^ ]*/\(kernel/[^ ]*\).*,\1,p' >/tmp/kept
find "/lib/modules/$kernel/kernel" -type f | grep -vFf /tmp/kept | xargs rm
find "/lib/modules/$kernel/kernel" -type d -empty -delete
depmod "$kernel"
{
	echo force-unsafe-io
	echo 'path-exclude=/usr/lib/modules/*/kernel/*'
	sed 's,^,path-include=/usr/lib/modules/*/,' /tmp/kept
} >/etc/dpkg/dpkg.cfg.d/scratch
rm -f /var/lib/man-db/auto-update
echo do_symlinks=no >/etc/kernel-img.conf

printf '%s\n' "${early[@]}" >/etc/initramfs-tools/modules
printf '%s\n' MODULES=list COMPRESSLEVEL=1 FSTYPE=none RESUME=none >/etc/initramfs-tools/conf.d/scratch
update-initramfs -u -k "$kernel"

ccache -o max_size=200M \
	-o sloppiness=file_stat_matches,file_stat_matches_ctime,include_file_ctime,include_file_mtime

command -v ping || ln -s "$(command -v busybox)" /usr/local/bin/ping
install -t /usr/local/sbin qemu/image/guest/{guest-*,rdma-up}
install /dev/stdin /usr/local/sbin/after-initramfs <<'END'
#!/bin/sh
# guest-init expects to find nothing mounted.
rm -f /dev/fd /dev/stdin /dev/stdout /dev/stderr
umount -l /dev /sys /proc
exec /usr/local/sbin/guest-init
END

[ ! -d build ] || find build -maxdepth 1 \( -name '*.deb' -o -name '*.rpm' \) -exec cp -t /srv {} +
git ls-files -z | xargs -0 cp --parents -t "$(mktemp -d /tmp/source.XXXX)"
git init -q --bare -b main /srv/mthca-ng.git
cd /tmp/source.*
# DKMS builds in a folder that is named for the version, so a commit in that would defeat ccache.
sed -i 's/\(+.*\)\?$/+lab/' VERSION
export GIT_DIR=/srv/mthca-ng.git GIT_WORK_TREE=.
git add .
git -c user.name=test -c user.email=test@mthca-ng.invalid commit -qm 'The checkout as it is'
