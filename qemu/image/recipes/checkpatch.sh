#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Take the kernel's checkpatch out of its source.
set -euo pipefail

tar -xf /usr/src/linux-source-6.12.tar.xz -C /out --strip-components=2 \
	--wildcards '*/scripts/'{checkpatch.pl,spelling.txt,const_structs.checkpatch}
