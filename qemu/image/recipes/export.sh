#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Fill an exported image with the launcher in /tmp/launcher, the parts in /in, and a
# runtime: Python and every library that is needed, loader included.
set -euo pipefail

rsync -rptS --exclude={/*/{headers,lib,gcov,root},'*.log'} /in/ /out/parts
rsync -rpt --exclude={__pycache__,/launcher/tree} qemu/{run,ctl} /tmp/launcher /out/qemu/
cp qemu/image/launch /out/launch
cp qemu/image/launch /out/ctl

mkdir -p /out/runtime/lib
cd /out/runtime
cp -L /usr/bin/{python3,setpriv} .
rsync -rptL --exclude={'config-*',test,EXTERNALLY-MANAGED} /usr/lib/python3.* lib
ldd python3 setpriv lib/python3*/lib-dynload/*.so /in/*/{qemu-system-x86_64,fabric} |
	grep -oP '\s\K/\S+' | sort -u | xargs cp -t lib
install /dev/stdin run <<'END'
#!/bin/sh
exec "${0%/*}/lib/ld-linux-x86-64.so.2" --library-path "${0%/*}/lib" "$@"
END
