#!/usr/bin/env bats
# The oldest and the newest kernel that Debian has, as guests; and the oldest as a host.
load lab

teardown() {
	retry_after_crash
	[ -z "${PID:-}" ] || lab "kill -KILL $PID"
}

@test "a 5.10 guest is named and followed, also without RSP" {
	PID=$(guest_pid oldest newest)
	is_named_and_followed oldest "$PID"
	while_running "$PID" "kvmprof record -p $PID --duration 4 --sampler intel"
	FLOOR=90 WORK_FLOOR=95 workload_is_followed oldest workload
	holds "$(stacks '.*;asm_sysvec_apic_timer_interrupt;.*;hrtimer_interrupt(;.*)?') > 0"
}

@test "a guest with Debian's newest kernel is named and followed, also without RSP" {
	PID=$(guest_pid newest)
	is_named_and_followed newest "$PID"
	while_running "$PID" "kvmprof record -p $PID --duration 4 --sampler intel"
	FLOOR=90 WORK_FLOOR=95 workload_is_followed newest workload
}

# Debian has no kernel without BTF, so this guest's is spoilt in its memory.
@test "a guest with no BTF keeps its kernel's names and stacks, and record, list and doctor say what it lacks" {
	local lack='untyped: its samples will have no processes or user stacks: its kernel has no BTF'
	PID=$(guest_pid untyped)
	lab "ram=\$(find /proc/$PID/fd -lname '*memfd*')
		head -c 64M \$ram | LC_ALL=C grep -aobP '\x9f\xeb\x01\x00\x18\x00{7}' | cut -d: -f1 > places
		while read -r at; do printf x | dd of=\$ram bs=1 seek=\$at conv=notrunc status=none; done < places"
	run -0 while_running "$PID" "kvmprof record -p $PID --duration 3"
	contains "$output" "$lack"
	contains "$output" "without process or user stack (the guest's kernel does not describe its tasks)"
	kvmprof report --guest --format folded > folded.txt
	most 99 ".*;\[cut\];[^;]*;$SYSCALL;ksys_read;vfs_read;.*;chacha_permute" '.*;chacha_permute'
	contains "$(lab 'kvmprof list')" "$lack"
	contains "$(lab 'kvmprof doctor --connect test:///default')" "$lack"
}

# bats test_tags=old-host
@test "a host that cannot run the sampler names its guests' kernels, and record, list and doctor say what it lacks" {
	local lack='the types of KVM'
	PID=$(guest_pid db)
	run -0 while_running "$PID" "kvmprof record -p $PID --duration 3"
	names_match_kallsyms db "$LAB/guestmount/$PID/proc/kallsyms"
	contains "$output" "$lack"
	contains "$(lab 'kvmprof list 2>&1')" "$lack"
	contains "$(lab 'kvmprof doctor --connect test:///default')" "$lack"
}
