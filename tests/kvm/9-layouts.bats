#!/usr/bin/env bats
# Guests whose RAM is not one block of QEMU's. tinyvmm stands in for the hypervisors that Debian has no package of.
load lab

teardown() {
	retry_after_crash
	[ -z "${PID:-}" ] || lab "kill -KILL $PID"
}

# usage: without_bpf COMMAND
without_bpf() {
	lab "setpriv --bounding-set -bpf,-sys_admin --inh-caps -all $1"
}

@test "Firecracker's and Cloud Hypervisor's merged maps are read by KVM's slots, and without BPF by a guess that is verified" {
	PID=$(guest_pid firecracker crosvm)
	is_named_and_followed firecracker "$PID"
	same "$(kvmprof info --format json | jq -r '.machines[-1].id')" firecracker
	without_bpf 'kvmprof guestmount /out/guessed'
	diff <(cut -d' ' -f1,6 "$LAB/guestmount/$PID/proc/modules") <(cut -d' ' -f1,6 "$LAB/guessed/$PID/proc/modules")
}

@test "crosvm's small first maps are read by KVM's slots, and without BPF list says what failed" {
	PID=$(guest_pid crosvm)
	is_named_and_followed crosvm "$PID"
	contains "$(without_bpf 'kvmprof list')" 'crosvm: no x86-64 Linux kernel was found in the usual layouts of RAM, and KVM cannot be asked for the true one (no permission'
}

# A new process takes its memory from the highest zone, which is all plugged in.
@test "130 DIMMs, virtio-mem, and a DIMM that is plugged in during the recording cost no stack" {
	PID=$(guest_pid dimms huge)
	# shellcheck disable=SC2016 # The guest expands it.
	lab 'guest dimms run "insmod /mods/virtio_mem.ko; sleep 2; exec workload"'
	while_running "$PID" "kvmprof record -p $PID -- sh -c 'sleep 3
		printf \"%s\\n\" \"object_add memory-backend-ram,id=late,size=256M\" \"device_add pc-dimm,memdev=late,addr=0x180000000\" 1<> /run/monitor.in
		sleep 2; guest dimms run \"grep MemTotal /proc/meminfo | sed s/^/\\<0\\>/ > /dev/kmsg; exec workload\"; kill -CONT $PID; sleep 4'
		grep -o 'MemTotal.*' /run/dimms.log > /out/total"
	holds "$(awk '{ print $2 }' "$LAB/total") > 800000"
	names_match_kallsyms dimms "$LAB/guestmount/$PID/proc/kallsyms" --guest-comm workload
	workload_is_followed dimms workload
	holds "$(rows guest-pid --guest-comm workload | wc -l) == 2"
	same "$(kvmprof info --format json | jq -c .dropped)" '[]'
}

@test "a guest in huge pages is named and followed, and has its UUID as Proxmox gives it" {
	PID=$(guest_pid huge)
	is_named_and_followed huge "$PID"
	same "$(kvmprof info --format json | jq -r '.machines[-1].uuid')" 0a1b2c3d-0000-4000-8000-000000000100
}

# QEMU moves an AMD guest's high RAM there if its address space would reach the hole below.
@test "a guest whose high RAM lies at 1 TiB is named and followed" {
	PID=$(guest_pid terabyte)
	contains "$(cat "$LAB/guestmount/$PID/proc/iomem")" '10000000000-1001fffffff : System RAM'
	is_named_and_followed terabyte "$PID"
}
