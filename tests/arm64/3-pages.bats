#!/usr/bin/env bats
# Guests with each size of page and of address.
load arm64

@test "16 KiB pages" {
	is_named_and_whole 6.12-16k
}

@test "64 KiB pages and 52-bit addresses" {
	is_named_and_whole 6.1-64k
}

@test "39-bit addresses, with neither BTF nor KALLSYMS_ALL: names and the kernel's stacks" {
	local pid
	pid=$(guest_pid 6.1-bare)
	while_running "$pid" "kvmprof record -p $pid --duration 5"
	kallsyms_with_trampoline "$pid" > kallsyms
	IN_MODULE=0 names_match_kallsyms 6.1-bare kallsyms
	kvmprof report --guest --format folded > folded.txt
	most 99 '.*;el0t_64_sync;.*;ksys_write;vfs_write;.*;wp512_process_buffer' '.*;wp512_process_buffer'
}

@test "KPTI on two vCPUs, whose interrupts to each other are writes to a system register" {
	is_named_and_whole kpti
	same "$(stacks '.*;\[cut\];.*;tramp_[a-z]*')" 0
	holds "$(stacks '.*;main;.*;tramp_exit') > 5 * $(stacks 'kpti;workload;\[cut\];tramp_exit')"
	set_work kpti 'while :; do taskset 1 true; taskset 2 true; done'
	while_running "$PID" "kvmprof stat record -p $PID --duration 3"
	contains "$(kvmprof stat report --event msr)" ICC_SGI1R_EL1
	same "$(kvmprof stat report --format json | jq -c '[.vcpus[].vcpu]')" '[0,1]'
}
