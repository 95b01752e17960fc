# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Writing and reading the report. Documentation/first-try.md has its format.
# The parts of mthca-check share its variables.
# shellcheck shell=bash disable=SC2034,SC2154

# A mail's lines have 72 columns.
readonly FORMAT='mthca-report 3' TEXT_COLUMNS=56 CHECKSUM_MODULUS=65521

# Continues checksum over the letters and digits of $1, as a number in base 36.
add_to_checksum()
{
	local left=${1//[^[:alnum:]]/} digits

	while digits=${left:0:8} && [ -n "$digits" ]; do
		checksum=$(((checksum * 36 ** ${#digits} + 36#$digits) % CHECKSUM_MODULUS))
		left=${left:8}
	done
}

open_report()
{
	[ -n "$report" ] || report=$(mktemp "mthca-report-$(date +%Y%m%d)-XXXX.txt") ||
		refuse "cannot write a report here: name another place with --output"
	{ exec {numbered}>"$report" && echo "$FORMAT" >&"$numbered"; } ||
		refuse "cannot write the report to $report"
	lines_written=0 checksum=0 writable=yes saved_at=$SECONDS
}

# The host may hang at any time. A pipe cannot be synced, and need not be.
save_report()
{
	sync -- "$report" 2>/dev/null
	saved_at=$SECONDS
}

# write_numbered CHECKSUM TEXT
write_numbered()
{
	[ "$writable" = no ] ||
		printf '{%04d:%s}%s\n' $((++lines_written)) "$1" "$2" >&"$numbered" || writable=no
}

record_line()
{
	local line=${1//$'\t'/  } joint=' ' piece hexadecimal

	line=${line//[^[:print:]]/?}
	while :; do
		piece=${line:0:TEXT_COLUMNS}
		[[ $piece = "$line" || $piece != *[^\ ]\ * ]] || piece=${piece% *}
		add_to_checksum "$piece"
		printf -v hexadecimal %04x "$checksum"
		write_numbered "$hexadecimal" "${piece:+$joint$piece}"
		line=${line:${#piece}} joint=+
		[ -n "$line" ] || break
	done
	[ "$saved_at" = $SECONDS ] || save_report
}

# Copies its input into the report as it comes, and into the array recorded.
record()
{
	local line

	recorded=()
	while IFS= read -r line || [ -n "$line" ]; do
		record_line "$line"
		recorded+=("$line")
	done
}

heading()
{
	record_line ''
	record_line "== $*"
}

# A command that is missing or not permitted leaves its error in the report.
attach()
{
	heading "$@"
	"$@" 2>&1 | record
}

close_report()
{
	write_numbered end ''
	[ "$writable" = yes ] || refuse "cannot write the report to $report"
	save_report
	echo "The report is $report"
}

say()
{
	local line

	printf -v line '%-9s %s' "$1:" "${*:2}"
	printf '%s\n' "$line"
	record_line "$line"
}

problem()
{
	say PROBLEM "$@"
	problems=$((problems + 1))
}

# Prints the text of the report on its input as far as that is sound. Returns 1 if it ends early,
# and 2 if a line is lost or changed.
read_report()
{
	local numbered_line='\{([0-9]{4,9}):([0-9a-f]{4}|end)\}([ +]?)(.*)'
	local line due=0 checksum=0 fields status=1

	while IFS= read -r line; do
		[[ ${line%$'\r'} =~ $numbered_line ]] || continue
		fields=("${BASH_REMATCH[@]}")
		status=2
		[ $((10#${fields[1]})) = $((++due)) ] || break
		[ "${fields[2]}" != end ] || { status=0 && break; }
		add_to_checksum "${fields[4]}"
		[ $((16#${fields[2]})) = $checksum ] || break
		[[ ${fields[3]} = + || $due = 1 ]] || echo
		printf %s "${fields[4]}"
		status=1
	done
	echo
	return $status
}
