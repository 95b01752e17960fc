# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Finding the cards, and judging each one's start and its slot.
# The parts of mthca-check share its variables.
# shellcheck shell=bash disable=SC2034,SC2154

# By PCI device
declare -rA newest_firmware=(
	[0x5a44]=3.5.0 [0x6278]=4.8.200 [0x6282]=5.3.0 [0x6274]=1.2.0 [0x5e8c]=1.2.0)
readonly FLASH_RECOVERY=0x6279 PCI=/sys/bus/pci/devices ANSWERS=/sys/kernel/debug/ib_mthca

# Sets addresses.
find_cards()
{
	local pci id

	for pci in "$PCI"/*; do
		[[ $(<"$pci/vendor") =~ 0x15b3|0x1867 ]] || continue
		id=$(<"$pci/device")
		if [ "$id" = $FLASH_RECOVERY ]; then
			problem "the card at ${pci##*/} is in flash-recovery mode: it needs firmware"
		elif [[ -n ${newest_firmware[$id]-} && (-z $device || -e $pci/infiniband/$device) ]]; then
			addresses+=("${pci##*/}")
		fi
	done
	[ ${#addresses[@]} != 0 ] || problem "no InfiniHost card is on the PCI bus"
}

# Every real card has vital product data, and keeps it when it is passed through to a guest.
# The other numbers are those of QEMU's own devices.
is_emulated()
{
	[ ! -e "$PCI/$1/vpd" ] && grep -qsxE '0x1af4|0x1b36' "$PCI"/*/{vendor,subsystem_vendor}
}

# driver_says ADDRESS WORD: the rest of that line of the card's file in debugfs
driver_says()
{
	sed -n "s/^$2 //p" "$ANSWERS/$1" 2>/dev/null
}

# describe_card PCI-FOLDER RDMA-FOLDER
describe_card()
{
	local firmware newest=${newest_firmware[$(<"$1/device")]}

	firmware=$(<"$2/fw_ver")
	say card "${2##*/} at ${1##*/}: $(<"$2/hca_type"), revision $(<"$2/hw_rev")," \
		"board $(<"$2/board_id"), firmware $firmware"
	printf '%s\n' "$newest" "$firmware" | sort -CV ||
		say note "firmware $newest exists for this chip; try it in case of trouble"
}

explain_missing_device()
{
	local holder failure address=${1##*/}

	holder=$(readlink "$1/driver")
	failure=$(driver_says "$address" failed-to)
	say card "at $address, with no RDMA device"
	if [[ -n $holder && $holder != */ib_mthca ]]; then
		problem "the card is held by ${holder##*/}"
	elif [ -n "$failure" ]; then
		problem "the driver failed to $failure. Please send the report, from which that" \
			"can be examined"
		# The lines that name only a stage hide the cause.
		failure=$(dmesg 2>/dev/null | sed -n "s/.*ib_mthca $address: //p" |
			grep -vE '^(about to|cannot|probe with driver) ' | tail -n 1)
		[ -z "$failure" ] || say note "it last said: $failure"
	elif [ -n "$holder" ]; then
		problem "the card is starting or has stopped: the kernel log says why"
	elif [ "$driver" != none ]; then
		problem "the driver has not taken the card: the kernel log says why"
	fi
}

check_express_slot()
{
	local width widest speed fastest errors

	width=$(<"$1/current_link_width") widest=$(<"$1/max_link_width")
	speed=$(<"$1/current_link_speed") fastest=$(<"$1/max_link_speed")
	say slot "x$width at $speed"
	[ "$width" -ge "$widest" ] ||
		problem "the card at ${1##*/} has $width of its $widest PCIe lanes: reseat it, or" \
			"use a slot that is wired for all that its connector has"
	[ "$speed" = "$fastest" ] ||
		problem "the slot of the card at ${1##*/} runs at $speed, and not at $fastest: reseat it"
	errors=$(grep -hsE '^TOTAL_ERR_(NON)?FATAL [1-9]' "$1"/aer_dev_{non,}fatal)
	[ -z "$errors" ] ||
		problem "the card at ${1##*/} has had PCIe errors (${errors//$'\n'/, }): reseat it"
	errors=$(grep -hs '^TOTAL_ERR_COR [1-9]' "$1/aer_dev_correctable")
	[ -z "$errors" ] || say note "the card at ${1##*/} has had ${errors#* } corrected PCIe errors"
}

check_access()
{
	local verbs=("$1"/infiniband_verbs/*) node

	if [ ${#verbs[@]} = 0 ]; then
		problem "programs cannot reach the card: the kernel lacks INFINIBAND_USER_ACCESS"
		return 1
	fi
	node=/dev/infiniband/${verbs[0]##*/}
	[[ -r $node && -w $node ]] && return
	problem "this user cannot open $node: install rdma-core, whose udev rules allow it"
	return 1
}

check_self_tests()
{
	local ability

	for ability in large-pages extra-vectors large-mtt nop-wqe; do
		case $ability:$(driver_says "$1" $ability) in
		nop-wqe:failed)
			problem "the card at $1 failed the self-test $ability. $NEEDS_NOP_WQES"
			nop_wqes=failed
			;;
		*:failed*)
			problem "the card at $1 failed the self-test $ability. It works without that," \
				"as it does with stock, but please send the report"
			;;
		*:inconclusive*) say note "the self-test $ability could not be run on the card at $1" ;;
		esac
	done
}

# Sets the card's entries in names, active_ports and usable.
examine_card()
{
	local pci=$PCI/$1 rdma=("$PCI/$1"/infiniband/*)

	if [ ${#rdma[@]} = 0 ]; then
		explain_missing_device "$pci"
	else
		names[$1]=${rdma[0]##*/}
		describe_card "$pci" "${rdma[0]}"
	fi
	! is_emulated "$1" || say note "the card at $1 is emulated"
	[ ! -e "$pci/current_link_width" ] || check_express_slot "$pci"
	[[ -r $ANSWERS/$1 || $stock_wanted = yes ]] ||
		say note "the report will lack firmware's answers, which need mthca-ng's driver," \
			"root and a mounted debugfs"
	[ ${#rdma[@]} != 0 ] || return 0

	check_ports "$1" "${rdma[0]}"
	check_access "$pci" || return 0
	[ -n "$provider" ] || check_provider
	[[ $provider = none || $memlock = low ]] || usable[$1]=yes
}

attach_card()
{
	attach cat "$ANSWERS/$1"
	attach lspci -vvnn -s "$1"
	attach devlink health show "pci/$1" reporter fw_fatal
}
