#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# probe.sh PROBES.c CC [FLAG...]: print a header that says which probes compile.
set -eu
probes=$1
shift

report=$(LC_ALL=C "$@" -fsyntax-only -fdiagnostics-color=never -Wno-error \
	-Werror=incompatible-pointer-types -Werror=implicit-function-declaration \
	"$probes" 2>&1) || true

failed()
{
	printf '%s\n' "$report" | grep -q "^$1:.* error: "
}

# The last probe cannot compile. If it was not reached, no answer can be trusted.
if ! failed MTHCA_HAVE_NOTHING; then
	printf '%s\n' "$report" "error: these kernel headers cannot be compiled" >&2
	exit 1
fi

# named PREFIX
named()
{
	sed -n "s/^#line 1 \"$1\(.*\)\"\$/\1/p" "$probes"
}

missed=
for name in $(named MTHCA_NEEDS_); do
	! failed "MTHCA_NEEDS_$name" || missed="$missed $name()"
done
if [ -n "$missed" ]; then
	echo "error: this kernel lacks, or has changed, what the driver needs:$missed" >&2
	printf '%s\n' "$report" | sed -n 's/^MTHCA_NEEDS_.* error: /  /p' >&2
	exit 1
fi
if failed MTHCA_HAVE_PINNED_DMABUF; then
	echo "note: this kernel lacks, or has changed, ib_umem_dmabuf_get_pinned()," \
		"so ibv_reg_dmabuf_mr() will fail with EOPNOTSUPP" >&2
fi

for name in $(named MTHCA_HAVE_); do
	failed "MTHCA_HAVE_$name" || echo "#define MTHCA_HAVE_$name"
done
