# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Judging a card's ports: their links, their partitions and their errors.
# The parts of mthca-check share its variables.
# shellcheck shell=bash disable=SC2034,SC2154

# What a bad cable or connector raises. The suite's mistakes have other counters.
readonly -a LINK_ERRORS=(symbol_error link_error_recovery port_rcv_errors
	local_link_integrity_errors excessive_buffer_overrun_errors)
# In Mb/s, by the code that the subnet administrator uses. The other codes are beyond these cards.
declare -rA group_rates=([2]=2500 [5]=5000 [3]=10000 [11]=14000 [6]=20000)

# port_info NAME PORT ROUTE NUMBER FIELD
port_info()
{
	smpquery -C "$1" -P "$2" -D portinfo "$3" "$4" 2>/dev/null | sed -n "s/^$5:\.*//p"
}

# check_double_rate NAME PORT, for a link that runs at the single rate
check_double_rate()
{
	local far_port

	[[ $(port_info "$1" "$2" 0 "$2" LinkSpeedSupported) = *'5.0 Gbps'* ]] || return 0
	far_port=$(port_info "$1" "$2" "0,$2" 0 LocalPort)
	if [[ $(port_info "$1" "$2" "0,$2" "${far_port:-0}" LinkSpeedSupported) = *'5.0 Gbps'* ]]; then
		problem "port $2 of $1 runs at SDR, though both ends can do DDR: try another cable," \
			"and see what ibportstate says is enabled"
	else
		say note "port $2 of $1 can do DDR, but its other end does not offer that"
	fi
}

# check_link NAME PORT-FOLDER
check_link()
{
	local rate number=${2##*/}

	rate=$(<"$2/rate")
	[[ $rate != *'(1X'* ]] ||
		problem "port $number of $1 runs at 1X, a quarter of its width: reseat or replace the cable"
	[[ $rate = *DDR* ]] || check_double_rate "$1" "$number"
}

# Prints the P_Key and the codes for MTU and rate of each of IPoIB's broadcast groups.
broadcast_groups()
{
	saquery -C "$1" -P "$2" -g 2>/dev/null | awk -F '[.][.]+' '
		/MGID/ { broadcast = $2 ~ /^ff1.:401b:.*::ffff:ffff$/ }
		/Mtu/ { mtu = $2 }
		/pkey/ { pkey = $2 }
		/Rate/ && broadcast { print pkey, mtu, $2 }'
}

# check_partitions NAME PORT-FOLDER
check_partitions()
{
	local number=${2##*/} groups pkey mtu rate port_mtu port_rate cannot

	if ! groups=$(broadcast_groups "$1" "$number"); then
		say note "the speed and the partitions of port $number of $1 are not judged in full," \
			"which needs root, ib_umad and infiniband-diags"
		check_failed_joins "$1" "$2"
		return
	fi
	port_mtu=$(ibv_devinfo -d "$1" -i "$number" 2>/dev/null | sed -n 's/.*active_mtu.*(\(.\))/\1/p')
	port_rate=$(awk '{ print $1 * 1000 }' "$2/rate")
	while read -r pkey mtu rate && [ -n "$pkey" ]; do
		# The top two bits select a comparison.
		mtu=$((mtu & 0x3f)) rate=$((rate & 0x3f))
		cannot="IPoIB cannot join the broadcast group of partition $pkey on port $number of $1:"
		if [ $mtu -gt "${port_mtu:-$mtu}" ]; then
			problem "$cannot its MTU is $((128 << mtu)), and the port's is $((128 << port_mtu))." \
				"Set mtu=$port_mtu in the subnet manager's partitions.conf"
		elif [ "${group_rates[$rate]-25000}" -gt "$port_rate" ]; then
			problem "$cannot it has rate=$rate, which is more than the port's $(<"$2/rate")." \
				"Lower that in the subnet manager's partitions.conf, or mend the link"
		fi
	done <<<"$groups"
}

# check_failed_joins NAME PORT-FOLDER, for when the subnet administrator cannot be asked
check_failed_joins()
{
	local net number=${2##*/}

	for net in "$2"/../../device/net/*; do
		[[ $(<"$net/dev_port") = $((number - 1)) && $(cat "$net/carrier" 2>/dev/null) = 0 ]] ||
			continue
		[[ $(dmesg 2>/dev/null) != *"${net##*/}: multicast join failed for "*', status -22'* ]] ||
			problem "IPoIB cannot join the broadcast group on ${net##*/}: most likely its MTU" \
				"is above the card's 2048. Set mtu=4 in the subnet manager's partitions.conf"
	done
}

# check_ports ADDRESS RDMA-FOLDER. An idle port is a problem only if the card has no other.
check_ports()
{
	local port name=${2##*/} idle fault faults=() needed='a cable and a subnet manager'

	for port in "$2"/ports/*; do
		idle="port ${port##*/} of $name"
		case $(<"$port/state") in
		*ACTIVE*)
			say port "${port##*/} is active, $(<"$port/rate"), LID $(($(<"$port/lid")))"
			: "${active_ports[$1]:=${port##*/}}"
			check_link "$name" "$port"
			check_partitions "$name" "$port"
			;;
		*DOWN) faults+=("$idle has no link: check the cable and its other end") ;;
		*)
			faults+=("$idle has a link but no subnet manager: start opensm on one host")
			needed='a subnet manager'
			check_link "$name" "$port"
			;;
		esac
	done
	for fault in "${faults[@]}"; do
		if [ -n "${active_ports[$1]-}" ]; then say note "$fault"; else problem "$fault"; fi
	done
	[ -n "${active_ports[$1]-}" ] ||
		say cable "$needed would add all that needs traffic: most of the suite, latency," \
			"message rate, bandwidth, and whether windows, NOP WQEs and empty writes work." \
			"A cable between the two ports of one card will do"
}

check_counters()
{
	local port name count counts

	for port in "$PCI/$1"/infiniband/*/ports/*; do
		[[ $(<"$port/state") != *DOWN ]] || continue
		counts=
		for name in "${LINK_ERRORS[@]}"; do
			read -r count 2>/dev/null <"$port/counters/$name" || continue
			[[ $count != [1-9]* ]] || counts+="${counts:+, }$name $count"
		done
		[ -z "$counts" ] ||
			problem "port ${port##*/} of ${names[$1]-$1} has counted errors: $counts. Plugging" \
				"a cable can cause some, so clear them with 'perfquery -R', and replace" \
				"the cable if they return"
	done
}

port_counters()
{
	grep -s '' /dev/null "$PCI/$1"/infiniband/*/ports/*/counters/* |
		sed 's|.*/ports/|port |; s|/counters/| |'
}
