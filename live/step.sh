# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# One step: load a driver, bring the ports up, run mthca-check, and unload it.

# The kernel's command line can set these. CHECK has arguments for mthca-check, between commas.
readonly STEP_SECONDS=${STEP_SECONDS:-900} LINK_SECONDS=${LINK_SECONDS:-15} CHECK=${CHECK:-}
readonly MANAGER_SECONDS=30 OOPS_TAINT=128
readonly ALARMS='^(WARNING|BUG|Oops):|NMI received|NMI: |DMAR: .*fault|IO_PAGE_FAULT'
# No card can have one QP, and the driver finds that out before it sets anything up.
readonly -A PARAMETERS=([1-stock]='' [2-proven]=proven_only=1 [3-full]=fast_reg=1 [4-answers]=num_qp=1)

# Usage: load_driver stock|ours [PARAMETER]
load_driver()
{
	cp "/live/$1.ko" "$(modinfo -n ib_mthca)"
	modprobe -a ib_uverbs ib_umad
	# If the probe hangs the host, only the consoles show how far it got.
	dmesg --console-level debug
	modprobe --ignore-install ib_mthca debug_level=1 "${@:2}"
	dmesg --console-level warn
	# Stock would log inside calls that are timed.
	echo 0 >/sys/module/ib_mthca/parameters/debug_level
}

# Usage: ports STATE
ports()
{
	grep -ls "$1" /dev/null /sys/class/infiniband/*/ports/*/state | sed 's,/state$,,'
}

# Usage: await SECONDS COMMAND...
await()
{
	local deadline=$((SECONDS + $1))

	until "${@:2}"; do
		[ $SECONDS -lt $deadline ] || return 1
		sleep 0.5
	done
}

is_active()
{
	[[ $(<"$1/state") = *ACTIVE ]]
}

every_card_is_active()
{
	local card

	for card in /sys/class/infiniband/*; do
		grep -q ACTIVE "$card"/ports/*/state || return
	done
}

# OpenSM could take a fabric over, so the fabric's own manager gets its chance first.
bring_ports_up()
{
	local port gid

	await "$LINK_SECONDS" every_card_is_active && return
	for port in $(ports INIT); do
		! is_active "$port" || continue
		echo "now:      starting OpenSM, as no subnet manager has answered"
		gid=$(tr -d : <"$port/gids/0")
		opensm --guid "0x${gid:16}" --timeout 2000 --log_file /run/opensm.log >/dev/null &
		await $MANAGER_SECONDS is_active "$port"
	done
}

run_step()
{
	local step=$1 driver=ours options managers

	IFS=, read -ra options <<<"$CHECK"
	case $step in
	1-stock) driver=stock options+=(--stock) ;;
	4-answers) options=(--no-suite) ;;
	esac

	announce "$step" "loading the driver"
	load_driver $driver ${PARAMETERS[$step]:+"${PARAMETERS[$step]}"}
	announce "$step" "waiting for a link"
	bring_ports_up
	announce "$step" "testing the card"
	mthca-check --output "$RUN/$step.txt" "${options[@]}" | grep --line-buffered -v '^The report is'
	announce "$step" "unloading the driver"
	mapfile -t managers < <(jobs -pr)
	[ ${#managers[@]} = 0 ] || kill -KILL "${managers[@]}"
	wait 2>/dev/null
	[ ! -d /sys/module/ib_mthca ] || rmmod ib_mthca
}

# The kernel logs the tasks that are blocked or on a CPU. One that polls the card may be neither.
record_stuck_tasks()
{
	local key stack

	for key in w l; do
		echo $key >/proc/sysrq-trigger
	done
	grep -ls ib_mthca /proc/[0-9]*/stack | while read -r stack; do
		echo "task:$(<"${stack%/*}/comm") is in the driver"
		cat "$stack"
	done >>"$JOURNAL"
}

# Fails if the kernel is unfit for another step. A process that is stuck in it cannot be killed.
take_step()
{
	local worker timer first alarm

	# mthca-check judges the log, and must not see the last driver's.
	dmesg --clear
	echo "<6>mthca-ng: step $1" >/dev/kmsg
	run_step "$1" &
	worker=$!
	sleep "$STEP_SECONDS" &
	timer=$!
	wait -n -p first $worker $timer
	if [ "$first" = $timer ]; then
		kill $worker
		record_stuck_tasks
		record_hang
		return 1
	fi
	kill $timer
	dmesg --notime | grep -m 1 -E "$ALARMS" | while read -r alarm; do
		note "$1" "$ALARMED $alarm"
	done
	note "$1" "$ENDED"
	[[ ! -d /sys/module/ib_mthca && $(($(</proc/sys/kernel/tainted) & OOPS_TAINT)) = 0 ]]
}
