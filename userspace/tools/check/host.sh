# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Which driver and provider are in use, and what else on the host is amiss.
# The parts of mthca-check share its variables.
# shellcheck shell=bash disable=SC2034,SC2154

readonly GET_PROVIDER="install mthca-ng's, or rebuild it if rdma-core has been upgraded"
readonly SIGNING_ADVICE=/usr/libexec/mthca-ng/signing-advice SUITE_MEMLOCK_KIB=65536
readonly MODULE=/sys/module/ib_mthca
# As RDMAV_DRIVERS, this names the library in libibverbs' own folder.
readonly STOCK_PROVIDER=mthca
readonly NEEDS_NOP_WQES="NVMe, NFS and RDS need NOP WQEs, which proven_only=1 or a failed \
self-test has turned off: use TCP over IPoIB"

installed_driver_is_ours()
{
	[[ $(modinfo -F description ib_mthca 2>&1) == *mthca-ng* ]]
}

# explain_stock_driver [LOG-OF-A-FAILED-BUILD]
explain_stock_driver()
{
	local advice

	if installed_driver_is_ours && [ -x $SIGNING_ADVICE ] && ! advice=$($SIGNING_ADVICE); then
		problem "the stock driver stands in for ours. $advice"
	elif installed_driver_is_ours; then
		problem "the stock driver is still loaded: reboot, or stop all RDMA users and" \
			"run 'modprobe -r ib_mthca && modprobe ib_mthca'"
	elif [ $# != 0 ]; then
		problem "the stock driver is loaded, as DKMS failed for this kernel: see $1"
	elif [ -n "$built" ]; then
		problem "the stock driver is loaded: load ours as Documentation/first-try.md shows," \
			"or examine stock with --stock"
	else
		problem "the stock driver is loaded, as mthca-ng is not installed for this" \
			"kernel: install its headers and run 'dkms autoinstall' or 'make install'"
	fi
}

# The version tells commits apart, and srcversion the edits in between.
check_build()
{
	local file=ib_mthca field loaded wanted

	[[ -z $built || ! -e $built/ib_mthca.ko ]] || file=$built/ib_mthca.ko
	[[ $file != ib_mthca ]] || installed_driver_is_ours || return 0
	for field in version srcversion; do
		loaded=$(cat $MODULE/$field 2>/dev/null)
		wanted=$(modinfo -F $field "$file" 2>/dev/null) || return 0
		[ "$loaded" != "$wanted" ] || continue
		problem "another build of the driver is still loaded: its $field is ${loaded:-unknown}," \
			"and that of $(modinfo -n "$file") is ${wanted:-unknown}. Reload ib_mthca, or reboot"
		return
	done
}

# Sets driver to none, stock, proven or ours.
check_driver()
{
	local failed=(/var/lib/dkms/mthca-ng/*/failed-"$(uname -r)".log)

	if [ ! -d $MODULE ]; then
		driver=none
		say driver none
		problem "ib_mthca is not loaded: run 'modprobe ib_mthca'." \
			"If that rejects a key, Secure Boot needs DKMS's key enrolled"
	elif [ ! -e $MODULE/parameters/large_pages ]; then
		driver=stock
		say driver "stock, on Linux $(uname -r)"
		[ "$stock_wanted" = yes ] || explain_stock_driver "${failed[@]}"
	else
		driver=ours
		# Release 0.1.0 did not say its version.
		say driver "mthca-ng, version $(cat $MODULE/version 2>/dev/null || echo 0.1.0), on Linux $(uname -r)"
		if grep -qsx '[1Y]' $MODULE/parameters/proven_only; then
			driver=proven
			say note "proven_only=1 leaves the driver only what stock has used"
		fi
		check_build
		[[ ${#failed[@]} = 0 || -n $built ]] ||
			problem "an earlier driver is in use, as DKMS failed for this kernel: see ${failed[0]}"
	fi
}

choose_provider()
{
	local libraries=("$built"/provider/libmthca-*.so)

	if [ "$stock_wanted" = yes ]; then
		export RDMAV_DRIVERS=$STOCK_PROVIDER
	elif [[ -n $built && ${#libraries[@]} != 0 && -z ${RDMAV_DRIVERS-} ]]; then
		export RDMAV_DRIVERS=$built/provider/libmthca
	fi
}

provider_is_ours()
{
	grep -qaF 'mthca-ng provider' "$1"
}

# Sets library and refusal. libibverbs gives a device to the first provider that it loaded,
# unless that was ours and refused this release of rdma-core.
find_provider()
{
	local loading

	loading=$(LD_DEBUG=libs ibv_devinfo -l 2>&1)
	refusal=$(sed -n '/^mthca-ng: /{s///p;q}' <<<"$loading")
	while read -r library; do
		{ [ -n "$refusal" ] && provider_is_ours "$library"; } || break
	done < <(sed -n 's/.*calling init: \(.*\/libmthca-[^/]*\)$/\1/p' <<<"$loading")
}

stock_provider_is_there()
{
	local library refusal

	RDMAV_DRIVERS=$STOCK_PROVIDER find_provider
	[ -n "$library" ] && ! provider_is_ours "$library"
}

# Sets provider to none, stock or ours.
check_provider()
{
	local library refusal release

	find_provider
	if [ -z "$library" ]; then
		provider=none
		say provider none
		problem "${refusal:-"libibverbs loads no provider for the card: $GET_PROVIDER"}"
	elif provider_is_ours "$library"; then
		provider=ours
		release=$(grep -aoEm1 'mthca-ng provider [[:graph:]]+' "$library" | cut -d ' ' -f 3)
		say provider "mthca-ng, $(readlink -f "$library"), version ${release:-0.1.0}"
		[ "$stock_wanted" = no ] || say note "this host has no stock provider"
	else
		provider=stock
		say provider "stock, $library"
		[ "$stock_wanted" = yes ] ||
			problem "${refusal:-"the stock provider is in use: unset RDMAV_DRIVERS, and $GET_PROVIDER"}"
	fi
}

check_memlock()
{
	local limit advice

	limit=$(ulimit -l)
	[[ $limit != unlimited && $limit -lt $SUITE_MEMLOCK_KIB ]] || return 0
	advice="the memlock limit (ulimit -l) is only $limit KiB: put '* - memlock unlimited' in"
	advice+=" /etc/security/limits.conf and log in again"
	if [ $EUID = 0 ]; then
		say note "root is exempt, but for other users $advice"
	else
		problem "$advice"
		memlock=low
	fi
}

# Kernel consumers tell their callers nothing useful, but most log the cause.
check_storage()
{
	local log parameter=$MODULE/parameters/fast_reg
	local tcp='use TCP over IPoIB'
	local needs="needs fast registration: load mthca-ng's ib_mthca with fast_reg=1, or $tcp"

	log=$(dmesg 2>/dev/null)
	[[ $log != *'ib_srp: enabling unsafe global rkey'* ]] ||
		say note "SRP exposes all memory to its targets. To stop that, use mthca-ng's" \
			"ib_mthca without fast_reg=0, and ib_srp with its default registration"
	if grep -qsx 1 $parameter; then
		[[ $log != *'most likely a send with invalidate'* ]] ||
			problem "a server seems to send with invalidate, which the card cannot" \
				"receive: patch the client, or $tcp"
		[[ $log != *'which needs NOP WQEs'* || $nop_wqes = failed ]] || problem "$NEEDS_NOP_WQES"
		return 0
	fi
	# Either the driver refuses a client, or the client finds the card wanting by itself.
	[[ ! $log =~ 'refusing the NVMe host'|'Memory registrations not supported' ]] ||
		problem "the NVMe host $needs"
	[[ ! $log =~ 'refusing the NFS client'|"'frwr' mode is not supported" ]] ||
		problem "the NFS client $needs"
	[[ ! $log =~ 'refusing iSER'|'does not support memory registrations' ]] ||
		problem "iSER $needs"
	[[ $log != *'nvmet_rdma: sending cmd response failed'* ]] || problem "the NVMe target $needs"
	[ ! -d /sys/module/rds_rdma ] || problem "RDS $needs"
}

kernel_log()
{
	dmesg | grep -E 'mthca|infiniband|ib_core|rdma|iser|ib_srp|join failed|DMAR|AMD-Vi|AER|WARNING|BUG' |
		tail -n 300
}

later_kernel_log()
{
	kernel_log | grep -vxFf <(printf '%s\n' "${earlier_log[@]}")
}

attach_host()
{
	attach uname -srvm
	attach grep PRETTY_NAME /etc/os-release
	attach ulimit -l
	attach modinfo ib_mthca
	attach grep -s '' /sys/module/module/parameters/sig_enforce /sys/kernel/security/lockdown
	attach grep -r '' $MODULE/parameters
	attach grep -r mthca /etc/libibverbs.d /etc/modprobe.d /proc/interrupts
	attach ls /var/lib/dkms/mthca-ng
	attach ibv_devinfo -v
	attach kernel_log
	earlier_log=("${recorded[@]}")
}
