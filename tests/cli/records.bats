#!/usr/bin/env bats
# The records that are no samples: recording, counting, showing and dumping them.
# shellcheck disable=SC2016 # The recorded shells expand their own variables.
load ../helpers
load traces

teardown() {
	end_jobs
	[ -z "${CGROUP:-}" ] || await rmdir "$CGROUP"
}

# usage: shown TOOL FLAG     The records that the flag adds to a script, without their headings.
shown() {
	"$1" script -i kvmprof.data -G "$2" | grep -o 'PERF_RECORD_.*' | sed 's/ *$//' | tr -s ' '
}

@test "switches, forks and maps are recorded, and shown as perf shows them" {
	local flag
	needs_recording
	kvmprof record --switch-events -- sh -c 'sleep 0.01; sleep 0.01'
	for flag in --show-{switch,task,mmap}-events; do
		shown perf "$flag" | sort > expected
		[ -s expected ]
		shown kvmprof "$flag" | sort | diff expected -
	done
	holds "$(shown kvmprof --show-switch-events | grep -c OUT) >= 4"
	same "$(kvmprof info --format json | jq .records.SWITCH)" "$(shown kvmprof --show-switch-events | wc -l)"
}

@test "the records of a hardware trace are counted and shown, and the trace is skipped with a notice" {
	forge > kvmprof.data <<- 'END'
		record 1 10 12 0 4:10 4:11
		record 2 10 11 0 8:0x100 8:0x40 8:1
		record 3 10 21 0 8:5
		record 4 10 13 0 8:3
	END
	same "$(shown kvmprof --show-aux-events)" 'PERF_RECORD_ITRACE_START pid: 10 tid: 11' \
		'PERF_RECORD_AUX offset: 0x100 size: 0x40 flags: 0x1' 'PERF_RECORD_AUX_OUTPUT_HW_ID hw_id: 0x5'
	same "$(shown kvmprof --show-lost-events)" 'PERF_RECORD_LOST_SAMPLES lost 3'
	same "$(kvmprof info --format json | jq -c '[.records[], .lost]')" '[1,1,1,1,3]'
	needs_shared_recordings
	cp "$RECORDINGS/quipper-perf.data.intel_pt-4.14" kvmprof.data
	contains "$(kvmprof info 2>&1)" 'bytes of hardware trace are skipped'
	same "$(shown kvmprof --show-aux-events | grep -c 'AUX ')" "$(perf script -D -i kvmprof.data --no-itrace | grep -c 'PERF_RECORD_AUX ')"
}

@test "namespaces are recorded for running and new processes" {
	needs_recording
	kvmprof record --namespaces -- unshare -m sh -c 'readlink /proc/self/ns/mnt > inner'
	contains "$(shown kvmprof --show-namespace-events)" "$(cat inner)"
	sleep 60 3>&- &
	kvmprof record --namespaces -p $! --duration 0.1
	contains "$(shown kvmprof --show-namespace-events)" "$!/$! $(readlink /proc/$!/ns/{net,uts,ipc,pid,user,mnt,cgroup} | xargs)"
}

@test "samples are sorted and filtered by their cgroup, which may be older than the recording or not" {
	needs_recording
	local name=kvmprof-test-$$ hierarchy
	hierarchy=$(findmnt -nf -o TARGET -t cgroup -O perf_event || findmnt -nf -o TARGET -t cgroup2) || skip "no cgroups are mounted"
	mkdir "$hierarchy/$name" || skip "no cgroup can be made here"
	CGROUP=$hierarchy/$name
	kvmprof record --all-cgroups -- sh -c 'mkdir "$0/new"; for group in "$0/new" "$0"; do
		echo $$ > "$group/cgroup.procs"; subject 200; done; rmdir "$0/new"' "$CGROUP"
	holds "$(count cgroup,symbol "/$name,three_parts") > 50 && $(count symbol three_parts --cgroup "/$name/new") > 50"
	same "$(count cgroup "/$name")" "$(kvmprof script -F cgroup | grep -cx " /$name")"
	same "$(count cgroup "/$name")" "$(perf report -i kvmprof.data --stdio --no-children -g none -n --sort cgroup | awk -v name="/$name" '$3 == name { print $2 }')"
}

