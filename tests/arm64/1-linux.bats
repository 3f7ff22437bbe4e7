#!/usr/bin/env bats
# Linux guests of an arm64 host. The truth is each guest's own kallsyms, and its programs' source.
load arm64

setup() {
	enter_own_directory
	NAME=$(other_guest)
	PID=$(guest_pid "$NAME")
}

# bats test_tags=every-host
@test "a guest's kernel and modules are named as its kallsyms has them, and its stacks are whole" {
	is_named_and_whole "$NAME"
	same "$(kvmprof report --format csv --sort symbol | grep -cE ',"?(\$|\.L|L0)')" 0
}

@test "KVM's own work for a guest is the host's, with its stack, and no tracepoint's sample is the guest's" {
	set_work "$NAME" 'exec slowness naps 100'
	while_running "$PID" "kvmprof record -p $PID --duration 4"
	kvmprof report --host --format folded > folded.txt
	holds "$(stacks '.*;kvm_cpu_exec;(.*;)?el0t_64_sync;.*;kvm_arch_vcpu_ioctl_run;.*kvm_vcpu_(wfi|halt)(;.*)?') > 50"
	while_running "$PID" "kvmprof record -e kvm:kvm_vcpu_wakeup -p $PID --duration 1"
	holds "$(count machine host) > 10 && $(count machine "$NAME") == 0"
}

@test "Python's and Go's own functions are named, in their services" {
	set_work "$NAME" "mkdir -p /cg; mount -t cgroup2 none /cg; mkdir -p /cg/py.service /cg/go.service; \
		sh -c \"echo 0 > /cg/go.service/cgroup.procs; exec app\" & echo 0 > /cg/py.service/cgroup.procs; \
		/usr/bin/python3.11 /bin/app.py | { grep -q warm && echo \"<0>warm\" > /dev/kmsg; }"
	while_running "$PID" "timeout 90 sh -c 'until grep -q warm /run/$NAME.log; do sleep 1; done'
		kvmprof record -F 300 -p $PID --duration 25"
	kvmprof report --guest-cgroup py.service --format folded | sed -E "s/;$INTERRUPT(;.*)? ([0-9]+)\$/ \5/" > folded.txt
	most 90 '.*;checksum(;.*)?' '.*'
	most 99 '.*;_start;.*;<module>;main;Server.handle(;Server.descend){0,3};checksum(;.*)?|.*;Thread.run;.*background;.*batches;.*größe;checksum(;.*)?' \
		'.*;checksum(;.*)?'
	kvmprof report --guest-cgroup go.service --format folded | sed -E "s/;$INTERRUPT(;.*)? ([0-9]+)\$/ \5/" > folded.txt
	most 99 '.*;app;runtime.goexit;runtime.main;main.main;main.handle;main.checksum(;.*)?' '.*;main.checksum(;.*)?'
	most 90 '.*;app;(runtime.goexit;(runtime.main;main.main;main.handle|runtime.(gcBgMarkWorker|bgsweep|bgscavenge|gcenable)[^;]*)|runtime.(mstart|mcall|morestack))(;.*)?' '.*'
	same "$(rows srcline --symbols main.checksum | sort -nr | head -n 1 | grep -c 'app.go:')" 1
}

