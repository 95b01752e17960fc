# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Timing a card, and comparing the times with stock's.
# The parts of mthca-check share its variables.
# shellcheck shell=bash disable=SC2034,SC2154

# Two equal things then have ranges that do not overlap less than once in a hundred times.
readonly RUNS=5

# add_samples SETUP: reads lines of a measure, its unit and one value
add_samples()
{
	local measure unit value

	while read -r measure unit value; do
		if [ "$measure" = '#' ]; then
			record_line "# $unit $value"
			continue
		fi
		[ -n "${values[$1 $measure $unit]-}" ] || keys+=("$1 $measure $unit")
		values[$1 $measure $unit]+=" $value"
	done
}

# time_verbs ADDRESS PROVIDER
time_verbs()
{
	mthca-speed --device "${names[$1]}" --ib-port "${active_ports[$1]-1}" 2>/dev/null |
		add_samples "$driver/$2"
}

time_commands()
{
	[ -r "$ANSWERS/$1-times" ] || return 0
	awk '{ print $1, "us", $2 / 1000 }' "$ANSWERS/$1-times" | add_samples "$driver/firmware"
}

# Adds to samples. The providers take turns, so that a change in the host's load hits both.
time_card()
{
	local -A values=()
	local keys=() key run kind=real compare=no

	! is_emulated "$1" || kind=emulated
	[ "$provider" = ours ] && stock_provider_is_there && compare=yes
	say timing "${names[$1]}, $RUNS times"
	save_report
	for ((run = 0; run < RUNS; run++)); do
		if [ $compare = yes ] && ! RDMAV_DRIVERS=$STOCK_PROVIDER time_verbs "$1" stock; then
			say note "timing failed with the stock provider"
			compare=no
		fi
		if ! time_verbs "$1" "$provider" || ! time_commands "$1"; then
			problem "timing failed on ${names[$1]}: please send the report with a bug"
			break
		fi
	done
	for key in "${keys[@]}"; do
		samples+=("$1 $kind $key${values[$key]}")
		record_line "sample:   ${samples[-1]}"
	done
}

# Each line of the input has ADDRESS real|emulated DRIVER/PROVIDER MEASURE UNIT VALUE...
tabulate()
{
	awk -v HOST='host, us' '
	function first_of(card, setups,    list, count, i) {
		count = split(setups, list, " ")
		for (i = 1; i <= count; i++)
			if ((card, list[i]) in timed)
				return list[i]
		return ""
	}
	function describe(setup,    half) {
		split(setup, half, "/")
		return (half[1] == "stock" ? "the stock" : "our") " driver" \
			(half[1] == "proven" ? " with proven_only=1" : "") " and " \
			(half[2] == "stock" ? "the stock" : "our") " provider"
	}
	function number(value) { return sprintf(value >= 99.95 ? "%.0f" : "%.3g", value) }
	function low(key) { return sorted[key, 1] }
	function high(key) { return sorted[key, runs[key]] }
	function median(key) {
		return (sorted[key, int((runs[key] + 1) / 2)] + sorted[key, int(runs[key] / 2) + 1]) / 2
	}
	function cell(key) {
		if (!(key in runs))
			return "-"
		return number(median(key)) " (" number(low(key)) "-" number(high(key)) ")"
	}
	# How many times longer the same work took the host while it timed the new setup
	function drift(card, old, new) {
		old = card " " old " " HOST
		new = card " " new " " HOST
		return old in runs && new in runs && median(old) ? median(new) / median(old) : 1
	}
	function verdict(old, new, is_rate, slowdown,    gain, scale) {
		if (!(old in runs) || !(new in runs) || !median(old) || !median(new))
			return ""
		if (low(old) <= high(new) && low(new) <= high(old))
			return "alike"
		gain = is_rate ? median(new) / median(old) : median(old) / median(new)
		scale = is_rate ? 1 / slowdown : slowdown
		if (low(new) > high(old) ? low(new) <= high(old) * scale : high(new) >= low(old) * scale)
			return "load varied"
		return gain > 1 ? sprintf("%.2fx faster", gain) : sprintf("%.2fx slower", 1 / gain)
	}
	function row(measure, before, after, remark,    line) {
		line = sprintf("%-18s %-18s %-18s %s", measure, before, after, remark)
		sub(/ +$/, "", line)
		print line
	}
	function show(card,    old, new, firmware, i, measure, old_key, new_key) {
		old = first_of(card, "stock/stock ours/stock proven/stock")
		new = first_of(card, "ours/ours proven/ours stock/ours")
		firmware = first_of(card, "ours/firmware proven/firmware")
		print "the card at " card " in loopback: medians, with their ranges"
		if (card in emulated)
			print "THE CARD IS EMULATED, so these say nothing about a real one"
		if (old != "")
			print "stock is " describe(old)
		if (new != "")
			print "ours is " describe(new)
		row("", "stock", "ours", "")
		for (i = 1; i <= measure_count; i++) {
			measure = measures[i]
			old_key = card " " old " " measure
			new_key = card " " (measure ~ /^[A-Z]/ ? firmware : new) " " measure
			if (measure != HOST && (old_key in runs || new_key in runs))
				row(measure, cell(old_key), cell(new_key),
				    verdict(old_key, new_key, measure ~ /\/s$/, drift(card, old, new)))
		}
		if (old != "stock/stock" || new !~ /^(ours|proven)/)
			print "to compare the drivers, join a report made with --stock to one of ours"
	}
	{
		measure = $4 ", " $5
		key = $1 " " $3 " " measure
		if (!seen[$1]++)
			cards[++card_count] = $1
		if (!seen[measure]++)
			measures[++measure_count] = measure
		if ($2 == "emulated")
			emulated[$1] = 1
		timed[$1, $3] = 1
		for (field = 6; field <= NF; field++) {
			for (at = ++runs[key]; at > 1 && sorted[key, at - 1] > $field + 0; at--)
				sorted[key, at] = sorted[key, at - 1]
			sorted[key, at] = $field + 0
		}
	}
	END {
		for (each = 1; each <= card_count; each++)
			show(cards[each])
	}'
}

compare_speeds()
{
	local line

	[ ${#samples[@]} != 0 ] || return 0
	printf '%s\n' "${samples[@]}" | tabulate | while IFS= read -r line; do
		say speed "$line"
	done
}
