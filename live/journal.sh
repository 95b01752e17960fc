# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# What the stick remembers from one boot to the next, and the report that is made of it.
# A line "STEP: what it is about to do" is on the stick before that begins.

readonly RUN=/stick/steps EARLIER=/stick/earlier
readonly JOURNAL=$RUN/journal KERNEL_LOG=$RUN/kernel-log
readonly ENDED=ended HUNG='hung while' ALARMED='made the kernel say:' FINISHED=finished
# For each boot. A flood of messages must not fill the stick.
readonly MOST_LOG_LINES=10000
readonly LOG_END='mthca-ng: no more steps in this boot'

note()
{
	echo "$1: $2" >>$JOURNAL
	sync
}

# Usage: announce STEP ACTIVITY
announce()
{
	note "$@"
	echo "now:      $2"
}

has_begun()
{
	grep -qs "^$1: " $JOURNAL
}

# Usage: has_hung STEP...
has_hung()
{
	grep -qsf <(printf "^%s: $HUNG\n" "$@") $JOURNAL
}

# If the latest step has not ended, the last thing that it announced has hung.
record_hang()
{
	local line

	line=$(grep -as '^[1-4]-[a-z]*: ' $JOURNAL | tail -n 1)
	[[ $line && $line != *": $ENDED" && $line != *": $HUNG"* ]] || return 0
	note "${line%%:*}" "$HUNG ${line#*: }"
	echo "Step ${line%%:*} $HUNG ${line#*: }."
}

hardware()
{
	cat /sys/class/dmi/id/{sys_vendor,product_name,bios_version} 2>/dev/null
	lspci -Dn | grep -E ' (15b3|1867):'
}

# The results of another host or card would be compared with this one's.
is_resumable()
{
	[[ -e $JOURNAL && ! -e $RUN/$FINISHED && $(hardware) = "$(<$RUN/hardware)" ]]
}

finish_run()
{
	: >$RUN/$FINISHED
}

put_run_aside()
{
	local number=1

	[ -e $RUN/$FINISHED ] || update_report
	if [ -e "$REPORT" ]; then
		while [ -e "$EARLIER/report-$number.txt" ]; do number=$((number + 1)); done
		mkdir -p "$EARLIER"
		mv "$REPORT" "$EARLIER/report-$number.txt"
		echo "This is a new try. The last one's report is now earlier/report-$number.txt."
	fi
	rm -rf "$RUN"
}

# Each message is written through as it comes. Of the boot itself, only what bears on a card is kept.
keep_kernel_log()
{
	{
		echo "-- boot by $([ -d /sys/firmware/efi ] && echo UEFI || echo BIOS)"
		dmesg --read-clear | grep -E 'Linux version|Command line|DMI:|DMAR|AMD-Vi|15b3:|1867:|BAR.*(fail|no space)'
	} >>$KERNEL_LOG
	sed -u "/$LOG_END/q; ${MOST_LOG_LINES}q" < <(dmesg --follow) |
		dd of=$KERNEL_LOG bs=64K oflag=append,dsync conv=notrunc status=none &
	log_writer=$!
}

stop_kernel_log()
{
	echo "<6>$LOG_END" >/dev/kmsg
	wait "$log_writer"
}

# The faults that only the stick has seen
faults()
{
	sed -nE "s/^([^:]*): ($HUNG|$ALARMED)/step \1 \2/p" $JOURNAL
	[ -z "$stick_fault" ] || echo "$stick_fault"
}

update_report()
{
	[ ! -s $JOURNAL ] || write_report >/dev/null
}

# Prints the verdict.
write_report()
{
	local steps faults

	mapfile -t steps < <(sed -n "s|^\([1-4]-[a-z]*\): .*|$RUN/\1.txt|p" $JOURNAL | uniq)
	mapfile -t faults < <(faults)
	mthca-check --join --output "$RUN/report.new" "${faults[@]/#/--problem=}" \
		--attach $RUN/hardware --attach $JOURNAL --attach $KERNEL_LOG "${steps[@]}" |
		grep -v "^The report is"
	[ "${PIPESTATUS[0]}" -lt 2 ] && sync && mv "$RUN/report.new" "$REPORT" && sync
}
