#!/usr/bin/env bats
# Guests that run their hypervisor's own code, with no flag.
load lab

SELFTEST=$(readlink -f "$ROOT/build/lab/selftests/6.1/dirty_log_perf_test")

# bats test_tags=every-host,gate
@test "a kernel selftest's guest samples are named as addr2line names them" {
	recorded "kvmprof record -- $SELFTEST -v 2 -b 32M -i 3 > /dev/null"
	names_match_addr2line "$SELFTEST"
	same "$(rows mode --guest | cut -d, -f2)" guest-kernel
}

@test "a kernel selftest's guest samples in perf's recording are named as addr2line names them" {
	recorded "perf record -q -e cpu-clock -F 999 -B -N -o kvmprof.data $SELFTEST -v 2 -b 32M -i 3 > /dev/null"
	names_match_addr2line "$SELFTEST"
}

# bats test_tags=every-host,gate
@test "many short-lived VMs with unnamed threads are named, in the shares that they ran" {
	recorded 'kvmprof record -- testprog 40 1 30'
	names_match_addr2line "$ROOT/build/lab/programs/testprog"
	local long short
	long=$(count symbol guest_long) short=$(count symbol guest_short)
	holds "$long > 2 * $short && $long < 5 * $short"
}

# The packets that one CPU sends are received on the vCPU's, in the interrupt that ends its guest's run.
# bats test_tags=every-host
@test "the host's softirqs on a vCPU's CPU are the host's samples, and not the guest's" {
	# shellcheck disable=SC2016 # The lab expands it.
	recorded 'busybox ip link set lo up; steering=/sys/class/net/lo/queues/rx-0/rps_cpus; echo 4 > $steering
		trap "echo 0 > $steering" EXIT
		kvmprof record -q -- sh -c "taskset -c 2 testprog 1 1 600000 & taskset -c 1 busybox ping -q -A -c 12000 127.0.0.1; kill \$!"'
	kvmprof report --format folded > folded.txt
	holds "$(stacks '.*;testprog;\[cut\];(ip_|icmp_|raw_|__netif_|process_backlog|net_rx_action)[a-z0-9_.]*') > 20"
	names_match_addr2line "$ROOT/build/lab/programs/testprog"
}

@test "unnamed vCPU threads get their index" {
	recorded 'kvmprof record -- testprog 1 2 2000'
	same "$(rows vcpu,symbol --symbols guest_long,guest_odd | cut -d, -f2-)" 0,guest_long 1,guest_odd
}

@test "a Linux guest under a hypervisor that is not PIE is not taken for a test program" {
	local pid
	pid=$(guest_pid tiny)
	while_running "$pid" "kvmprof record -p $pid --no-guest-memory --duration 3"
	# A wrong name is possible only if the guest ran at addresses where the hypervisor has functions.
	local address
	address=$(kvmprof report --guest --format csv --sort mode,symbol | awk -F, '$4 == "guest-user" { print $5; exit }')
	[ "$(addr2line -f -e "$ROOT/build/lab/programs/tinyvmm" "$address" | head -n 1)" != '??' ]
	same "$(rows dso --guest | cut -d, -f2)" '[unknown]'
	while_running "$pid" "kvmprof record -p $pid --duration 2"
	lab "kill -KILL $pid"
	same "$(count mode,dso 'guest-user,tinyvmm')" 0
	holds "$(count symbol wp512_process_buffer) > 20"
}

@test "--duration ends a test program, and leaves a VM with an operating system to run" {
	# shellcheck disable=SC2016 # The lab expands it.
	run -0 recorded 'kvmprof record --duration 2 -- testprog 1 1 600000; [ -z "$(pgrep -x testprog)" ]'
	holds "$(count symbol guest_long) > 100"
	# shellcheck disable=SC2016 # The lab expands it.
	run -0 recorded ': > log; kvmprof record --duration 3 -- tinyvmm "$LAB_KERNELS/boot/vmlinuz-$(cat "$LAB_KERNELS/6.1-cloud")" \
			"$LAB_BUILD/guest-6.1-cloud.cpio" "pci=off acpi=off noapic" > /dev/null 2> log & recorder=$!
		until grep -q "left to run" log; do kill -0 $recorder; sleep 0.2; done
		sleep 1; kill "$(pgrep -P $recorder -x tinyvmm)"; wait $recorder || echo "status $?"; cat log'
	contains "$output" 'status 143 kvmprof: warning: sampling has ended. tinyvmm runs a VM, so it is left to run'
	holds "$(count mode 'guest-.*') > 10"
}
