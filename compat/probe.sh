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
if failed MTHCA_HAVE_BASELINE; then
	echo "error: this kernel is too old: a recent Linux 6.1 LTS, or 6.5 or later, is needed" >&2
	exit 1
fi

sed -n 's/^#line 1 "\(.*\)"$/\1/p' "$probes" | while read -r name; do
	failed "$name" || echo "#define $name"
done
