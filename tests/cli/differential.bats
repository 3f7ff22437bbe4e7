#!/usr/bin/env bats
# kvmprof script beside perf script, on perf's own recordings and on ours. tests/tools/compare-scripts judges.
# shellcheck disable=SC2016 # The recorded shells expand their own variables.
load ../helpers

TOOLS=$ROOT/build/tools
HOT='function hot(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s }
	for (const end = Date.now() + 300; Date.now() < end;) hot(1e5)'

setup_file() {
	needs_recording
}

teardown() {
	end_jobs
	[ ! -s node.pid ] || rm -f "/tmp/perf-$(cat node.pid).map"
}

# usage: agree FILE [FLAG...]
agree() {
	"$ROOT/tests/tools/compare-scripts" "$@"
}

perf_record() {
	perf record -q -N -e cpu-clock -F 999 -o kvmprof.data "$@"
}

# perf would name these with this machine's kernel and libraries, so both tools get an empty root. One recording
# reads two counters in each sample, for which perf prints two lines.
@test "the shared recordings have perf's threads, files, functions and stacks" {
	local checked=0
	needs_shared_recordings
	mkdir empty
	while IFS=$'\t' read -r file _ _ _ _ _ traits; do
		[[ $traits != *too-new* && $traits != *sample-read* ]] || continue
		echo "$file"
		agree "$RECORDINGS/$file" --symfs empty
		checked=$((checked + 1))
	done < <(tail -n +2 "$RECORDINGS/INDEX.tsv")
	holds "$checked > 30"
}

@test "a storm of forks and execs has perf's threads, files, functions and stacks" {
	perf_record -F 4000 -g -- sh -c 'for i in $(seq 150); do (/bin/true; env sed -n 1q /etc/passwd) & done; wait'
	agree kvmprof.data
	holds "$(count comm sed) > 20 && $(count comm true) > 20"
}

@test "libraries that are loaded in turn at one address have perf's names" {
	perf_record -g -- plugins 30 "$TOOLS/first.so" "$TOOLS/second.so"
	agree kvmprof.data
	holds "$(count dso,symbol first.so,in_first) > 10 && $(count dso,symbol second.so,in_second) > 10"
	same "$(count dso,symbol 'first.so,in_second|second.so,in_first')" 0
}

@test "a container's program, which is only in its own mount namespace, has perf's names" {
	mkdir box
	unshare -mpf --kill-child --mount-proc sh -c 'mount -t tmpfs none box; cp "$0" box/inside; touch ready; exec box/inside 60000' "$SUBJECT" 3>&- &
	await test -e ready
	sleep 0.2
	local inside
	inside=$(pgrep -P $!)
	perf_record -g -p "$inside" -- sleep 0.4
	FILES_ROOT=/proc/$inside/root agree kvmprof.data
	holds "$(count dso,symbol inside,three_parts) > 50"
	kill -KILL $!
}

@test "Node.js's compiled functions have perf's names, from its map" {
	perf_record -g -- sh -c 'echo $$ > node.pid; exec node --perf-basic-prof -e "$0"' "$HOT"
	agree kvmprof.data
	holds "$(count dso,symbol "perf-$(cat node.pid).map,.*hot .*") > 50"
}

@test "C++ without frame pointers has perf's stacks by DWARF, in perf's recording and in ours" {
	perf_record --call-graph dwarf -- inlined 300
	agree kvmprof.data
	kvmprof record --call-graph dwarf -- inlined 300
	agree kvmprof.data
	frames | awk '/;main;/ { whole += $NF; right += /^_start;/ * $NF } END { print right, "of", whole; exit whole < 200 || right < whole }'
	contains "$(frames)" 'shapes::compare '
}

# perf asks addr2line. It calls a function inlined if DWARF spells it otherwise than the symbol table, as in libc.
@test "a C++ program's inlined functions and their lines are perf's" {
	perf_record --call-graph dwarf -- inlined 300
	local tool
	for tool in perf kvmprof; do
		$tool script -i kvmprof.data -F ip,sym,srcline -S shapes::outer,shapes::sort_twice |
			awk '/^\t/ { $1 = ""; name = $0 } /^  (inlined.cc|stl_)/ { print name, $1, $NF == "(inlined)" }' > $tool.txt
	done
	holds "$(grep -c ' 1$' kvmprof.txt) > 100"
	diff perf.txt kvmprof.txt
}

@test "a PIE that lld has linked has perf's names" {
	gcc -g -O1 -fno-omit-frame-pointer -pie -fuse-ld=lld -Wl,--build-id "$ROOT/tests/tools/subject.c" -o program
	perf_record -g -- ./program 300
	agree kvmprof.data
	holds "$(count dso,symbol program,three_parts) > 100"
}

@test "a BPF program has perf's name, whether it is loaded during the recording or before it" {
	local program='bpf_prog_[0-9a-f]{16}_spinner'
	perf_record -g -- filter 200
	agree kvmprof.data
	holds "$(count dso,symbol "$program,$program") > 100"
	filter 60000 3>&- &
	sleep 0.3
	kvmprof record -g -p $! --duration 0.3
	agree kvmprof.data
	holds "$(count dso,symbol "$program,$program") > 50"
}

@test "script's default lines, and those of -F, are perf's to the byte" {
	local fields
	perf record -q -N -o kvmprof.data -e page-faults,minor-faults:u -c 1 -d --phys-data --sample-cpu -- toucher
	cmp <(perf script -i kvmprof.data --comms toucher -S touch) <(kvmprof script --comms toucher -S touch)
	for fields in comm,pid,tid,cpu,time,event pid,period,misc tid,addr,phys_addr +pid,-period,-symoff ip,sym,srcline; do
		echo "$fields"
		perf script -i kvmprof.data -S touch --ns -F $fields > expected
		[ -s expected ]
		kvmprof script -S touch --ns -F $fields | cmp - expected
	done
}

@test "the comparison with perf script fails when a name is wrong" {
	perf_record -g -- subject 100
	mkdir liar
	printf '#!/bin/sh\n%s "$@" | sed "s/three_parts+0x/one_part+0x1/"\n' "$(command -v kvmprof)" > liar/kvmprof
	chmod +x liar/kvmprof
	PATH=$PWD/liar:$PATH run -1 agree kvmprof.data
	contains "$output" 'wrong name'
}
