#!/usr/bin/env bats
# Throttling, from recordings with the notes of docs/format.md. tests/kvm has the kernel's own.
# bats file_tags=reading
load ../helpers
load traces

# usage: cgroup NUMBER PATH     It has 25 ms in each 100.
cgroup() {
	echo "-2 v note 22 4:1 4:$1 8:25000000 8:100000000 s:$2"
}

# usage: member TID [CGROUP...]
member() {
	local numbers=("${@:2}")
	echo "-2 v note 22 4:2 4:$1 ${numbers[*]/#/4:}"
}

# usage: reading TIME CGROUP NR_THROTTLED MICROSECONDS
reading() {
	echo "$1 v note 22 4:3 4:$2 8:$3 8:$(($4 * 1000))"
}

# usage: preempted FROM UNTIL [TID CPU [PREEMPTOR]]     The vCPU leaves its guest for that time.
preempted() {
	local vcpu="100 ${3:-101} ${4:-0}" preemptor=${5:-7}
	echo "$1 $vcpu kvm_exit isa=1 exit_reason=1 vcpu_id=$((${3:-101} - 101))"
	echo "$1 $vcpu switch $preemptor $preemptor preempted"
	echo "$2 $preemptor $preemptor ${4:-0} switch ${vcpu% *}"
	echo "$2 $vcpu kvm_entry vcpu_id=$((${3:-101} - 101))"
}

# In each of three periods: 4 ms behind a task, 68 ms throttled, and 3 ms more behind that task.
busy_cpu() {
	local start
	printf '%s\n' '0 7 7 1 comm backup' '3000 v kvm_entry'
	for start in 0 100000 200000; do
		preempted $((start + 10000)) $((start + 14000))
		preempted $((start + 32000)) $((start + 103000))
	done
}

# usage: readings CGROUP OFFSET     They follow each end of a period by that time.
readings() {
	local period
	reading -1 "$1" 0 0
	for period in 1 2 3; do reading $((period * 100000 + $2)) "$1" $period $((period * 68000)); done
	reading 500000 "$1" 3 204000
}

in_order() {
	sort -s -n -k1,1 | traces
}

preemptors() {
	stat_json -c '.vcpus[0].behind | map([.name, .ns / 1000])'
}

@test "on a busy CPU the time that cpu.stat counts is throttled, and only the rest is laid to a task" {
	local offset
	for offset in 1000 5000 12000 50000 99000; do
		{ cgroup 1 /web; member 101 1; busy_cpu; readings 1 $offset; } | in_order
		same "$(vcpu_times)" 'elapsed 300000' 'guest 75000' 'waiting 21000' 'throttled 204000'
		same "$(preemptors)" '[["backup",21000]]'
	done
	contains "$(kvmprof stat report)" \
		'was throttled 68.0% of its time by the cgroup /web, which has 25.0ms in each 100ms, and waited 7.0% of its time behind backup (pid 7).'
}

@test "the quota of a cgroup further up throttles too, and is the one that is named" {
	{ cgroup 1 /slice/web; cgroup 2 /slice; member 101 1 2; busy_cpu; reading -1 1 0 0; readings 2 50000; } | in_order
	contains "$(kvmprof stat report)" 'was throttled 68.0% of its time by the cgroup /slice,'
}

@test "cpu.stat counts two vCPUs twice on two CPUs, and once on one" {
	local cpu
	for cpu in 0 1; do
		{
			cgroup 1 /web; member 101 1; member 102 1; reading -1 1 0 0
			echo '0 v kvm_entry'; echo "0 100 102 $cpu kvm_entry vcpu_id=1"
			preempted 30000 103000
			preempted 30000 103000 102 $cpu
			reading 150000 1 1 $((70000 * (cpu + 1)))
		} | in_order
		same "$(stat_json -c '[.vcpus[] | .throttled_ns / 1000, .waiting_ns / 1000]')" '[70000,3000,70000,3000]'
	done
}

@test "a vCPU within its quota, or with none, is not throttled however long it waits" {
	{ cgroup 1 /web; member 101 1; busy_cpu; reading -1 1 9 900; reading 400000 1 9 900; } | in_order
	same "$(vcpu_times)" 'elapsed 300000' 'guest 75000' 'waiting 225000'
	{ member 101; echo '0 v kvm_entry'; preempted 1000 50000 101 0 0; } | in_order
	same "$(vcpu_times)" 'elapsed 50000' 'guest 1000' 'waiting 49000'
}

@test "waits after the last reading of a throttled cgroup are unknown, and blame no task" {
	{ cgroup 1 /web; member 101 1; busy_cpu; reading -1 1 0 0; reading 105000 1 1 68000; } | in_order
	same "$(vcpu_times)" 'elapsed 300000' 'guest 75000' 'waiting 7000' 'throttled 68000' 'unknown 150000'
}

@test "a recording without quotas says that a wait may be for one" {
	busy_cpu | in_order
	contains "$(kvmprof stat report)" 'behind backup (pid 7), or for a CPU quota, which this recording cannot tell apart.'
}
