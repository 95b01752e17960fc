# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Making one report of several, which were made under different drivers.
# The parts of mthca-check share its variables.
# shellcheck shell=bash disable=SC2034,SC2154

check_join_request()
{
	local file

	[ $# != 0 ] || refuse "--join needs the reports' names"
	for file in "$@" "${attachments[@]}"; do
		[ ! "$file" -ef "$report" ] || refuse "--output would overwrite $file"
		[[ ! -e $file || (-r $file && ! -d $file) ]] || refuse "cannot read $file"
	done
	for file in "${attachments[@]}"; do
		[ -e "$file" ] || refuse "cannot read $file"
	done
}

# gather STEP LABEL TEXT: what several steps say alike is said once
gather()
{
	[ -n "${steps_saying[$2 $3]-}" ] || findings+=("$2 $3")
	steps_saying[$2 $3]+="${steps_saying[$2 $3]:+, }$1"
}

# gather_step STEP TEXT. Sets progress.
gather_step()
{
	local label text

	progress='nothing'
	while read -r label text; do
		case $label in
		sample:) samples+=("$text") && continue ;;
		driver:) gather "$1" step "$text" ;;
		suite:) [[ $text = running* ]] || gather "$1" suite "$text" ;;
		card: | cable: | question: | PROBLEM:) gather "$1" "${label%:}" "$text" ;;
		ok | not | timing: | result:) ;;
		*) continue ;;
		esac
		progress="'$label $text'"
	done <<<"$2"
}

# Adds to texts.
read_step()
{
	local step=${1##*/} text='' status=1 progress

	step=${step%.txt}
	if [ -e "$1" ]; then
		text=$(read_report <"$1")
		status=$?
	fi
	[[ $text != *$'\n== step '* ]] || refuse "$1 is joined already: name the steps' own reports"
	texts+=("$text")
	gather_step "$step" "$text"
	if [ $status = 2 ]; then
		gather "$step" PROBLEM "its report has a lost or changed line after $progress"
	elif [ -z "$text" ]; then
		gather "$step" PROBLEM "it has left no report: the host may have hung while the driver loaded"
	elif [ $status = 1 ]; then
		gather "$step" PROBLEM "its report ends after $progress: the host may have hung there"
	fi
}

is_answered()
{
	local finding

	for finding in "${findings[@]}"; do
		[[ $finding != "question $1? "* || $finding = *'? not asked'* ]] || return 0
	done
	return 1
}

say_findings()
{
	local finding text

	for finding in "${findings[@]}"; do
		[ "${finding%% *}" = "$1" ] || continue
		text=${finding#* }
		case $1 in
		step | suite) say "$1" "${steps_saying[$finding]}: $text" ;;
		PROBLEM) problem "${steps_saying[$finding]}: $text" ;;
		question)
			{ [[ $text = *'? not asked'* ]] && is_answered "${text%%\?*}"; } || say "$1" "$text"
			;;
		*) say "$1" "$text" ;;
		esac
	done
}

join_reports()
{
	local -A steps_saying=()
	local findings=() texts=() file label text index=0

	check_join_request "$@"
	for file; do
		read_step "$file"
	done
	open_report
	for label in step card suite question; do
		say_findings $label
	done
	compare_speeds
	say_findings cable
	say_findings PROBLEM
	for text in "${other_problems[@]}"; do
		problem "$text"
	done
	say result "$problems problem(s)"
	for file; do
		heading step "${file##*/}"
		record <<<"${texts[index++]}"
	done
	for file in "${attachments[@]}"; do
		attach cat -- "$file"
	done
}
