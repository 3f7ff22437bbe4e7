#!/usr/bin/env bats
# Verdicts, ucalls and stacks, on the kernel's own selftests. The truth is their source.
load lab
load ../selftests

verdicts() {
	kvmprof stat report --format json > report.json
	jq -c ".verdicts[] | ${1:-.}" report.json
}

# usage: all_are_located VERSION     One recording has the fifteen tests. Each leaves its pid.
all_are_located() {
	local choice
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'kvmprof record -- bash -c "for test in '"$SELFTESTS/$1"'/planted-??; do
			\$test &> /dev/null & echo \$! > /out/\${test##*/}.pid
			if [[ \$test == *L? ]]; then until ((\$(cut -d\" \" -f43 /proc/\$!/stat) > 100)); do sleep 0.2; done; kill \$!; fi
			wait \$!
		done; true" 2> /dev/null'
	same "$(verdicts | wc -l)" 15
	for choice in {A,P,C,O,L}{1,2,3}; do
		bug_is_located "$1" "$choice" "$(jq -c ".verdicts[] | select(.vm | test(\"/$(cat "$LAB/planted-$choice.pid")(#|$)\"))" report.json)"
	done
}

# bats test_tags=gate
@test "record prints why a selftest failed, and stat report opens with the same" {
	local line
	line=$(planted_line 6.1 A2)
	run -0 recorded "kvmprof record -- $SELFTESTS/6.1/planted-A2 || echo status \$?"
	contains "$output" 'status 254'
	contains "$output" ", vCPU 0: assertion failed in guest_code at planted.c:$line $line | PLANT_ASSERTION(2);"
	contains "$output" 'Expression: planted_zero + 7 == 42 Message: values 7, 42 Stack: guest_code at'
	same "$(kvmprof stat report | head -n 7)" "$(grep -A6 ^Verdict <<< "$output")"
}

@test "bugs that are planted in a selftest of 6.1 are located, also in a later VM and in a nested guest" {
	all_are_located 6.1
}

@test "so they are in one of 6.12" {
	all_are_located 6.12
}

@test "so they are in one of the newest kernel" {
	all_are_located newest
}

@test "without RSP an assertion has its stack, and a loop that --duration ends has its line" {
	recorded "kvmprof stat record -g --sampler intel -- $SELFTESTS/6.12/planted-A3 &> /dev/null || true"
	bug_is_located 6.12 A3 "$(verdicts)"
	same "$(kvmprof stat report --last 1 --format json | jq -r '.exits[-1].stack[].symbol')" ucall_arch_do_ucall ucall_assert svm_l2_guest_code
	recorded "kvmprof record --sampler intel --duration 4 -- $SELFTESTS/6.12/planted-L1"
	bug_is_located 6.12 L1 "$(verdicts)"
}

@test "ucalls are decoded in --last and in script, with DWARF and without" {
	local version
	strip -g "$SELFTESTS/6.1/planted" -o "$LAB/old"
	strip "$SELFTESTS/newest/planted" -o "$LAB/new"
	recorded "kvmprof stat record -- sh -c '/out/old; /out/new; $SELFTESTS/6.12/planted; $SELFTESTS/newest/guest_print_test'"
	same "$(verdicts)" ''
	kvmprof script | sed -n 's/^ *\([a-z_]*\) .*kvm_exit.* ucall /\1 /p' > ucalls.txt
	for version in old new planted; do
		same "$(sed -n "s/^$version //p" ucalls.txt | sed -n '1,2p; $p')" 'sync("hello", 1)' 'sync("hello", 2)' 'done'
	done
	contains "$(cat ucalls.txt)" 'printf "Got params a = -1 and b = 1"'
	contains "$(cat ucalls.txt)" 'abort: vals.a == vals.b: Expected -1, got 1 instead'
	contains "$(kvmprof stat report --last 1)" 'io, read 0x1000: ucall done'
}

@test "a test's VMs, and vCPUs that share a thread, are told apart; none is halted, and each MSR exit has its MSR" {
	recorded "kvmprof stat record -- $SELFTESTS/6.12/steal_time > /dev/null"
	kvmprof stat report --format json > report.json
	same "$(jq -c '[.vcpus[] | [.vcpu, .halted_ns]]' report.json)" '[[0,0],[1,0],[2,0],[3,0]]'
	recorded "kvmprof stat record -- $SELFTESTS/6.12/userspace_msr_exit_test > /dev/null"
	kvmprof stat report --format json --reason msr --sort vm,msr,handler > report.json
	same "$(jq -c '[.vcpus[].halted_ns] | unique' report.json)" '[0]'
	same "$(jq -c '[.rows[] | select(.msr == null)]' report.json)" '[]'
	holds "$(jq '[.rows[] | select(.handler == "hypervisor") | .count] | add' report.json) >= 17"
	same "$(jq '[.rows[].vm] | unique | length' report.json)" 3
	recorded "kvmprof stat record -- $SELFTESTS/6.12/set_boot_cpu_id"
	same "$(kvmprof stat report --format json | jq -r '.vcpus[] | "\(.vm | sub("guest/[0-9]+"; "vm")) \(.vcpu)"' | xargs)" 'vm 0 vm 1 vm#2 0 vm#2 1 vm#3 0 vm#3 1 vm#4 0 vm#4 1'
}

@test "thirty selftests of 6.12 get no verdict, and 99% of each one's guest samples and exits have whole, named stacks" {
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'kvmprof record --exits -- bash -c "grep -v ^# $LAB_SOURCE/selftests | while read -r name flags; do
			$LAB_BUILD/selftests/6.12/\$name \$flags &> /dev/null < /dev/null & pid=\$!; wait \$pid; echo \$pid \$name \$?
		done > /out/tests.txt"'
	same "$(verdicts)" ''
	kvmprof stat report --format folded > all.txt
	kvmprof report --guest --format folded >> all.txt
	# A test may fork, so a VM is of the last test that started before it.
	# shellcheck disable=SC2016 # It is awk's.
	run -0 awk 'NR == FNR { pid[++tests] = $1; name[tests] = $2; status[tests] = $3; next }
		{ test = tests; while (pid[test] > substr($0, 7) + 0) test--; count = $NF; all[test] += count }
		{ sub(/^[^;]*;[^;]*;/, ""); sub(/;\[exit: [^]]*\]/, "") }
		!/\[/ { whole[test] += count }
		END {
			for (test in name) print name[test], whole[test] + 0, "of", all[test] + 0,
				status[test] || !all[test] || whole[test] < 0.99 * all[test] ? "FALLS SHORT" : ""
		}' "$LAB/tests.txt" all.txt
	echo "# $(awk '{ whole += $2; all += $4 } END { print whole, "of", all, "in", NR, "tests" }' <<< "$output")" >&3
	same "$(grep SHORT <<< "$output")" ''
	holds "${#lines[@]} >= 30"
}

# usage: booted WORD [FLAG...]     The multiboot program, under QEMU.
booted() {
	recorded "kvmprof record ${*:2} -- qemu-system-x86_64 -enable-kvm -nodefaults -display none -no-reboot \
		-device isa-debug-exit,iobase=0xf4,iosize=4 -append $1 -kernel \$LAB_PROGRAMS/multiboot 2> /out/err || true"
}

# usage: multiboot_line WORD
multiboot_line() {
	grep -n "/\* $1 \*/" "$ROOT/tests/lab/programs/multiboot.c" | cut -d: -f1
}

@test "a multiboot program under QEMU has its names, stacks and verdicts, with no flag" {
	local summary='[.kind, .line, .stack[].symbol] | map(tostring) | join(" ")'
	booted fault
	same "$(verdicts "$summary")" "\"triple-fault $(multiboot_line faults) stumble act multiboot_main _start\""
	contains "$(cat "$LAB/err")" '__asm__ volatile("ud2");'
	booted paged --exits
	same "$(verdicts "$summary")" "\"triple-fault $(multiboot_line faults) stumble act multiboot_main _start\""
	booted exit
	same "$(verdicts "$summary")" "\"failure-exit $(multiboot_line exits) fail act multiboot_main _start\""
	recorded "kvmprof record -- sh -c 'qemu-system-x86_64 -enable-kvm -nodefaults -display none -append spin -kernel \$LAB_PROGRAMS/multiboot &
		until [ \$(cut -d\" \" -f43 /proc/\$!/stat) -gt 400 ]; do sleep 0.2; done; kill \$!; wait; exit 143' || true"
	same "$(verdicts "$summary")" "\"running $(multiboot_line spins) spin act multiboot_main _start\""
	kvmprof report --guest --format folded > folded.txt
	most 100 '.*;_start;multiboot_main;act;spin' '.*;spin'
}

@test "--guest-elf names a guest that was loaded without symbols, at another address" {
	objcopy -g --change-addresses 0x200000 "$ROOT/build/lab/programs/multiboot" "$LAB/moved" 2> /dev/null
	strip "$ROOT/build/lab/programs/multiboot" -o "$LAB/stripped"
	recorded 'kvmprof record --guest-elf /out/moved@0x100000 -- qemu-system-x86_64 -enable-kvm -nodefaults -display none -no-reboot \
		-append fault -kernel /out/stripped'
	same "$(verdicts '[.stack[].symbol] | .[0:2] | join(" ")')" '"stumble act"'
}
