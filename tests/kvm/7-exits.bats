#!/usr/bin/env bats
# Exits and vCPUs' time. The truth is the source of tests/lab/programs/exiter.c, and perf.
load lab

exit_rows() {
	kvmprof stat report --format csv --sort "$@" > exits.csv 2> exits.err || abort_test exits.err
	tail -n +2 exits.csv | cut -d, -f1,7- | sort -t, -k2
}

# usage: line_marked WORD
line_marked() {
	echo "exiter.c:$(grep -n "/\* $1 \*/" "$ROOT/tests/lab/programs/exiter.c" | cut -d: -f1)"
}

# usage: percent JQ_NANOSECONDS     Of the time of the test program's vCPU. Other tests have left stopped guests.
percent() {
	kvmprof stat report --format json | jq ".vcpus[] | select(.vm | startswith(\"guest/\")) | 100 * ($1) / .elapsed_ns | round"
}

last_exit() {
	kvmprof stat report --last 1 --format json | jq -r ".exits[0] | $1"
}

# usage: recorded_failure EXITER_ARGUMENTS     kvmprof passes the command's status on, and itself succeeds.
recorded_failure() {
	recorded "status=0; kvmprof record --exits -- exiter $1 2> /out/failure.err || status=\$?; echo \$status > /out/status"
	same "$(cat "$LAB/status")" 1
	contains "$(cat "$LAB/failure.err")" 'exiter: the guest failed'
	contains "$(tail -n 1 "$LAB/failure.err")" 'Next: kvmprof stat report'
}

# usage: agrees_with_perf FILE EVENT JQ_NAME     FILE is in the lab. perf leaves out what has no entry after it.
agrees_with_perf() {
	lab "perf kvm -i $1 stat report --event $2 2>&1" |
		awk '$3 ~ /%$/ && $2 ~ /^[0-9]+$/ { printf "%s %s %f %f\n", $1, $2, $6, $7 }' | sort > perf.rows
	lab "kvmprof stat report -i $1 --event $2 --format json" |
		jq -r ".rows[] | select(.timed > 0) | [$3, .timed, .max_ns / 1000, .mean_ns / 1000] | @tsv" | sort > our.rows
	paste perf.rows our.rows | awk '{ print } $1 != $5 || $2 != $6 || ($3 - $7) ^ 2 > 1e-4 || ($4 - $8) ^ 2 > 1e-4 { wrong = 1 }
		END { exit wrong || NR < 2 }'
}

# bats test_tags=every-host,gate
@test "port, MMIO, MSR and halt exits are counted exactly, and laid to their functions and handlers" {
	recorded 'kvmprof stat record -- exiter count 250'
	same "$(exit_rows symbol,reason,detail,handler --reason io,msr,hlt)" \
		'1,guest_count,io,write 0x600,hypervisor' 250,halt,hlt,-,hypervisor '1000,read_msr,msr,read TSC_ADJUST,kernel' \
		'250,read_port,io,read 0x511,hypervisor' '750,write_port,io,write 0x510,hypervisor'
	same "$(exit_rows symbol,mmio,access --event mmio)" 250,read_device,0x2000008,read 500,write_device,0x2000000,write
	same "$(kvmprof stat report --format json | jq -c '[.lost, .count - .timed]')" '[0,1]'
}

@test "counts and times agree with perf kvm stat, on our recording and on perf's" {
	lab 'kvmprof stat record -o ours -- exiter count 100; perf kvm -o theirs stat record -- exiter count 100
		perf record -e kvm:kvm_exit -o /out/bare.data -- exiter count 100'
	local file
	for file in ours theirs; do
		agrees_with_perf $file vmexit .reason
		agrees_with_perf $file ioport '.port + if .access == "read" then ":PIN" else ":POUT" end'
		agrees_with_perf $file mmio '.mmio + if .access == "read" then ":R" else ":W" end'
	done
	same "$(exit_rows reason,symbol --reason msr,hlt -i "$LAB/bare.data")" 100,hlt,halt 400,msr,read_msr
}

@test "Intel's reasons are named as perf names them, from this kernel's own format" {
	lab 'mkdir -p /out/kvm/kvm_exit; cat /sys/kernel/tracing/events/kvm/kvm_exit/format > /out/kvm/kvm_exit/format'
	printf '%s\n' 1 10 12 30 48 | awk '{ print NR, "100 101 0 kvm_exit isa=1 exit_reason=" $1 }' |
		forge-traces x86_64 "$LAB/kvm/kvm_exit/format" > kvmprof.data
	same "$(exit_rows reason)" 1,CPUID 1,EPT_VIOLATION 1,EXTERNAL_INTERRUPT 1,HLT 1,IO_INSTRUCTION
}

