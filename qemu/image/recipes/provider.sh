#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build our provider, and put a link to it in place of the stock library.
set -euo pipefail
. qemu/image/recipes/payload.sh

# A root with no source of its own takes the private headers from Debian 13's.
if ! compgen -G '/usr/src/rdma-core_*'; then
	RDMA_CORE=$(echo /in/root/usr/src/rdma-core_*.orig.tar.gz)
	export RDMA_CORE CPPFLAGS='-include /usr/include/infiniband/verbs.h'
fi

make -C /src/userspace/provider O=/tmp/build -j"$(nproc)"

library=$(basename /tmp/build/*.so)
providers=$payload/usr/lib/$(gcc -print-multiarch)/libibverbs
install -D -m 644 -t $payload/opt/mthca-ng "/tmp/build/$library"
mkdir -p "$providers"
ln -s "/opt/mthca-ng/$library" "$providers/"
pack_files
