#!/usr/bin/env bats
# ps and --off-cpu. The truth is the guest's own /proc, and what each thread was written to wait for.
load lab
load work
load slowness

# usage: listed PID FLAG...     Leaves ps.json.
listed() {
	lab "trap 'kill -STOP $1' EXIT; kill -CONT $1; ${BEFORE:-sleep 2}; kvmprof ps -p $1 --disk-time 0 --format json ${*:2}" > ps.json
}

# usage: agrees_with_proc GUEST
# The guest prints each sleeping thread's stack. /proc leaves out the scheduler's and the locks' own functions.
agrees_with_proc() {
	local pid tid comm state stack ours compared=0
	pid=$(guest_pid "$1")
	# shellcheck disable=SC2016 # The guest expands it.
	set_slow_work "$1" 'slowness waits 2 & sleep 2; for t in /proc/[0-9]*/task/*; do read -r id name state rest < $t/stat; '\
'all=; while read -r at frame rest; do all="$all ${frame%+*}"; done < $t/stack; echo THREAD $id $name $state$all; done > /dev/ttyS0; echo LISTED $(cat /proc/sys/kernel/tainted) > /dev/ttyS0; wait'
	BEFORE="timeout 100 sh -c 'until grep -q LISTED /run/$1.log; do sleep 1; done'" listed "$pid" --stacks
	lab "cat /run/$1.log" | tr -d '\r' | grep -aE '^THREAD [0-9]+ \((on-[a-z]+|idler|init|kthreadd|khungtaskd|oom_reaper|kswapd0|kdevtmpfs)\) S' > truth.txt
	while read -r _ tid comm state stack; do
		ours=$(jq -r --argjson tid "$tid" --arg proc " $stack " '.[0].threads[] | select(.tid == $tid) | "(\(.comm))", .state,
			([.stack[] | select(.mode == "guest-kernel") | .symbol | select(. as $name | $proc | contains(" \($name) "))] | join(" ")),
			([.stack[].symbol] | index("[cut]") == null or $tid == 1)' ps.json)
		same "$ours" "$comm" "$state" "$stack" true
		compared=$((compared + 1))
	done < truth.txt
	holds "$compared >= 9"
	same "$(jq -r '.[0].threads[] | select(.cgroup == "/slow.service" and .exe == "/opt/slowness") |
		"\(.comm) \(.wait) \([.stack[].symbol | select(test("^(await_|take_turns|idle$|main$)"))] | join(" "))"' ps.json)" \
		'on-timer timer take_turns main' 'idler event idle' 'idler event idle' 'on-mutex lock await_mutex' \
		'on-socket network await_bytes' 'on-pipe pipe await_bytes'
	# A guest that was stopped for long takes that for a soft lockup.
	(($(lab "cat /run/$1.log" | grep -aoP 'LISTED \K[0-9]+') >> 14 & 1)) && state='["soft-lockup",true]' || state='["well",false]'
	same "$(jq -c '.[0] | [.health, .log != null]' ps.json)" "$state"
}

# bats test_tags=every-host
@test "ps --stacks agrees with a guest's own /proc, and goes on into each program" {
	agrees_with_proc web
}

@test "so it does for 5.10, 6.1 and the newest kernel" {
	guest_pid oldest newest
	agrees_with_proc oldest
	lab "guest oldest run ''"
	agrees_with_proc newest
	lab "guest newest run ''"
	agrees_with_proc db
}

@test "ps has the same threads as text and CSV, filters them, and needs no BPF" {
	local pid
	pid=$(guest_pid web)
	set_slow_work web 'exec slowness waits 2'
	listed "$pid" --guest-cgroup slow.service
	same "$(jq -r '.[0].threads[] | "\(.pid) \(.ppid) \(.comm)"' ps.json | sed -n '1p;$p')" "$INNER 1 on-timer" "$INNER 1 on-pipe"
	same "$(lab "kvmprof ps -p $pid --wait lock --format csv" | cut -d, -f1,2,5-8,10)" vm,pid,state,comm,exe,cgroup,wait \
		"web,$INNER,S,on-mutex,/opt/slowness,/slow.service,lock"
	run -0 lab "setpriv --bounding-set -bpf,-perfmon,-sys_admin kvmprof ps -p $pid --wait lock --stacks --disk-time 0"
	contains "$output" 'web: 1 thread.'
	contains "$output" 'await_mutex slowness'
}

@test "--off-cpu tells waits apart, and threads that idle neither drown them nor cost reads" {
	local pid kind
	pid=$(guest_pid web)
	set_slow_work web 'exec slowness waits 400'
	while_running "$pid" "sleep 3; $TRANSCRIBED kvmprof record --off-cpu -p $pid --duration 6 --disk-time 0"
	keep_transcript waits
	same "$(rows guest-comm,wait --off-cpu --guest-exe slowness | awk -F, '$1 > 20 { print $2 "," $3 }' | sort)" \
		on-mutex,lock on-pipe,pipe on-socket,network on-timer,timer
	# Each waits all of the time, which is 120 samples.
	for kind in lock pipe network timer; do
		holds "$(count wait "$kind" --off-cpu --guest-exe slowness) >= 100 && $(count wait "$kind" --off-cpu --guest-exe slowness) <= 125"
	done
	holds "$(count guest-exe /opt/slowness --off-cpu) * 10 > 9 * $(count vm web --off-cpu)"
	holds "$(count guest-comm,wait idler,idle --idle) > 400 * 110"
	kvmprof report --wait network --guest-comm on-socket --format folded > folded.txt
	most 90 'web;on-socket;[^[]*;await_bytes;[^[]*;ksys_read;[^[]*' '.*'
	same "$(count event kvmprof:off_cpu)" 0
	perf report -f -i kvmprof.data --stdio > /dev/null
	kvmprof report --off-cpu --format pprof -o waits.pb.gz
	contains "$(go tool pprof -top -cum waits.pb.gz)" await_mutex
	kvmprof report --format html -o page.html
	"$ROOT/tests/web/browse.js" page.html size=1280x900 labels=waits > labels.txt
	same "$(tr '|' '\n' < labels.txt | grep -xE 'on-[a-z]+|idler|await_mutex' | sort)" await_mutex on-mutex on-pipe on-socket on-timer
}

@test "--off-cpu finds threads that start later, and those that wait for a vCPU" {
	local pid
	pid=$(guest_pid web)
	set_slow_work web 'while :; do for i in 1 2 3; do timeout 2 slowness compute & done; wait; done'
	while_running "$pid" "sleep 1; kvmprof record --off-cpu -p $pid --duration 8 --disk-time 0"
	holds "$(rows guest-pid --wait vcpu --guest-comm slowness | wc -l) >= 6"
	# Two of the three wait at any time, which is 320 samples.
	holds "$(count guest-comm slowness --wait vcpu) > 240 && $(count guest-comm slowness --wait vcpu) < 350"
}

@test "ps shows a guest that has panicked, with the end of its log" {
	local pid
	pid=$(guest_pid doomed)
	set_work doomed 'sleep 3; echo last words > /dev/kmsg; echo c > /proc/sysrq-trigger'
	BEFORE="timeout 100 sh -c 'until grep -q \"end Kernel panic\" /run/doomed.log; do sleep 1; done'" listed "$pid" --stacks
	unset BUSY
	lab "kvmprof ps -p $pid > /out/ps.txt; cp /run/doomed.log /out; kill -KILL $pid; rm /out/doomed.pid /run/doomed.log"
	same "$(jq -r '.[0] | .health, (.threads[] | select(.state == "R" and .wait == null) | .comm)' ps.json)" panic sh
	same "$(jq -r '.[0].log[-20:][]' ps.json)" "$(tr -d '\r' < "$LAB/doomed.log" | tail -n 20)"
	contains "$(jq -r '.[0].log[]' ps.json)" 'last words'
	contains "$(cat "$LAB/ps.txt")" 'Its kernel has panicked.'
	contains "$(cat "$LAB/ps.txt")" 'Kernel panic - not syncing: sysrq triggered crash'
}

@test "a guest whose clock stands still while it has work is called stopped" {
	local pid
	pid=$(guest_pid web)
	set_work web 'exec workload'
	same "$(lab "kvmprof ps -p $pid --format json" | jq -c '.[0] | [.health, (.log | length > 10)]')" '["stopped",true]'
}
