#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Build our module, and install it where it takes precedence over stock.
set -euo pipefail
. qemu/image/payload.sh

release=$(ls /in/kernel/lib/modules)
rsync -r --exclude={'.*',/build,/qemu,'*.o','*.ko'} /src/ /tmp/build
make -C /in/kernel/headers M=/tmp/build -j"$(nproc)" W=1 KCFLAGS=-Werror

# depmod is slow over the drivers of hardware that no guest has.
tree=/tmp/depmod/lib/modules/$release
mkdir -p /tmp/depmod/lib/modules
cp -rs "/in/kernel/lib/modules/$release" "$tree"
rm -rf "$tree"/kernel/{sound,drivers/{gpu,media,iio,usb,net/{ethernet,wireless}}}
find /tmp/build -name '*.ko' -exec install -D -m 644 -t "$tree/updates" {} +
strip --strip-debug "$tree"/updates/*.ko
depmod -b /tmp/depmod "$release"

mkdir -p $payload/usr/lib/modules
rsync -r --no-links --info=nonreg0 --prune-empty-dirs "$tree" $payload/usr/lib/modules/
pack_initrd
