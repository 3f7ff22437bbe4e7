#!/usr/bin/env bats
# What only a terminal gets: a pager, colour and progress.
# shellcheck disable=SC2016 # The inner shell expands them.
# bats file_tags=reading
load ../helpers
load two-vms

# usage: on_terminal COMMAND_LINE     What it shows there.
on_terminal() {
	env -u NO_COLOR -u PAGER -u KVMPROF_PAGER TERM=xterm script -qec "$1" /dev/null < /dev/null | tr -d '\r'
}

@test "only a terminal gets the pager" {
	two_vms kvmprof.data
	local pager="PAGER='sed s/^/paged:/'"
	contains "$(on_terminal "$pager kvmprof report")" 'paged:kvmprof.data: 20 samples'
	contains "$(on_terminal "$pager KVMPROF_PAGER='sed s/^/own:/' kvmprof script")" 'own:'
	[[ $(on_terminal "$pager kvmprof report --no-pager; $pager kvmprof report | cat") != *paged:* ]]
	contains "$(on_terminal 'PAGER=no-such-pager kvmprof report; echo status $?')" 'set $PAGER, or give --no-pager status 1'
}

@test "leaving the pager early is no failure" {
	two_vms kvmprof.data 10 0xffffffff81000000 50000
	same "$(on_terminal 'PAGER=true kvmprof script -q; echo status $?')" 'status 0'
}

@test "only a terminal gets colour, and not with NO_COLOR" {
	two_vms kvmprof.data
	contains "$(on_terminal 'kvmprof report --no-pager')" $'\033[31m30.00%'
	[[ $(on_terminal 'NO_COLOR=1 kvmprof report --no-pager; kvmprof report | cat; TERM=dumb kvmprof report') != *$'\033'* ]]
}

@test "a terminal is spared what is not for reading" {
	two_vms kvmprof.data
	for format in html pprof firefox; do
		contains "$(on_terminal "kvmprof report --format $format; echo status \$?")" 'give -o FILE (see kvmprof report --help) status 2'
	done
}

@test "long work shows its progress on a terminal only" {
	two_vms kvmprof.data 10 0xffffffff81000000 50000
	# The reader holds it up for longer than progress waits.
	mkfifo slow
	local slowly='kvmprof script -q -o slow & { read -r _; sleep 1; cat > /dev/null; } < slow; wait'
	[[ $(on_terminal "$slowly") =~ printing\ kvmprof.data:\ [0-9]+% ]]
	same "$(bash -c "$slowly" 2>&1)" ''
}