# bats test_tags=every-host
@test "the host's work on an exit stands under the guest's stack that caused it" {
	recorded 'kvmprof record -g --exits -- exiter count 300'
	kvmprof report --format folded | awk '/serve_port/ { all += $NF } /;guest_count;write_port;\[exit: io\];.*;main;serve_port/ { right += $NF }
		END { print right, "of", all; exit all < 50 || right < 0.95 * all }'
	kvmprof report --format folded | grep -E 'guest_count;[a-z_]+;\[exit: [a-z]+\];.*;kvm_vcpu_ioctl;'
	kvmprof stat report --format folded --reason msr | grep -E ';guest_count;read_msr;\[exit: msr\] [0-9]+$'
}

# bats test_tags=every-host
@test "a vCPU pinned beside a busy task waits half its time behind it, and the parts add up" {
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'taskset -c 2 sha1sum /dev/zero & busy=$!; taskset -c 2 exiter spin & trap "kill $busy $!" EXIT
		sleep 0.5; taskset -c 1 kvmprof stat record --duration 3'
	local waiting
	waiting=$(percent '.behind[] | select(.name == "sha1sum") | .ns')
	holds "$waiting >= 42 && $waiting <= 58 && $(percent .guest_ns) >= 38"
	same "$(kvmprof stat report --format json | jq '.vcpus[] | 2 * .elapsed_ns - ([.[] | numbers] | add)' | sort -u)" 0
	holds "$(kvmprof stat report --format json | jq '100 * ([.vcpus[].elapsed_ns] | min) / .elapsed_ns | round') == 100"
	contains "$(kvmprof stat report)" 'of its time behind sha1sum (pid'
}

@test "a vCPU with a quarter of a CPU for its quota is throttled, and one that naps is halted" {
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'taskset -c 2 exiter spin & trap "kill $!" EXIT; echo $! > /sys/fs/cgroup/quarter/cgroup.procs
		sleep 0.5; taskset -c 1 kvmprof stat record --duration 3'
	holds "$(percent .throttled_ns) >= 65 && $(percent .throttled_ns) <= 80"
	recorded 'kvmprof stat record -- exiter nap 200'
	holds "$(percent '.halted_ns + .polling_ns') >= 50"
	same "$(kvmprof stat report --format json | jq -c '.rows[-1] | [.reason, .halted_ns == .total_ns]')" '["hlt",true]'
}

# The task has the least weight, so the vCPU runs whenever its quota allows.
# bats test_tags=every-host
@test "a vCPU is throttled on a busy CPU too, and the task that runs meanwhile is not blamed" {
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'mkdir /sys/fs/cgroup/light; echo 1 > /sys/fs/cgroup/light/cpu.weight
		taskset -c 2 sha1sum /dev/zero & busy=$!; taskset -c 2 exiter spin &
		trap "kill $busy $!; wait; rmdir /sys/fs/cgroup/light" EXIT
		echo $busy > /sys/fs/cgroup/light/cgroup.procs; echo $! > /sys/fs/cgroup/quarter/cgroup.procs
		sleep 0.5; taskset -c 1 kvmprof stat record --duration 3'
	holds "$(percent .throttled_ns) >= 60 && $(percent .throttled_ns) <= 80 && $(percent .waiting_ns) <= 10"
	contains "$(kvmprof stat report)" 'by the cgroup /quarter, which has 25.0ms in each 100ms'
}

# bats test_tags=every-host,gate
@test "a guest that asserts after a storm, faults or runs a bad instruction is located to its line" {
	recorded_failure 'storm 20000'
	same "$(last_exit '.stack[].symbol, .stack[0, 1].srcline')" report_failure check guest_storm "$(line_marked reports)" "$(line_marked asserts)"
	same "$(exit_rows port --port 511)" 20000,0x511
	recorded_failure fault
	same "$(last_exit '.stack[0].srcline, (.fault | .kind, .vector, .error_code, .address)')" "$(line_marked faults)" triple 14 0x2 0x7deadb000
	contains "$(kvmprof stat report --last 1)" "triple fault while taking exception 14 (#PF), error code 0x2"
	recorded_failure undefined
	same "$(last_exit '.stack[0].srcline')" "$(line_marked undefined)"
}

@test "a guest that spins for ever is located to its line after Ctrl-C" {
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'tmux new -d "kvmprof record -g --exits -- exiter spin; tmux wait -S done"
		until pgrep -x exiter > /dev/null; do sleep 0.2; done; sleep 1.5; tmux send-keys C-c; tmux wait done || true'
	same "$(last_exit '.stack[0] | .symbol, .srcline')" guest_spin "$(line_marked spins)"
}

