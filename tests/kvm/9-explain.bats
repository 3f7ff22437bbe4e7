#!/usr/bin/env bats
# Each cause of slowness is planted in a real guest, and explain must put it first and name what is behind it.
load lab
load work
load slowness

setup() {
	enter_own_directory
	NEW=$(guest_pid new)
}

# usage: explained PID [SETUP [CLEANUP]]     Leaves explain.json and kvmprof.data.
# With APART set, kvmprof runs on the host CPU that the guests never get.
explained() {
	while_running "$1" "trap '${3:-:}; kill -STOP $1' EXIT; ${2:-:}; sleep 2
		apart() (echo 0 > /sys/fs/cgroup/cgroup.procs; exec taskset -c 0 \"\$@\")
		${APART:+apart} kvmprof explain -p $1 --duration ${DURATION:-6} --disk-time 0 --save kvmprof.data --format json > /out/explain.json"
	mv "$LAB/explain.json" .
	jq -r '.findings[] | "# \(.share * 100 | round)% \(.cause): \(.evidence)"' explain.json >&3
}

# usage: comes_first CAUSE WORDS...     Its evidence has all of the words.
comes_first() {
	local words
	same "$(jq -r '.findings[0].cause' explain.json)" "$1"
	for words in "${@:2}"; do contains "$(jq -r '.findings[0].evidence' explain.json)" "$words"; done
}

# usage: hogs CPU     A script that keeps a host CPU busy.
hogs() {
	echo "for i in 1 2 3; do taskset -c $1 timeout 100 sha256sum /dev/zero > /dev/null & done"
}

@test "a healthy guest has only its own code, and an idle one nothing" {
	set_slow_work new 'exec slowness compute'
	explained "$NEW"
	same "$(jq -c '[.findings[].cause], .cannot_tell' explain.json)" '["guest-code"]' '[]'
	comes_first guest-code 'slowness in /slow.service' 'in compute'
	set_slow_work new 'exec sleep 1000'
	run -0 lab "trap 'kill -STOP $NEW' EXIT; kill -CONT $NEW; kvmprof explain --domain new --disk-time 0"
	contains "$output" 'No finding: new'
}

@test "host-cpu-contention names the host's task" {
	set_slow_work new 'exec slowness compute'
	explained "$NEW" "taskset -apc 2 $NEW > /dev/null; $(hogs 2)" "kill \$(jobs -p); taskset -apc 1-2 $NEW > /dev/null"
	comes_first host-cpu-contention 'behind sha256sum (pid'
}

@test "cpu-quota names the cgroup" {
	set_slow_work new 'exec slowness compute'
	explained "$NEW" "echo $NEW > /sys/fs/cgroup/quarter/cgroup.procs" "echo $NEW > /sys/fs/cgroup/jobs/cgroup.procs"
	comes_first cpu-quota 'the cgroup /quarter, which has 25.0ms in each 100ms'
}

@test "disk-throttle names the disk and dd, whose waiting lies under its read's whole stack" {
	set_slow_work new "$(read_for_ever vdb)"
	APART=1 DURATION=10 explained "$NEW" 'virsh -q blkdeviotune new vdb --read-iops-sec 10 --live' 'virsh -q blkdeviotune new vdb --read-iops-sec 0 --live'
	comes_first disk-throttle 'Its disk vdb' 'at its limit of read_iops_sec=10' 'dd in /slow.service, in read'
	kvmprof report --off-cpu --guest-comm dd --format folded > folded.txt
	most 90 'new;dd;\[dd\];__libc_start_main;__libc_start_call_main;(\[dd\];)+read;entry_SYSCALL_64[^[]*;ksys_read;[^[]*;blkdev_read_iter;[^[]*' '.*'
	holds "$(count wait disk --off-cpu --guest-comm dd) >= 100"
	same "$(kvmprof stat report --format json | jq -c '.disks[] | select(.disk == "vdb") |
		[(.reads / .elapsed_ns * 1e9 | . > 9 and . < 11), .bytes_read / .reads, (.mean_latency_ns / 1e6 | . > 80 and . < 105), .limits]')" \
		'[true,4096,true,{"read_iops_sec":10}]'
	contains "$(kvmprof stat report --format csv --sort device,access)" ',virtio-blk vdb,write'
}

# A disk of the host's that takes 20 ms for each request.
SLOW_DEVICE='[ -b /dev/nullb0 ] || modprobe null_blk nr_devices=2 gb=1 memory_backed=1 irqmode=2 completion_nsec=20000000'

@test "disk-latency names a disk that was plugged in" {
	lab "$SLOW_DEVICE; kill -CONT $NEW; virsh -q attach-disk new /dev/nullb0 vdc --cache none --live"
	set_slow_work new "until [ -b /dev/vdc ]; do sleep 1; done; $(read_for_ever vdc)"
	explained "$NEW" 'sleep 3'
	comes_first disk-latency 'Its disk vdc' 'has no limit' 'dd in /slow.service, in read'
	contains "$(kvmprof stat report --format csv --sort device)" ',virtio-blk vdc'
}

@test "exit-storm names the device and the function" {
	set_slow_work new 'exec slowness port'
	explained "$NEW"
	comes_first exit-storm 'io exits (write serial)' 'slowness in /slow.service, in write_port'
}

@test "halt-storm names the service, and stat report calls the halts a cost" {
	set_slow_work new 'exec slowness naps 450'
	APART=1 explained "$NEW"
	comes_first halt-storm 'slowness in /slow.service'
	contains "$(kvmprof stat report)" 'Those are a cost, not idleness.'
}

@test "guest-cpu-queue names the service" {
	set_slow_work new 'for i in 1 2 3 4; do slowness compute & done; wait'
	explained "$NEW"
	comes_first guest-cpu-queue 'Most of the waiting was by slowness in /slow.service'
}

@test "lock-holder-preemption names the lock's user and the host's task" {
	local pid vcpus
	pid=$(guest_pid pair)
	set_slow_work pair 'exec slowness spinlock'
	mapfile -t vcpus < <(lab "grep -l KVM /proc/$pid/task/*/comm | cut -d/ -f5 | sort -n")
	APART=1 explained "$pid" "sleep 3; taskset -pc 1 ${vcpus[0]} > /dev/null; taskset -pc 2 ${vcpus[1]} > /dev/null; $(hogs 2)" "kill \$(jobs -p)"
	comes_first lock-holder-preemption 'behind sha256sum (pid' 'most often in futex_wake' 'waiter in /slow.service, in futex_'
}

@test "host-paging is a part of the vCPU's time, and names the guest's function" {
	local pid cgroup=/sys/fs/cgroup/small
	lab "$SLOW_DEVICE; mkswap -q /dev/nullb1; swapon /dev/nullb1; echo +memory > /sys/fs/cgroup/cgroup.subtree_control
		mkdir -p $cgroup; echo 1-2 > $cgroup/cpuset.cpus"
	pid=$(guest_pid swapped)
	set_slow_work swapped 'exec slowness memory 96'
	# The kernel's symbols would be swapped out first, so the limit comes once they have been read.
	DURATION=20 explained "$pid" "sleep 4; { until [ -e kvmprof.data ]; do sleep 0.5; done; echo 80M > $cgroup/memory.high; } & sleep 1" \
		"echo max > $cgroup/memory.high"
	comes_first host-paging 'slowness in /slow.service, in go_round'
	holds "$(kvmprof stat report --format json | jq '.vcpus[0] | 100 * .paging_ns / .elapsed_ns | round') > 30"
}
