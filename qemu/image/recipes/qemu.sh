#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: qemu.sh x86_64|aarch64|ppc64
# Put the model and the shared folder into the tree that qemu-base.sh made, and relink.
set -euo pipefail

cd /out/qemu
rsync --recursive /src/qemu/model/ /src/qemu/share /tmp/ours
echo "subdir('share')" >>/tmp/ours/meson.build
rsync --recursive --checksum --delete /tmp/ours/ hw/infinihost/
# Recompile all of it, so that the log holds every warning; ccache replays them.
rm -f build/libcommon.a.p/hw_infinihost_*.o
ninja -C build "qemu-system-$1" | tee /in/result/model.log
install -s "build/qemu-system-$1" /in/result/

mkdir /in/result/firmware
cp /usr/share/seabios/bios-256k.bin /usr/share/qemu/{kvmvapic,linuxboot_dma,slof}.bin \
	/in/result/firmware/
