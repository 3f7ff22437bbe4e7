#!/usr/bin/env bats
# The oldest and the newest kernel that Debian has, and those that others build, as guests; and the oldest as a host.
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

# The assembly that copies to and from programs makes no frame, so RBP alone would skip its caller.
copies_have_their_callers() {
	local copy='.*;(copy_user_[a-z_]+|rep_movs_alternative)'
	holds "$(stacks "$copy") > 0"
	same "$(stacks ".*;(copyin|copyout|_copy_(to|from)_(iter|user)|\[cut\]);[^;]*" <(grep -E "^$copy [0-9]+\$" folded.txt))" "$(stacks "$copy")"
}

@test "a guest with frame pointers, as Ubuntu's has, is named and followed, also without RSP" {
	PID=$(guest_pid ubuntu microvm)
	is_named_and_followed ubuntu "$PID"
	copies_have_their_callers
	while_running "$PID" "kvmprof record -p $PID --duration 4 --sampler intel"
	FLOOR=90 WORK_FLOOR=95 workload_is_followed ubuntu workload
	copies_have_their_callers
}

@test "a guest with neither BTF nor all of kallsyms, as Firecracker's, has kernel names and stacks, also without RSP" {
	local sampler
	PID=$(guest_pid microvm)
	for sampler in '' '--sampler intel'; do
		run -0 while_running "$PID" "kvmprof record -p $PID --duration 4 $sampler"
		contains "$output" 'microvm: its samples will have no processes or user stacks: its kernel was built without CONFIG_KALLSYMS_ALL'
		IN_MODULE=0 names_match_kallsyms microvm "$LAB/guestmount/$PID/proc/kallsyms"
		kvmprof report --guest --format folded > folded.txt
		most 99 ".*;\[cut\];[^;]*;$SYSCALL;.*;ksys_(read;vfs_read;.*;chacha_permute|write;vfs_write;.*;wp512_process_buffer)" \
			'.*;(chacha_permute|wp512_process_buffer)'
	done
}

@test "a guest that UEFI has booted is named and followed" {
	PID=$(guest_pid uefi)
	is_named_and_followed uefi "$PID"
	contains "$(cat "$LAB/guestmount/$PID/sys/firmware")" efi
}

# This one has ORC. Its BTF is spoilt in its memory.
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
