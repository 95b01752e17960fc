#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Usage: rdma-core-source.sh SUITE OUT
# Download the source of a Debian suite's rdma-core. mmdebstrap installs nothing
# here: it only sets up apt, with the mirror and keys that root.sh gets.
set -euo pipefail

# A host that is set up for a frozen mirror needs that setting here too.
check_expiry=true
eval "$(apt-config shell check_expiry Acquire::Check-Valid-Until/b)"

cd "$2"
# shellcheck disable=SC2016
mmdebstrap --variant=extract --format=null --skip=update \
	--aptopt='Acquire::Retries "3"' \
	--aptopt="Acquire::Check-Valid-Until \"$check_expiry\"" \
	--setup-hook='set -e
		sed -i "s/^deb /deb-src /" "$1/etc/apt/sources.list"
		export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG
		mkdir "$1/source"
		cd "$1/source"
		apt-get update --error-on=any
		apt-get source --tar-only rdma-core' \
	--setup-hook='sync-out /source .' "$1"
