#!/usr/bin/env bats
# Recording this machine. What needs KVM is in tests/kvm.
# shellcheck disable=SC2016 # The recorded shells expand their own variables.
load ../helpers

setup_file() {
	needs_recording
}

teardown() {
	end_jobs
}

has_samples() {
	[ "$(kvmprof info --format json 2> /dev/null | jq '.samples > 100 and .machines[0].symbols_recorded')" = true ]
}

@test "a command's time is split as it was spent, and perf reads the same from the file" {
	kvmprof record -- subject 800 2> summary
	local three one
	three=$(count symbol three_parts) one=$(count symbol one_part)
	holds "$one > 50 && $three > 2 * $one && $three < 5 * $one"
	contains "$(kvmprof report --format folded)" ";main;work;three_parts "
	local total
	total=$(count machine host)
	same "$(cat summary)" "kvmprof: $total samples (host $total), 0 lost. Next: kvmprof report"
	host_rows_agree_with_perf kvmprof.data
}

@test "perf's recordings, plain, compressed and piped, give perf's rows" {
	perf record -q -g -e cpu-clock:u -o plain.data -- sh -c 'subject 100; subject 100'
	perf record -q -z -e cpu-clock:u -o packed.data -- subject 100
	perf record -q -e cpu-clock:u -o - -- subject 100 > piped.data
	for file in plain packed piped; do
		host_rows_agree_with_perf $file.data
	done
}

@test "the file is private, and an earlier one is kept unless the recording cannot start" {
	echo earlier > kvmprof.data
	refused 127 "cannot run no-such-command" record -- no-such-command
	refused 1 'event "cyclops": unknown' record -e cyclops -- true
	refused 1 "there is no process" record -p 4194304
	same "$(cat kvmprof.data)" earlier
	(umask 0 && kvmprof record -- true)
	same "$(stat -c %a kvmprof.data)" 600
	same "$(cat kvmprof.data.old)" earlier
	same "$(find . -name '.kvmprof*')" ''
}

@test "the command keeps its status, arguments and streams" {
	run -7 --separate-stderr kvmprof record sh -c 'cat; echo "$1"; exit 7' - --help <<< input
	same "$output" input --help
}

@test "a running process is described, and the recording ends with it" {
	subject 1500 &
	sleep 0.2
	kvmprof record -p $!
	holds "$(count comm,dso,symbol subject,subject,three_parts) > 300"
}

@test "-a, -C and -t see what they should, for as long as they should" {
	taskset -c 0 subject 20000 &
	local busy=$!
	kvmprof record -a -- taskset -c 0 subject 400
	holds "$(count tid,symbol "$busy,three_parts") > 20"
	kvmprof record -C 0 -F 500 --duration 400ms
	same "$(rows cpu | cut -d, -f2)" 0
	kvmprof record -t $busy -c 2000000 -- sleep 0.4
	same "$(rows tid | cut -d, -f2)" $busy
	same "$(kvmprof report --format json | jq '.period / .samples')" 2000000
}

@test "-c counts events, and several events are told apart" {
	kvmprof record -e page-faults -e minor-faults:u -c 1 -o each.data -- subject 0
	kvmprof record -e page-faults -c 10 -o tenth.data -- subject 0
	local each tenth
	each=$(count event page-faults -i each.data) tenth=$(count event page-faults -i tenth.data)
	holds "$each > 30 && $tenth > $each / 20 && $tenth < $each / 5"
	same "$(count event minor-faults:u -i each.data)" "$(perf script -i each.data -F event | grep -c minor-faults:u)"
}

@test "an interrupt ends the recording cleanly, and reaches the command" {
	env --default-signal=INT kvmprof record -- subject 60000 &
	await has_samples
	kill -INT $!
	local status=0
	wait $! || status=$?
	same $status 130
	same "$(kvmprof info --format json | jq .complete)" true
}

@test "a killed recorder leaves a file that reports, for perf too" {
	subject 60000 &
	kvmprof record -p $! &
	await has_samples
	kill -KILL $!
	holds "$(count symbol three_parts) > 50"
	contains "$(cat rows.err)" "the recorder did not finish"
	contains "$(perf report -i kvmprof.data --stdio)" three_parts
}

@test "-o - writes a stream that kvmprof and perf read" {
	kvmprof record -o - -- sh -c 'echo noise; subject 200' > stream.data
	holds "$(count symbol three_parts -i - < stream.data) > 50"
	contains "$(perf report -i - --stdio < stream.data)" three_parts
}

