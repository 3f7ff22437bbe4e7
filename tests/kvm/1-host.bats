#!/usr/bin/env bats
# The recorder on a real KVM host, before any guest runs.
# shellcheck disable=SC2016 # The scripts are expanded in the lab.
load lab

# bats test_tags=gate
@test "with no KVM, no VM or no privilege, record says what to do" {
	run -1 lab 'unshare -m sh -c "mount -t tmpfs none /dev; mount -t tmpfs none /sys/class/misc; kvmprof record --duration 1"'
	contains "$output" "this host has no KVM"
	run -1 lab 'kvmprof record --duration 1'
	contains "$output" "no VM is running"
	run -1 lab 'cp $(command -v kvmprof) .; setpriv --reuid 65534 ./kvmprof record -o /dev/null -- true'
	contains "$output" "Run as root (sudo), or lower the sysctl kernel.perf_event_paranoid"
	run -1 lab 'kvmprof record --no-stacks -e cycles:p -- true'
	contains "$output" "cycles:p will have no samples of guests"
	contains "$output" "no hardware counter"
}

@test "the recorder stops before the disk is full" {
	run -0 recorded 'mkdir small; mount -t tmpfs -o size=3M tmpfs small; trap "umount small" EXIT
		kvmprof record --no-stacks -e "raw_syscalls:*" -o small/file -- dd if=/dev/zero of=/dev/null bs=1 count=30000 2>&1
		df --output=avail small; cp small/file kvmprof.data'
	contains "$output" "is nearly full"
	holds "${lines[-1]} >= 100"
	same "$(kvmprof info --format json | jq '.complete and .samples > 1000')" true
}

# bats test_tags=every-host,gate
@test "tracepoints are recorded at every hit, and print as in perf" {
	recorded 'kvmprof record --no-stacks -e kvm:kvm_exit,kvm:kvm_userspace_exit -- testprog 1 1 300'
	kvmprof script --event kvm:kvm_userspace_exit | grep -o 'reason .*' > ours
	perf script -i kvmprof.data | grep kvm_userspace_exit | grep -o 'reason .*' > perfs
	diff ours perfs
	same "$(grep -c KVM_EXIT_HLT ours)" "$(kvmprof script --event kvm:kvm_exit | grep -c 'reason hlt')"
	holds "$(wc -l < ours) > 5"
}

@test "a module that is loaded during the recording is named" {
	recorded 'kvmprof record -- sh -c "sleep 3; modprobe algif_hash; modprobe wp512; timeout 6 workload; true"'
	holds "$(count dso,symbol '\[wp512\],wp512_process_buffer') > 100"
	same "$(count dso,symbol '\[wp512\],0x.*')" 0
}

# bats test_tags=every-host
@test "a tracepoint's kernel pointers print as function and module" {
	recorded 'modprobe algif_hash; modprobe wp512; kvmprof record --no-stacks -e kmem:kmalloc -- sh -c "testprog 1 1 1; timeout 1 workload; true"'
	kvmprof script -F trace | grep -o '^call_site=.* ptr=' | sort -u > sites
	grep -E '^call_site=kvm_[a-z_]+\+0x[0-9a-f]+ \[kvm\] ptr=' sites
	grep -E '^call_site=load_elf_[a-z]+\+0x[0-9a-f]+ ptr=' sites
	same "$(grep -c '^call_site=0x' sites)" 0
}

@test "kcore gives perf's instructions, and the recording keeps the kernel's variables" {
	run -0 recorded 'kvmprof record --no-stacks -d -e cpu-clock:k -- dd if=/dev/urandom of=/dev/null bs=64k count=400 status=none
		for tool in kvmprof perf; do $tool script -i kvmprof.data -F ip,insn -S chacha_permute > /out/$tool.txt; done
		grep -w jiffies_64 /proc/kallsyms'
	holds "$(grep -c insn: "$LAB/kvmprof.txt") > 20"
	diff "$LAB/perf.txt" "$LAB/kvmprof.txt"
	# No software event has a kernel's data address, so one is written into the first sample, as its fifth word.
	local at=$((0x$(kvmprof script -D | awk '/PERF_RECORD_SAMPLE/ && !seen++ { print substr($2, 3) }') + 32))
	printf '%b' "$(fold -w2 <<< "${lines[0]%% *}" | tac | sed 's/^/\\x/' | tr -d '\n')" | dd of=kvmprof.data bs=1 seek=$at conv=notrunc
	same "$(count data-symbol 'jiffies(_64)?')" 1
}