@test "-z makes a smaller file or stream with the same meaning, for perf too, even when the recorder is killed" {
	needs_recording
	local record=(kvmprof record -F 10000 --call-graph dwarf --kallsyms tiny)
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T _etext' > tiny
	"${record[@]}" -o plain.data -- subject 100
	"${record[@]}" -z subject 100
	"${record[@]}" --compression-level=3 -o - subject 100 > piped.data
	holds "$(stat -c %s kvmprof.data) * 10 < $(stat -c %s plain.data)"
	for file in kvmprof.data piped.data; do
		same "$(count symbol three_parts -i $file)" "$(perf script -G -i $file | grep -c three_parts)"
		contains "$(frames -i $file)" ';main;work;three_parts '
	done
	subject 60000 3>&- &
	kvmprof record -z -o killed.data -p $! 3>&- &
	has_names() { kvmprof info -i killed.data &> /dev/null && (($(count symbol three_parts -i killed.data 2> /dev/null) > 50)); }
	await has_names
	kill -KILL $!
	has_names
}

@test "what this machine or the flags cannot give is refused, with the reason" {
	needs_recording
	refused 2 'not one of fp, dwarf, lbr' record --call-graph orc true
	refused 2 'at most 65528 bytes' record --call-graph dwarf,64K true
	refused 2 'not both' record -b --call-graph lbr true
	refused 2 'not a level' record -z99 true
	refused 1 'only a hardware event' record -b -e cpu-clock true
	! perf record -q -b -o /dev/null true 2> /dev/null || skip "this machine has branch records"
	refused 1 'no last branch records' record -b true
	refused 1 'Use --call-graph fp or dwarf' record --call-graph lbr true
	[ ! -e kvmprof.data ]
}

@test "-D dumps every record at perf's offsets, and goes as far as it can in a damaged file" {
	printf '%s\n' 'comm 1 10 10 %1b[2J' 'mmap 2 u 10 0x1000 0x1000 0 /app' 'sample 3 u 10 10 0 0x1010 u 0x1010 0x1020' 'other 68 8' | forge > kvmprof.data
	places() {
		"$1" script -D -i kvmprof.data | grep -aoE '0x[0-9a-f]+ \[0x[0-9a-f]+\]: PERF_RECORD_[A-Z_]+' | sort
	}
	same "$(places kvmprof)" "$(places perf)"
	same "$(places kvmprof | wc -l)" 4
	contains "$(kvmprof script -D)" 'PERF_RECORD_COMM: \x1b[2J:10/10 . type 3, misc 0x0 . 0008: 0a 00 00 00 0a 00 00 00 1b 5b 32 4a'
	contains "$(kvmprof script -D)" 'chain: 0000000000001020'
	printf '%s\n' 'comm 1 10 10 first' 'other 83 8' | forge > kvmprof.data
	run -1 kvmprof script -D
	contains "$output" 'first:10/10'
	contains "$output" damaged
}

@test "info --maps lists each machine's threads, maps and files, also those of ended processes" {
	forge > kvmprof.data <<- 'END'
		mmap 0 gk 30 0xffffffffc0000000 0x1000 0 [virtio]
		comm 1 10 10 app
		fork 1 10 10 11 10
		mmap 2 u 10 0x1000 0x3000 0 /app aabb
		mmap 2 u 10 0x2000 0x1000 0 //anon data
		exit 3 10 11
		exit 3 10 10
		sample 4 gk 30 31 0 0xffffffffc0000010
		comm 9000000000 20 20 later exec
	END
	contains "$(kvmprof info --maps)" 'process 10 thread 10 app thread 11 app 0x1000-0x2000 x 0x0 /app 0x2000-0x3000 - 0x0 //anon 0x3000-0x4000 x 0x2000 /app'
	contains "$(kvmprof info --maps)" 'files aabb /app guest/30 kernel 0xffffffffc0000000-0xffffffffc0001000 x 0x0 [virtio]'
	same "$(kvmprof info --maps --format json | jq -c '.machines[0].files')" '[{"path":"/app","build_id":"aabb","names_stored":false}]'
}

@test "-F takes a kind of events, and names what it does not know" {
	echo 'sample 1 u 1 2 0 0x10' | forge > kvmprof.data
	same "$(kvmprof script -F sw:pid -F trace:tid -F +cpu)" '    1 [000] '
	refused 2 'unknown field "colour"; the fields are' script -F comm,colour
	refused 2 'before every field' script -F comm,+pid
}

# The last sample is 176 bytes long. Byte 5 of its header has bit 13 of the misc field.
@test "a port's value that the recorder withheld is not printed as 0" {
	format kvm/kvm_pio val:4 '"pio val 0x%x", REC->val'
	printf '%s\n' '1 v kvm_pio val=0' '2 v kvm_pio val=0' | traces
	printf '\040' | dd of=kvmprof.data bs=1 seek=$(($(stat -c %s kvmprof.data) - 176 + 5)) conv=notrunc status=none
	same "$(kvmprof script -F misc,trace | xargs -L1)" 'K pio val 0x0' 'K pio val [withheld]'
}
