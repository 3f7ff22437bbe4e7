#!/usr/bin/env bats
# Two Linux guests at once. They and the host have three different kernels.
# shellcheck disable=SC2016 # The lab expands its own variables.
load lab

setup() {
	enter_own_directory
	WEB=$(guest_pid web db) DB=$(guest_pid db)
	export WEB DB TRUTH=$LAB/guestmount
}

# bats test_tags=gate
@test "kvmprof's recording names every guest-kernel sample as the guest's kallsyms does, with no flag at report" {
	while_running "$WEB $DB" 'kvmprof record -g --guestmount /out/guestmount --no-guest-memory --duration 4 2> /out/summary'
	names_match_kallsyms web "$TRUTH/$WEB/proc/kallsyms"
	names_match_kallsyms db "$TRUTH/$DB/proc/kallsyms"
	contains "$(cat "$LAB/summary")" "web $(count machine web)"
	same "$(rows vm,vcpu --guest | cut -d, -f2-)" db,0 web,0
	same "$(count vm -)" 0
	contains "$(perf kvm --guest --guestmount "$TRUTH" report -i kvmprof.data --stdio)" chacha_permute
}

@test "perf's recording, with --guestmount, names every guest-kernel sample as the guest's kallsyms does" {
	while_running "$WEB $DB" 'cp -r /out/guestmount .; perf kvm --host --guest --guestmount /run/work/guestmount record -q -N -a -e cpu-clock -F 999 -o kvmprof.data sleep 4'
	names_match_kallsyms "guest/$WEB" "$TRUTH/$WEB/proc/kallsyms" --guestmount "$TRUTH"
	names_match_kallsyms "guest/$DB" "$TRUTH/$DB/proc/kallsyms" --guestmount "$TRUTH"
}

@test "host rows agree with perf report, and all rows add up to the samples in the file" {
	lab 'cat /proc/kallsyms > /out/host.kallsyms'
	for recorder in 'kvmprof record -a --duration 3' 'perf record -q -N -a -e cpu-clock -F 999 -o kvmprof.data sleep 3'; do
		while_running "$WEB" "$recorder"
		host_rows_agree_with_perf kvmprof.data --kallsyms "$LAB/host.kallsyms"
		same "$(count machine '.*')" "$(perf report -i kvmprof.data --stats | awk '/SAMPLE events/ { print $3; exit }')"
	done
}

@test "the default-guest flags work at record, and at report alone" {
	local proc=guestmount/$DB/proc
	while_running "$DB" "kvmprof record -p $DB --guestkallsyms /out/$proc/kallsyms --guestmodules /out/$proc/modules --duration 2"
	names_match_kallsyms db "$LAB/$proc/kallsyms"
	while_running "$DB" "perf record -q -N -e cpu-clock -F 999 -p $DB -o kvmprof.data sleep 2"
	names_match_kallsyms "guest/$DB" "$LAB/$proc/kallsyms" --guestkallsyms "$LAB/$proc/kallsyms" --guestmodules "$LAB/$proc/modules"
}

@test "DIR/NAME serves as well as DIR/PID" {
	while_running "$WEB" "mkdir by-name; ln -s /out/guestmount/$WEB by-name/web; kvmprof record -p $WEB --guestmount by-name --no-guest-memory --duration 2"
	names_match_kallsyms web "$TRUTH/$WEB/proc/kallsyms"
}

@test "a killed recorder keeps the guests' names, and leaves them running" {
	while_running "$WEB" "kvmprof record -p $WEB --guestmount /out/guestmount & sleep 8; kill -KILL \$!
		grep -q 'State:.[RS]' /proc/$WEB/status"
	names_match_kallsyms web "$TRUTH/$WEB/proc/kallsyms"
	same "$(kvmprof info --format json | jq .complete)" false
}

@test "a hypervisor whose file an update has replaced keeps its names, though it ends before the recording" {
	recorded 'cp "$(command -v testprog)" vmm; ./vmm 1 1 600000 & vmm=$!
		until grep -qs kvm-vcpu /proc/$vmm/maps; do sleep 0.1; done
		echo other > update; mv update vmm
		kvmprof record -p $vmm & recorder=$!
		for _ in $(seq 100); do ls -l /proc/$recorder/fd | grep -q "vmm (deleted)" && break; sleep 0.1; done
		sleep 1; kill $vmm; wait $recorder'
	holds "$(count dso,symbol 'vmm.*,guest_long') > 0"
	same "$(count dso,symbol 'vmm.*,0x.*')" 0
}

@test "with no target, a VM that starts later is recorded, and other processes are not" {
	recorded 'kvmprof record & sleep 2; timeout 1 sha1sum /dev/zero || true; testprog 1 1 1000; kill -INT $!; wait $!'
	holds "$(count symbol guest_long) > 200"
	same "$(count comm sha1sum)" 0
}
