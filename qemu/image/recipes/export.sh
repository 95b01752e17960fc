#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Fill an exported image. QEMU takes its libraries along, loader included.
set -euo pipefail

cp --sparse=always /in/disk/root.ext4 /in/kernel/vmlinuz qemu/image/launch /out/
mkdir -p /out/qemu/lib
cp -r /in/qemu/{qemu-system-x86_64,firmware} /out/qemu/
ldd /in/qemu/qemu-system-x86_64 | grep -o '/[^ ]*' | xargs cp -t /out/qemu/lib
