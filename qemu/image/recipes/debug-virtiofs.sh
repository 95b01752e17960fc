#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The debug kernel, with the two modules that the shared folder needs.
set -euo pipefail

cp -a /in/kernel/. /out
tar -xf /usr/src/linux-source-6.12.tar.xz -C /tmp --strip-components=2 --wildcards '*/fs/fuse'
make -C /in/kernel/headers M=/tmp/fuse -j"$(nproc)" CONFIG_FUSE_FS=m CONFIG_VIRTIO_FS=m \
	KCFLAGS='-g0 -DCONFIG_FUSE_FS_MODULE -DCONFIG_VIRTIO_FS_MODULE'

release=$(ls /out/lib/modules)
install -D -m 644 -t "/out/lib/modules/$release/kernel/fs/fuse" /tmp/fuse/*.ko
depmod -b /out "$release"