@test "ps and --off-cpu tell what each thread waits for, and explain finds the task that takes the vCPU's CPU" {
	set_work "$NAME" 'exec slowness waits 1'
	lab "trap 'kill -STOP $PID' EXIT; kill -CONT $PID; sleep 2; kvmprof ps -p $PID --stacks --format json" > ps.json
	same "$(jq -r '.[0].threads[] | select(.exe == "/bin/slowness") |
		"\(.comm) \(.wait) \([.stack[].symbol | select(test("^(await_|take_turns|idle$|main$|\\[cut)"))] | join(" "))"' ps.json)" \
		'on-timer timer take_turns main' 'idler event idle' 'on-mutex lock await_mutex' 'on-socket network await_bytes' 'on-pipe pipe await_bytes'
	same "$(jq -c '.[0].threads[] | select(.tid == 2) | [.stack[].symbol]' ps.json)" '["kthreadd","ret_from_fork"]'
	while_running "$PID" "kvmprof record --off-cpu -p $PID --duration 4"
	contains "$(kvmprof report --off-cpu --format folded)" ';await_mutex;'
	set_work "$NAME" 'exec slowness compute'
	lab "taskset -c 1 sha256sum /dev/zero & trap 'kill \$!; taskset -apc 0,1 $PID > /dev/null; kill -STOP $PID' EXIT
		taskset -apc 1 $PID > /dev/null; kill -CONT $PID; taskset -c 0 kvmprof explain -p $PID --duration 5 --format json" > explain.json
	jq -r '.findings[] | "# \(.share * 100 | round)% \(.cause): \(.evidence)"' explain.json >&3
	contains "$(jq -r '.findings[] | select(.cause == "host-cpu-contention" and .share > 0.3) | .evidence' explain.json)" sha256sum
}

@test "exits have their devices, registers and waits, and a vCPU's time adds up" {
	# shellcheck disable=SC2016 # The guest expands it.
	set_work "$NAME" 'while :; do echo > /dev/ttyAMA0; usleep 20000; done'
	while_running "$PID" "kvmprof stat record -p $PID --duration 4; kvmprof stat live -p $PID -n 1 -d 2 > /out/live.txt; kvmprof top -p $PID -n 2 > /out/top.txt"
	grep -E 'DABT_LOW +write [^ ]*pl011.* pl011_[a-z_]+$' "$LAB/live.txt"
	contains "$(cat "$LAB/top.txt")" "; % of their vCPUs' time"
	same "$(grep -i 'warning\|lost' "$LAB/top.txt")" ''
	kvmprof stat report --sort reason,target,handler --format csv > exits.csv
	grep -E 'DABT_LOW,write [^,]*pl011[^,]*,hypervisor' exits.csv
	grep -E 'WFx,WFI,kernel' exits.csv
	contains "$(kvmprof stat report --event mmio)" 0x9000000
	kvmprof stat report --format json | jq -e '.vcpus[0] | .vcpu == 0 and .guest_ns > 0 and .kvm_ns > 0 and .hypervisor_ns > 0 and
		.halted_ns > 0 and .unknown_ns < 100000000 and ([to_entries[] | select(.key | test("^(guest|kvm|hypervisor|polling|halted|stopped|waiting|throttled|paging|unknown)_ns")) | .value] | add) > 3900000000'
}

@test "perf's recording is named by the guest's kallsyms or its Image, compressed or not, and not by another boot's" {
	local image kallsyms=$LAB/guestmount/$PID/proc/kallsyms
	image=$KERNELS/boot/vmlinuz-$(cat "$KERNELS/$NAME")
	set_work "$NAME" 'while :; do ls -lR /usr /sys/devices; done > /dev/null'
	while_running "$PID" "perf kvm --host --guest -o kvmprof.data record -q -B -N -e cpu-clock -F 999 -p $PID -- sleep 5"
	rows dso,symbol --guest --guestkallsyms "$kallsyms" | grep -F guest.kernel > truth.txt
	holds "$(wc -l < truth.txt) > 100"
	gzip -1 < "$image" > Image.gz
	for image in "$image" Image.gz; do
		same "$(rows dso,symbol --guest --guestvmlinux "$image" | grep -F guest.kernel)" "$(cat truth.txt)"
	done
	perl -pe 's/^(ffff....)/sprintf("%x", hex($1) - 3)/e' "$kallsyms" > elsewhere
	perl -pe 'no warnings; s/^(ffff\w+)/sprintf("%x", hex($1) + 0x200000)/e' "$kallsyms" > nearby
	for kallsyms in elsewhere nearby; do
		contains "$(kvmprof report --guestkallsyms $kallsyms)" "$kallsyms is from another boot"
		same "$(rows dso,symbol --guest --guestkallsyms $kallsyms | grep -cF guest.kernel)" 0
	done
}
