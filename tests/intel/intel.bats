#!/usr/bin/env bats
# A real kvm_intel, under Bochs. One boot runs tests/intel/job, and these tests read what it left.
load ../helpers
load ../selftests
load ../stacks

# The guest has another kernel than the host. It makes thunks against Indirect Target Selection only with eIBRS.
setup_file() {
	local lab=$ROOT/build/lab host=${LAB_KERNEL#intel-} guest=6.1-cloud
	export OUT=${INTEL_RESULTS:-$BATS_FILE_TMPDIR/out}
	[ ! -e "$OUT/job.status" ] || return 0
	[ "$host" != 6.1 ] || guest=6.12-cloud
	mkdir -p "$OUT/bin"
	cp "$BATS_TEST_DIRNAME/job" "$OUT"
	cp "$ROOT/${BUILD:-build}/kvmprof" "$lab"/programs/{testprog,exiter,tinyvmm} "$SELFTESTS"/6.1/planted-{A2,A3,L1} "$OUT/bin"
	strip -g "$OUT/bin/kvmprof"
	ln -s "$lab/modules/$host.ko" "$OUT/kvmprof_vmcs.ko"
	ln -s "$lab/kernels/boot/vmlinuz-$(cat "$lab/kernels/$guest")" "$OUT/guest.kernel"
	ln -s "$lab/guest-$guest.cpio" "$OUT/guest.cpio"
	echo 'pti=on spectre_v2=eibrs indirect_target_selection=force mds=off' > "$OUT/guest.flags"
	"$ROOT/tests/lab/intel" "$host" "$OUT" || { tail -n 30 "$OUT"/*.log; false; }
}

# usage: open NAME     Leaves the VM's name in $VM.
open() {
	cp "$OUT/$1.data" kvmprof.data
	VM=$(kvmprof info --format json | jq -r '.machines[-1].name')
	kvmprof report --guest --format folded > folded.txt
}

# usage: verdicts kernel|user     Of the recording that has both kinds of capture.
verdicts() {
	sed -nE "s/.*$1 stacks without.*: ([0-9]+) equal, ([0-9]+) cut, ([0-9]+) wrong/\1 \2 \3/p" "$OUT/exact.log"
}

@test "every kernel sample has the name that the guest's kallsyms gives it, or is in a thunk that the guest has made" {
	local name
	tar -xf "$OUT/truth.tar" proc/kallsyms sys/vulnerabilities
	contains "$(cat sys/vulnerabilities)" 'Aligned branch/return thunks'
	for name in searched exact; do
		open $name
		names_match_kallsyms "$VM" proc/kallsyms >&3
	done
}

@test "with nothing loaded, the stacks of the workload and of a program with threads and no frame pointers are whole" {
	open searched
	threads_are_followed "$VM" 90
	FLOOR=90 WORK_FLOOR=95 workload_is_followed "$VM" workload
}

@test "with the module they are whole too" {
	open exact
	threads_are_followed "$VM" 99
	FLOOR=90 workload_is_followed "$VM" workload
}

@test "without the module, 95% of kernel stacks and 90% of user stacks are the module's, and under 0.1% differ unmarked" {
	local equal cut wrong user_equal user_cut user_wrong
	read -r equal cut wrong < <(verdicts kernel)
	read -r user_equal user_cut user_wrong < <(verdicts user)
	echo "# kernel: $equal equal, $cut cut, $wrong wrong; user: $user_equal equal, $user_cut cut, $user_wrong wrong" >&3
	holds "$equal >= 500 && $equal * 100 >= ($equal + $cut + $wrong) * 95"
	holds "$user_equal >= 1000 && $user_equal * 100 >= ($user_equal + $user_cut + $user_wrong) * 90"
	holds "($wrong + $user_wrong) * 1000 < $equal + $cut + $wrong + $user_equal + $user_cut + $user_wrong"
}

@test "a test program's guest has its stacks, with the module and without" {
	local name
	for name in testprog testprog-module; do
		open $name
		most 99 '[^;]*;[^;]*;guest_main(;guest_(long|short|odd))?' '.*'
		holds "$(stacks '.*;guest_main;guest_odd') > 20"
	done
}

@test "exits are counted exactly, and the last one of a storm has its stack" {
	same "$(kvmprof stat report -i "$OUT/count.data" --format csv --sort symbol,reason,detail --reason IO_INSTRUCTION,MSR_READ,HLT |
		tail -n +2 | cut -d, -f1,7- | sort -t, -k2)" '1,guest_count,IO_INSTRUCTION,write 0x600' 20,halt,HLT,- \
		'80,read_msr,MSR_READ,read TSC_ADJUST' '20,read_port,IO_INSTRUCTION,read 0x511' '60,write_port,IO_INSTRUCTION,write 0x510'
	same "$(cat "$OUT/storm.status")" 1
	same "$(kvmprof stat report -i "$OUT/storm.data" --last 1 --format json | jq -r '.exits[0].stack[].symbol')" report_failure check guest_storm
}

@test "with nothing loaded, a selftest's assertion is located, also in an inlined function, and so is its endless loop" {
	local verdicts
	kvmprof buildid-cache --add "$OUT/bin/planted-A2"
	mapfile -t verdicts < <(kvmprof stat report -i "$OUT/selftests.data" --format json | jq -c '.verdicts[]')
	same "${#verdicts[@]}" 3
	bug_is_located 6.1 A2 "${verdicts[0]}"
	same "$(jq -r '.source, .stack[].symbol' <<< "${verdicts[1]}")" 'PLANT_ASSERTION(3);' vmx_l1_guest_code guest_code
	bug_is_located 6.1 L1 "${verdicts[2]}"
}

@test "doctor says what the module would add until it is loaded, and the kernel logs no fault" {
	contains "$(jq -r '.[] | select(.check == "registers") | .verdict, .remedy' "$OUT/doctor.json")" 'missing Install the package kvmprof-vmcs-dkms'
	same "$(jq -r '.[] | select(.check | test("registers|bpf|guests")) | .verdict' "$OUT/doctor-module.json")" ok ok ok
	run ! grep -E 'kvmprof_vmcs\]|BUG|vmread|vmwrite' "$OUT/dmesg.log"
}