@test "--max-size stops the recording, and lets the command finish" {
	run -0 kvmprof record -F 10000 --max-size 100K -- sh -c 'subject 600; echo finished'
	contains "$output" "reached --max-size"
	contains "$output" finished
	holds "$(stat -c %s kvmprof.data) <= 102400 && $(count symbol three_parts) > 100"
}

@test "samples that a small buffer loses are counted" {
	kvmprof record -m 1 -F 10000 -- sh -c 'kill -STOP $PPID; subject 200; kill -CONT $PPID' 2> summary
	local lost
	lost=$(kvmprof info --format json | jq .lost)
	holds "$lost > 100"
	contains "$(cat summary)" "$lost lost (raise -m"
}

@test "a recording reports the same when its files are gone" {
	cp "$ROOT/build/tools/subject" program
	kvmprof record -- ./program 300
	kvmprof record -B -o bare.data -- ./program 100
	local folded before
	folded=$(kvmprof report --format folded) before=$(rows dso,symbol)
	contains "$(rows symbol,srcline)" three_parts,subject.c:
	mkdir empty
	same "$(kvmprof report --format folded --symfs empty)" "$folded"
	same "$(rows dso,symbol --symfs empty)" "$before"
	contains "$before" program,three_parts
	same "$(count symbol three_parts -i bare.data --symfs empty)" 0
}

@test "plain perf names the host's samples rightly where a guest's kernel and modules have the same addresses" {
	local text end
	text=$(awk '$3 == "_text" { print $1 }' /proc/kallsyms) end=$(awk '$3 == "_etext" { print $1 }' /proc/kallsyms)
	[[ $text == ffff* ]] || skip "the kernel's addresses are hidden from this user"
	printf '%s T _text\n%x T guest_function\n%s T _etext\n' "$text" $((0x$text + 16)) "$end" > kallsyms
	for part in {0..15}; do
		printf 'guest%d %d 0 - Live 0x%x\n' "$part" $((1 << 21)) $((0x$text + (part << 21)))
	done > modules
	local record=(kvmprof record --guestkallsyms kallsyms --guestmodules modules)
	local work=(dd if=/dev/urandom of=/dev/null bs=1M count=100 status=none)
	"${record[@]}" -- "${work[@]}"
	"${record[@]}" -o - -- "${work[@]}" > stream.data
	perf report -i kvmprof.data --stdio --no-children -g none --sort dso,sym > file.txt
	perf report -i - --stdio --no-children -g none --sort dso,sym < stream.data > stream.txt
	for report in file.txt stream.txt; do
		same "$(awk '$3 == "[k]" { print $2 }' $report | sort -u)" '[kernel.kallsyms]'
		grep -F "[k] $(rows symbol | sort -rn | awk -F, 'NR == 1 { print $2 }')" $report
	done
	contains "$(perf script -i kvmprof.data --show-mmap-events)" '[guest15]'
}

@test "a clock's :u and :k part the modes, :P is accepted, and an event that can have no sample is refused" {
	kvmprof record -e cpu-clock:u,cpu-clock:k,task-clock:P -- sh -c 'subject 100; dd if=/dev/urandom of=/dev/null bs=1M count=50'
	same "$(rows event,mode | cut -d, -f2-)" cpu-clock:k,host-kernel cpu-clock:u,host-user task-clock:P,host-{kernel,user}
	refused 1 "leaves out both the host and the guests" record --guest -e cpu-clock:H -- true
}

@test "a running domain with no KVM process on this host is refused" {
	printf "<node>%s</node>" "$(printf "<domain type='%s'><name>%s</name><memory>1024</memory><os><type>hvm</type></os></domain>" \
		kvm remote qemu emulated)" > node.xml
	refused 1 "the domain remote runs, but no process on this host is its hypervisor" \
		record --connect "test://$PWD/node.xml" --domain remote --duration 0.1
	refused 1 "the domain emulated does not use KVM" record --connect "test://$PWD/node.xml" --domain emulated --duration 0.1
	[ ! -e kvmprof.data ]
}

@test "a user who may not sample the kernel records :u, and is told that it has no guests' samples" {
	[ "$(id -u)" = 0 ] && [ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "this needs root and perf_event_paranoid=2"
	setpriv --reuid 65534 --regid 65534 --clear-groups /dev/fd/8 record -e cpu-clock:u -o - -- /dev/fd/9 200 \
		8< "$(command -v kvmprof)" 9< "$SUBJECT" > stream.data 2> log
	holds "$(count mode host-user -i stream.data) > 50"
	[ ! -e /dev/kvm ] || contains "$(cat log)" "cpu-clock:u will have no samples of guests"
}
