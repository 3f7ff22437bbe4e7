#!/usr/bin/env bats
# The recorder when things go wrong, with real guests.
# shellcheck disable=SC2016 # The lab expands them.
load lab

# usage: has_guest_stacks PID     With the names of its kernel and of its program.
has_guest_stacks() {
	names_match_kallsyms db "$LAB/guestmount/$1/proc/kallsyms"
	grep -qE '^db;workload;.*;main;kernel_work;.*;vfs_read;.*chacha_permute' <(kvmprof report --format folded)
}

# usage: interrupted PID SCRIPT     Records the guest's stacks, and runs the script three seconds into that.
interrupted() {
	while_running "$1" "kvmprof record -p $1 2> /out/log & recorder=\$!
		until [ -e kvmprof.data ]; do kill -0 \$recorder; sleep 0.2; done; sleep 3
		$2
		grep -q 'State:.[RS]' /proc/$1/status"
}

# bats test_tags=gate
@test "a killed recorder leaves the guest running, and its stacks and names from memory up to the last second" {
	local pid
	pid=$(guest_pid db)
	interrupted "$pid" "cut -d' ' -f1 /proc/uptime > /out/killed; kill -KILL \$recorder"
	has_guest_stacks "$pid"
	holds "$(count machine db --time "$(awk '{ print $1 - 1 }' "$LAB/killed"),") > 0"
}

@test "a write that fails leaves the guest running, and its stacks and names in the file" {
	local pid
	pid=$(guest_pid db)
	interrupted "$pid" "prlimit --pid \$recorder --fsize=\$((\$(stat -c %s kvmprof.data) + 100))
		wait \$recorder || echo \$? > /out/status"
	same "$(cat "$LAB/status")" 1
	contains "$(cat "$LAB/log")" "cannot write: File too large"
	has_guest_stacks "$pid"
}

@test "an overflowing ring is counted, and the guest's stacks around it are right" {
	local pid
	pid=$(guest_pid db)
	while_running "$pid" "kvmprof record -B -m 4 -p $pid -- sh -c 'sleep 1; kill -STOP \$PPID; sleep 1; kill -CONT \$PPID; sleep 1' 2> /out/log"
	has_guest_stacks "$pid"
	holds "$(kvmprof info --format json | jq .lost) > 100"
	contains "$(cat "$LAB/log")" " $(kvmprof info --format json | jq .lost) lost"
}

@test "a VM that gets the pid of one that has ended is another machine" {
	recorded 'kvmprof record -a -B 2> /out/log & recorder=$!
		until [ -e kvmprof.data ]; do sleep 0.1; done
		vm="qemu-system-x86_64 -enable-kvm -m 16 -nodefaults -display none -no-reboot -boot reboot-timeout=1000 -name"
		$vm first & pid=$!
		wait $pid; echo $pid > /out/reused
		for try in {1..20}; do
			echo $((pid - 1)) > /proc/sys/kernel/ns_last_pid
			( ((BASHPID == pid)) && exec $vm second ) && break
		done
		kill -INT $recorder; wait $recorder'
	same "$(rows pid,machine --guest | cut -d, -f2-)" "$(cat "$LAB/reused")",{first,second}
	contains "$(cat "$LAB/log")" "first and second $(count machine 'first|second')"
	same "$(grep -c 'came online' "$LAB/log")" 0
}

@test "more vCPUs than open files are refused with the remedy, which works" {
	run -0 recorded 'testprog 1 16 100000 & vm=$!; trap "kill $vm" EXIT
		until (($(ls /proc/$vm/task | wc -l) > 16)); do sleep 0.1; done
		prlimit --nofile=140 kvmprof record -e cpu-clock,page-faults -p $vm --duration 1 || echo "status $?"
		prlimit --nofile=140 kvmprof record -e cpu-clock,page-faults -a --duration 1'
	contains "$output" "and the limit is 140. Raise ulimit -n, or record with --domain or -a"
	contains "$output" "status 1"
	same "$(rows vcpu --guest --event cpu-clock | cut -d, -f2 | sort -n)" {0..15}
}

@test "a CPU that goes offline costs nothing, and one that comes back is sampled again after a gap that is told" {
	local switch=/sys/devices/system/cpu/cpu2/online
	run -0 recorded "trap 'echo 1 > $switch' EXIT
		kvmprof record -a -B -o gone.data -- sh -c 'echo 0 > $switch; testprog 1 1 1500' 2> /out/log
		cp gone.data /out/; echo 1 > $switch
		kvmprof record -a -B -e cpu-clock,kvm:kvm_userspace_exit 2> /out/again -- sh -c 'echo 0 > $switch; echo 1 > $switch
			until grep -q online /out/again; do sleep 0.1; done; taskset -c 2 testprog 1 1 1000'"
	holds "$(count mode 'guest-.*' -i "$LAB/gone.data") > 100"
	same "$(cat "$LAB/log" rows.err | grep -c CPU)" 0
	contains "$(cat "$LAB/again")" "its samples of that time are missing"
	holds "$(count cpu,mode '2,guest-.*' --event cpu-clock) > 100"
	perf script -i kvmprof.data -F cpu,event > perf.txt
	grep -q '^.002. *kvm:kvm_userspace_exit' perf.txt
	contains "$(cat rows.err)" "CPU 2 came online between"
}

@test "the default rate falls with the number of vCPUs, and says so" {
	run -0 recorded 'vms=""; trap "kill -KILL \$vms" EXIT
		for _ in 1 2; do
			testprog 1 15 100000 & vms+=" $!"
			until (($(ls -l /proc/$!/fd | grep -c kvm-vcpu:) == 15)); do kill -0 $!; sleep 0.1; done; kill -STOP $!
		done
		kvmprof record -p $(echo $vms | tr " " ,) --no-stacks --duration 0.1'
	contains "$output" 'sampling at 499 Hz, since there are 30 vCPUs'
	same "$(kvmprof info --format json | jq '.events[0].frequency')" 499
}

# The buffer holds a quarter of a second of samples, and the recorder is stopped for 0.7 s at a time.
@test "a recorder that keeps falling behind takes fewer samples, and weighs them to match" {
	run -0 recorded 'exiter spin & vm=$!; trap "kill -KILL $vm" EXIT; sleep 1
		kvmprof record -p $vm -m 4 --no-stacks 2> log & recorder=$!
		until [ -e kvmprof.data ]; do kill -0 $recorder; sleep 0.2; done
		for _ in {1..40}; do
			! grep -q "one sample in 2" log || break
			kill -STOP $recorder; sleep 0.7; kill -CONT $recorder; sleep 0.3
		done
		perf kvm --host --guest -o /out/perf.data record -q -B -N --no-bpf-event -k monotonic -e cpu-clock -F 999 -p $vm -- sleep 4
		kill -INT $recorder; wait $recorder; cat log'
	contains "$output" 'the recorder could not keep up, so from'
	local window perf_s ours
	window=$(kvmprof info -i "$LAB/perf.data" --format json | jq -r '"\(.first_sample_ns / 1e9),\(.last_sample_ns / 1e9)"')
	perf_s=$(kvmprof info -i "$LAB/perf.data" --format json | jq .samples)
	kvmprof script -q --time "$window" -F period | awk 'NF { print $1 }' > periods
	same "$(sort -u periods)" 2002002
	ours=$(wc -l < periods)
	holds "$perf_s > 1000 && 2 * $ours > $perf_s * 85 / 100 && 2 * $ours < $perf_s * 115 / 100"
}
