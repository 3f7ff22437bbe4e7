#!/usr/bin/env bats
# The recorder when things go wrong. What needs KVM is in tests/kvm.
# shellcheck disable=SC2016 # The inner shells expand their own variables.
load ../helpers

setup_file() {
	needs_recording
}

teardown() {
	end_jobs
}

needs_namespaces() {
	unshare -mpf true 2> /dev/null || skip "this user may not make namespaces"
}

# The time in seconds on the samples' clock, which differs from the uptime by the time spent suspended.
now() {
	awk '/^now at/ { printf "%.3f\n", $3 / 1e9; exit }' /proc/timer_list
}

# usage: reaches TIME     The last sample is at most a second older.
reaches() {
	kvmprof script -G -F time | tail -n 1 | awk -v end="$1" '{ print $1, end; last = $1 + 0 } END { exit last < end - 1 }'
}

@test "a recorder killed at any moment leaves no file or one that reports up to its last second" {
	[ -r /proc/timer_list ] || skip "there is no /proc/timer_list"
	subject 60000 &
	local busy=$! delay end
	shopt -s extglob
	for delay in 0 0.01 0.03 0.1 0.3 0.7 '1.6 -z' 2.2; do
		rm -f kvmprof.data
		# shellcheck disable=SC2086 # The flag, if there is one.
		kvmprof record -g -p $busy ${delay##+([0-9.])} &
		[[ $delay = 0* ]] || await test -e kvmprof.data
		sleep "${delay% *}"
		kill -KILL $!
		end=$(now)
		wait $! || true
		[ -e kvmprof.data ] || continue
		kvmprof report > /dev/null
		[[ $delay != 0* ]] || continue
		reaches "$end"
		holds "$(count symbol 'three_parts|one_part') * 10 > $(count machine host) * 9"
	done
}

@test "a write that fails says so, keeps what came before, and lets the command finish" {
	run -1 kvmprof record -g -- sh -c 'subject 1500
		prlimit --pid $PPID --fsize=$(($(stat -c %s kvmprof.data) + 100)); subject 1000; touch finished'
	contains "$output" "kvmprof.data: cannot write: File too large"
	[ -e finished ]
	holds "$(count symbol three_parts) > 200"
	contains "$(cat rows.err)" "the recorder did not finish"
	contains "$(perf report -i kvmprof.data --stdio)" three_parts
}

@test "a disk that fills up keeps its reserve, and the file its names" {
	needs_namespaces
	mkdir small empty
	run -0 unshare -m sh -c 'mount -t tmpfs -o size=2M tmpfs small
		kvmprof record -e cpu-clock:u -g -F 10000 -o small/full.data -- subject 5000
		stat -f -c "%a * 20 >= %b - 20" small > free; cp small/full.data kvmprof.data'
	contains "$output" "stopped: the disk of small/full.data is nearly full"
	holds "$(cat free)"
	holds "$(count symbol three_parts --symfs empty) > 100"
}

# The program is mapped on the last CPU and runs on the first, while the recorder is stopped.
@test "a file that is full after one drain has the maps from every CPU's ring" {
	(($(nproc) > 1)) || skip "there is only one CPU"
	run -0 taskset -c 1 kvmprof record -g -F 10000 --max-size 60K -- sh -c 'kill -STOP $PPID
		subject 1000 & sleep 0.2; taskset -p -c 0 $!; wait; kill -CONT $PPID'
	contains "$output" "reached --max-size"
	holds "$(stat -c %s kvmprof.data) <= 61440"
	holds "$(count symbol 'three_parts|one_part') * 10 > $(count machine host) * 9"
}

# The recorder wakes when its command has ended or its time is up, with all the samples still in the rings.
@test "a file that fills only in the last drain says so, once" {
	run -0 kvmprof record -g -F 10000 --max-size 60K -- sh -c 'kill -STOP $PPID; subject 1000
		(sleep 0.3; kill -CONT $PPID) &'
	same "$(grep -c 'reached --max-size' <<< "$output")" 1
	run -0 kvmprof record -g -F 10000 --max-size 60K --duration 0.5 -- sh -c 'kill -STOP $PPID; subject 1000
		kill -CONT $PPID; exec sleep 10'
	same "$(grep -c 'reached --max-size' <<< "$output")" 1
}

@test "a pid that is used again names each program from its own file" {
	needs_namespaces
	cp "$SUBJECT" first
	cp "$SUBJECT" second
	unshare -pf --mount-proc kvmprof record -- sh -c 'for program in first second; do
		echo 999 > /proc/sys/kernel/ns_last_pid; ./$program 300; done'
	same "$(rows pid,comm,dso --symbols three_parts | cut -d, -f2-)" 1000,first,first 1000,second,second
}

@test "under any limit on open files, the recording is right or is refused with the limit that it needs" {
	subject 60000 &
	local busy=$! needed
	mkdir empty
	run -1 prlimit --nofile=24 kvmprof record -p $busy --duration 0.3
	contains "$output" "open files, and the limit is 24. Raise ulimit -n"
	[ ! -e kvmprof.data ]
	needed=$(grep -oP 'needs \K[0-9]+' <<< "$output")
	run -0 prlimit --nofile="$needed" kvmprof record -p $busy --duration 0.5
	holds "$(count symbol three_parts --symfs empty) > 20"
	prlimit --nofile=24:"$needed" kvmprof record -p $busy --duration 0.1
}
