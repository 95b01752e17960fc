# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Running the conformance suite, and answering the open questions.
# The parts of mthca-check share its variables.
# shellcheck shell=bash disable=SC2034,SC2154

# Stock lets bad requests reach the card, so it gets only cases that make none.
readonly -a HARMLESS_CASES=(transfer atomic)
# The card may rightly fail this: no real one is known to have been asked.
readonly EMPTY_WRITE='transfer\.empty_rdma_needs_no_key'

# count PATTERN: how many lines of the suite's output begin so
count()
{
	grep -cE "^$1" <<<"$suite_log"
}

# Sets suite_log.
run_suite()
{
	local chosen=("${cases[@]}") options=() name=${names[$1]} port=${active_ports[$1]-}
	local status answered failed

	if [[ ($driver = stock || $provider = stock) && ${#chosen[@]} = 0 ]]; then
		chosen=("${HARMLESS_CASES[@]}")
		# The stock provider makes a malformed WQE of these.
		options=(-x 'transfer.empty_inline.*')
		say note "with a stock half, only these topics run: ${chosen[*]}"
	fi
	if [ -n "$port" ]; then
		say suite "running on $name port $port"
		options+=(--ib-port "$port")
	else
		say suite "running on $name, as far as it can with no active port"
		options+=(--no-link)
	fi
	save_report
	mthca-conformance --device "$name" "${options[@]}" -- "${chosen[@]}" 2>&1 | record
	status=$?
	printf -v suite_log '%s\n' "${recorded[@]}"
	answered=$(count "not ok [0-9]+ $EMPTY_WRITE")
	failed=$(($(count 'not ok') - answered))
	say suite "$(count 'ok [^#]*$') passed, $failed failed, $(count 'ok .*# SKIP') skipped"
	[[ $status = 0 || ($status = 1 && $failed = 0 && $answered != 0) ]] ||
		problem "the suite failed on $name: please send the report with a bug"
}

# answer ADDRESS QUESTION ANSWER...
answer()
{
	local card=''

	[ ${#addresses[@]} = 1 ] || card="$1: "
	say question "$card$2? ${*:3}"
}

# ask_suite ADDRESS QUESTION CASES
ask_suite()
{
	local passed failed unlinked

	passed=$(count "ok [0-9]+ $3[^#]*$") failed=$(count "not ok [0-9]+ $3")
	unlinked=$(count "ok [0-9]+ $3.*SKIP needs an active port")
	if [ "$failed" != 0 ]; then
		answer "$1" "$2" "no, in $failed of $((passed + failed)) cases"
	elif [ "$unlinked" != 0 ]; then
		answer "$1" "$2" "not asked, as it needs an active port"
	elif [ "$passed" != 0 ]; then
		answer "$1" "$2" yes
	elif [ "$(count "ok [0-9]+ $3")" != 0 ]; then
		answer "$1" "$2" "not asked, as the driver or firmware does not offer it"
	fi
}

# ask_driver ADDRESS QUESTION ABILITY WHEN-TRIED
ask_driver()
{
	local verdict

	verdict=$(driver_says "$1" "$3")
	case $verdict in
	passed*) answer "$1" "$2" "yes${verdict#passed}" ;;
	failed*) answer "$1" "$2" "no${verdict#failed}" ;;
	inconclusive*) answer "$1" "$2" "not asked, as its self-test could not be run" ;;
	untried*) answer "$1" "$2" "not asked, as $4" ;;
	esac
}

answer_questions()
{
	local checks="Do firmware's answers pass the driver's checks"
	local checking='^(start the firmware|watch the error buffer|set up the tables): -(ENODEV|19)$'
	local off='it is turned off or not needed'

	if [[ $(driver_says "$1" failed-to) =~ $checking ]]; then
		answer "$1" "$checks" no
	elif [ -n "$(driver_says "$1" query-adapter)" ]; then
		answer "$1" "$checks" yes
	fi
	ask_driver "$1" 'Do large pages work' large-pages "$off"
	ask_driver "$1" 'Do extra completion vectors work' extra-vectors "$off"
	ask_driver "$1" 'Does a large MTT work' large-mtt "$off"
	ask_driver "$1" 'Do NOP WQEs work' nop-wqe 'it needs fast_reg=1 and an active port'
	if [[ $driver = ours && $provider = ours ]]; then
		ask_suite "$1" 'Do memory windows work' 'window\.'
		ask_suite "$1" 'Does re-registration work' 'rereg\.'
	fi
	ask_suite "$1" 'Does an RDMA write of no bytes work' "$EMPTY_WRITE"
}
