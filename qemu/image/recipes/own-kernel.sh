#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Present the user's built kernel in the same shape as the debug kernel. The
# tree is only read, and may have been built apart from its source.
set -euo pipefail

cp /in/tree/arch/x86/boot/bzImage /out/vmlinuz

for_modules()
{
	rsync -rlptR --copy-unsafe-links --ignore-missing-args --exclude={'*.o','.*.cmd',dtc} "$@" /out/headers
}
for_modules /in/source/./{Makefile,arch/x86/{Makefile*,include},include,scripts}
for_modules /in/tree/./{.config,Module.symvers,arch/x86/include,include,scripts,tools/objtool/objtool*}

release=$(cat /in/tree/include/config/kernel.release)
modules=/out/lib/modules/$release
mkdir -p "$modules/kernel"
sed -E 's,^kernel/,,; s,\.k?o$,.ko,' /in/tree/modules.order >/tmp/modules
rsync --files-from=/tmp/modules /in/tree "$modules/kernel"
find "$modules" -name '*.ko' -exec strip --strip-debug {} +
sed 's,^,kernel/,' /tmp/modules >"$modules/modules.order"
cp /in/tree/modules.builtin{,.modinfo} "$modules"
depmod -b /out "$release"
