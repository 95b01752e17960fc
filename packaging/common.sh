# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034
# For the scripts beside it, which run at the top of the source tree.
set -euo pipefail
umask 022
PATH=$PATH:/usr/sbin:/sbin
# The caller's make variables arrive in the environment.
unset MAKEFLAGS MAKELEVEL MFLAGS

# The provider is built in its own folder.
[[ ${RDMA_CORE:-/} == /* ]] || RDMA_CORE=$PWD/$RDMA_CORE

version=$(packaging/version)
release=mthca-ng-$version
prefix=${PREFIX:-/usr/local}
# What `make install` made: a path a line, parents first.
record=/var/lib/mthca-ng/installed

die()
{
	printf 'error: %s\n' "$*" >&2
	exit 1
}

# need PROGRAM PACKAGE
need()
{
	command -v "$1" >/dev/null || die "$1 is missing: install the package $2"
}

need_root_or_destdir()
{
	[ -n "${DESTDIR-}" ] || [ "$(id -u)" = 0 ] ||
		die "this changes the system: use sudo, or set DESTDIR= to another root"
}

make_work_folder()
{
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
}

# Unlike cat, this reads to the end even if it can no longer write.
relay()
{
	tee /dev/null 2>/dev/null || :
}

# without_interruption COMMAND...
# A hang-up would also stop it by failing its writes to the terminal.
without_interruption()
{
	trap '' HUP INT TERM PIPE
	{ "$@" </dev/null 2>&1 >&3 | relay >&2; } 3>&1 | relay
}

# Sets rdma_core, after make_work_folder. The packages carry it, and so build with no network.
find_rdma_core_tarball()
{
	local installed

	# The library's file name ends in the release: libibverbs.so.1.14.56.1.
	installed=$(readlink -f "$(cc -print-file-name=libibverbs.so.1)" |
		sed -n 's/.*\.so\.[0-9]*\.[0-9]*\.//p') || :
	rdma_core=${RDMA_CORE:-$(userspace/provider/fetch-rdma-core "$work" "$installed")}
	[[ -f $rdma_core && $rdma_core =~ \.tar\.(gz|xz|bz2)$ ]] ||
		die "$rdma_core is not a tarball of rdma-core: set RDMA_CORE= to that of the installed release"
}