@test "a ring that overflows is reported, and makes no long exit" {
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'exiter storm 1000000000 & storm=$!; trap "kill $storm" EXIT; sleep 0.3
		kvmprof stat record -m 8 -p $storm & until [ -s kvmprof.data ]; do sleep 0.1; done
		sleep 1; kill -STOP $!; sleep 2; kill -CONT $!; sleep 1; kill $!; wait $!'
	same "$(kvmprof stat report --format json | jq -c '[.lost > 1000, ([.rows[].max_ns] | max < 1e9), .vcpus[0].unknown_ns > 1e9]')" '[true,true,true]'
	contains "$(kvmprof stat report)" 'records were lost'
}

# usage: watched SCRIPT     Runs it under stat live. Leaves the view in live.txt, and its recorder's bytes in written.
watched() {
	# shellcheck disable=SC2016 # The lab expands it.
	lab 'kvmprof stat live -d 0.5 --sort symbol,reason,detail,handler --percent-limit 0 > /out/live.txt & live=$!
		trap "kill $live" EXIT
		await() { until (($(grep -c "exits* in" /out/live.txt) >= $1)); do kill -0 $live; sleep 0.2; done; }
		written() { awk "/^wchar/ { print \$2 }" /proc/$(pgrep -o -P $live -x kvmprof)/io; }
		await 2; before=$(written); '"$1"'
		await $(($(grep -c "exits* in" /out/live.txt) + 3)); echo $(($(written) - before)) > /out/written'
}

# The table of halts has no share.
live_counts() {
	awk '$8 == "hlt" { $0 = "- " $0 } $9 ~ /^(io|msr|hlt)$/ { count[$8 "," $9 "," $NF] += $2 }
		END { for (key in count) print count[key] "," key }' "$LAB/live.txt" | sort -t, -k2
}

# The records of one such exit's six tracepoints would take over 500 bytes.
# bats test_tags=every-host
@test "a live view counts a storm's exits in the kernel" {
	watched 'exiter storm 20000 2> /dev/null || true'
	contains "$(live_counts)" 20000,guest_storm,io,hypervisor
	echo "# $(($(cat "$LAB/written") / 20000)) bytes for an exit" >&3
	holds "$(cat "$LAB/written") > 0 && $(cat "$LAB/written") < 200 * 20000"
}

@test "a live view splits a storm's time as a recording does" {
	local guest hypervisor live_guest live_hypervisor
	watched 'kvmprof stat record -o /out/beside.data -- exiter storm 20000 2> /dev/null || true'
	read -r guest hypervisor < <(kvmprof stat report -i "$LAB/beside.data" --format json |
		jq -r '.vcpus[0] | (.guest_ns + .kvm_ns + .hypervisor_ns) as $all | [.guest_ns, .hypervisor_ns] | map(100 * . / $all | round) | @tsv')
	read -r live_guest live_hypervisor < <(awk '$1 ~ /^guest\// && $2 == 0 { guest += $3; hypervisor += $5; all += $3 + $4 + $5 }
		END { printf "%.0f %.0f\n", 100 * guest / all, 100 * hypervisor / all }' "$LAB/live.txt")
	# perf stamps an exit after the counter has, so some of its guest's time is KVM's here.
	holds "($live_hypervisor - $hypervisor) ** 2 <= 5 ** 2 && $live_guest <= $guest + 2 && $live_guest >= $guest - 15"
}

@test "a live view has each exit's function and handler" {
	watched 'exiter count 1000'
	same "$(live_counts)" 1,guest_count,io,hypervisor 1000,halt,hlt,hypervisor 4000,read_msr,msr,kernel \
		1000,read_port,io,hypervisor 3000,write_port,io,hypervisor
}

@test "a Linux guest's exits have its kernel's functions, its processes and their stacks" {
	local pid
	pid=$(guest_pid web)
	lab "guest web run 'exec varied'"
	while_running "$pid" 'kvmprof record -g --exits --duration 2; kvmprof stat live -n 1 --msr TSC_DEADLINE > /out/live.txt'
	lab "guest web run ''"
	holds "$(exit_rows vm,guest-comm,symbol --msr TSC_DEADLINE --guest-comm varied --symbols native_write_msr | cut -d, -f1) >= 50"
	kvmprof stat report --format folded | grep -E '^web;varied;_start;.*;asm_sysvec_apic_timer_interrupt;.*;lapic_next_deadline;.*\[exit: msr\] '
	contains "$(cat "$LAB/live.txt")" 'web msr write TSC_DEADLINE native_write_msr'
}
