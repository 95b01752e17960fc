#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# probe.sh PROBES.c CC [FLAG...]: print a header that says which probes compile.
set -eu
probes=$1
shift

# Without any probe it must compile, or every answer would be a false "no".
"$@" -fsyntax-only "$probes"

sed -n 's/^#ifdef PROBE_//p' "$probes" | while read -r name; do
	if "$@" -fsyntax-only -Werror=incompatible-pointer-types \
		-Werror=implicit-function-declaration "-DPROBE_$name" "$probes" 2>/dev/null; then
		echo "#define MTHCA_HAVE_$name"
	fi
done
