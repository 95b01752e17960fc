#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Present Debian's kernel in the same shape as the debug kernel.
set -euo pipefail

release=$(ls /usr/lib/modules)
cp "/boot/vmlinuz-$release" /out/vmlinuz
ln -s "/usr/src/linux-headers-$release" /out/headers
ln -s /usr/lib /out/lib
