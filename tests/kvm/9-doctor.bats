#!/usr/bin/env bats
# The least privileges that docs/install.md gives, for a user who is not root, and doctor's verdicts on them.
# shellcheck disable=SC2016 # The scripts are expanded in the lab.
load lab

setup_file() {
	lab 'mkdir -m 777 /run/nobody; cp $(command -v kvmprof) /run/nobody; chmod 755 /run/nobody/kvmprof'
}

teardown() {
	lab 'sysctl -q kernel.perf_event_paranoid=3; mount -o remount,mode=700,gid=0 /sys/kernel/tracing'
}

# usage: as_nobody PARANOID CAPABILITIES SCRIPT
# In the script, "user" runs kvmprof and "gaps" lists what doctor misses.
as_nobody() {
	local set=-all${2:+,+${2//,/,+}}
	lab "sysctl -q kernel.perf_event_paranoid=$1; cd /run/nobody; rm -f kvmprof.data
		user() { HOME=. setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps $set --ambient-caps $set ./kvmprof \"\$@\"; }
		gaps() { user doctor --connect test:///default | awk '/^(missing|unknown)/ { printf \"%s \", \$2 }' || true; echo; }
		share_tracefs() { mount -o remount,mode=750,gid=65534 /sys/kernel/tracing; }
		$3"
}

@test "Debian's paranoid level stops CAP_PERFMON, as doctor says" {
	run -1 as_nobody 3 perfmon 'user record -- true || user doctor --connect test:///default'
	contains "$output" "no permission to record cpu-clock"
	contains "$output" "missing sampling"
	contains "$output" "CAP_PERFMON counts only after: sysctl kernel.perf_event_paranoid=2"
}

@test "CAP_PERFMON alone gives no exits, and CAP_BPF no guest stacks, as doctor says" {
	run -1 as_nobody 2 perfmon,bpf 'gaps; share_tracefs; gaps; user record -B -g --exits -- true'
	same "${lines[0]}" 'other-users kallsyms tracepoints memlock pmu bpf '
	same "${lines[1]}" 'other-users kallsyms memlock pmu bpf '
	contains "$output" "no permission to load BPF programs"
	contains "$output" "cannot map a buffer"
}

@test "five capabilities and tracefs record another user's VM with stacks and exits, and doctor misses only the PMU" {
	run -0 as_nobody 3 sys_admin,sys_ptrace,dac_read_search,syslog,ipc_lock 'share_tracefs; gaps
		testprog 1 1 60000 > /dev/null & trap "kill $!" EXIT
		until ls -l /proc/$!/fd | grep -c kvm-vcpu > /dev/null; do sleep 0.2; done
		user record -g --exits --duration 1; cp kvmprof.data /out/'
	same "${lines[0]}" 'pmu '
	mv "$LAB/kvmprof.data" .
	holds "$(frames --guest | grep -c ';guest_long ') > 0"
	holds "$(count dso,symbol '\[kvm(_amd)?\],[a-z_].*') > 0"
	holds "$(kvmprof stat report --format csv | wc -l) > 1"
}
