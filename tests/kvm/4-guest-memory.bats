#!/usr/bin/env bats
# Symbols from the memory of plain QEMU guests, with no flag, on each kernel that Debian offers.
load lab

teardown() {
	retry_after_crash
	[ -z "${DISPOSABLE:-}" ] || lab "kill -KILL $DISPOSABLE"
}

# usage: names_come_from_memory NAME PID
names_come_from_memory() {
	local truth=$LAB/guestmount/$2/proc
	while_running "$2" "kvmprof record -p $2 --duration 2; kvmprof guestmount /out/saved"
	names_match_kallsyms "$1" "$truth/kallsyms"
	# Not only the sampled ones: all symbols but those of generated code, and the modules' places.
	diff <(awk '$4 !~ /^\[(bpf|__builtin__)/ { print $1, tolower($2), $3, $4 }' "$truth/kallsyms") \
		<(awk '{ print $1, tolower($2), $3, $4 }' "$LAB/saved/$2/proc/kallsyms") | head
	[ "${PIPESTATUS[0]}" = 0 ]
	diff <(cut -d' ' -f1,2,6 "$truth/modules") <(cut -d' ' -f1,2,6 "$LAB/saved/$2/proc/modules")
	cmp "$truth/version" "$LAB/saved/$2/proc/version"
	cmp "$truth/../sys/kernel/notes" "$LAB/saved/$2/sys/kernel/notes"
}

# bats test_tags=gate
@test "6.12's and 6.1-cloud's symbols come from memory, through five levels of page tables" {
	names_come_from_memory web "$(guest_pid web)"
	names_come_from_memory db "$(guest_pid db)"
}

@test "list shows each guest, and perf kvm works with the tree that guestmount saves" {
	local web db
	web=$(guest_pid web) db=$(guest_pid db)
	same "$(lab 'kvmprof list --format csv' | sort)" "db,$db,1,512,$(cat "$ROOT/build/lab/kernels/6.1-cloud"),memory,-,-,-,-,-" \
		name,pid,vcpus,memory_mib,kernel,symbols,uuid,problem,skipped_disks,id,display_name \
		"web,$web,1,512,$(cat "$ROOT/build/lab/kernels/6.12"),memory,-,-,-,-,-"
	while_running "$db" "kvmprof guestmount /out/saved; perf kvm --guest --guestmount /out/saved record -N -e cpu-clock -p $db -o kvmprof.data sleep 1"
	run -0 perf kvm --guest --guestmount "$LAB/saved" report -i kvmprof.data --stdio
	contains "$output" chacha_permute
	contains "$output" wp512_process_buffer
}

@test "guestmount writes through no link in its tree, nor through another user's link to it" {
	local db
	db=$(guest_pid db)
	run -0 lab "rm -rf planted; mkdir -p planted/victim planted/tree; cd planted
		ln -s victim way; chown -h 12345 way; ln -s ../victim tree/$db
		kvmprof guestmount way || true; kvmprof guestmount tree; echo \"[\$(ls -A victim)]\""
	contains "$output" "way is another user's symbolic link"
	contains "$output" "cannot write tree/$db/"
	contains "$output" "[]"
}

@test "a second run reads under half as much of an unchanged kernel, and has the same names and whole stacks" {
	local web first second
	web=$(guest_pid web)
	read -r first second <<< "$(lab 'rm -rf ~/.cache/kvmprof; for _ in 1 2; do kvmprof list -v; done 2>&1' | awk '$2 == "web:" { printf "%s ", $4 }')"
	echo "# $first bytes, then $second" >&3
	holds "$second * 2 < $first"
	lab "kvmprof record -q -p $web -- true"
	is_named_and_followed web "$web"
	same "$(lab 'find ~/.cache/kvmprof/kernels -type f -printf "%m\n" | sort -u')" 600
}

@test "a period's workers have idle priority until it is due, and never without the right to take it back" {
	local web traced='strace -o calls -f --seccomp-bpf -e trace=sched_setscheduler'
	web=$(guest_pid web)
	local record="kvmprof record -q -B -p $web --every 12s --duration 13 -o periods; rm -r periods"
	run -0 --separate-stderr lab "$traced $record; grep -o 'SCHED_[A-Z]*' calls | xargs"
	[[ "$output " =~ ^(SCHED_IDLE SCHED_OTHER )+$ ]]
	same "$(lab "$traced setpriv --bounding-set -sys_nice $record; grep -c SCHED_ calls || true")" 0
}

@test "a guest with no Linux in it is listed with the reason" {
	# shellcheck disable=SC2016 # The lab expands it.
	run -0 lab 'testprog 1 2 600000 & trap "kill $!" EXIT
		until (($(ls -l /proc/$!/fd | grep -c kvm-vcpu:) >= 2)); do sleep 0.2; done; kvmprof list --format json'
	same "$(jq -c '.[-1] | [.vcpus, .symbols, .kernel]' <<< "$output")" '[2,"none",null]'
	contains "$(jq -r '.[-1].problem' <<< "$output")" "no x86-64 Linux kernel was found"
}

@test "finding 6.1 in 5 GiB, with four levels and page-table isolation, reads under 16 MB and faults no page in" {
	local big
	big=$(guest_pid big shared)
	guest_pid web
	run -0 lab "grep -E '^(Rss|Size):' /proc/$big/smaps > before; kvmprof list -v 2>&1
		grep -E '^(Rss|Size):' /proc/$big/smaps | cmp - before"
	grep 'bytes of its memory' <<< "$output" | sed 's/^/# /' >&3
	holds "$(awk '$2 == "big:" { print $4 }' <<< "$output") < 16000000"
	contains "$output" "big $big 2 5120"
	names_come_from_memory big "$big"
}

@test "6.1-rt's symbols come from memory, with kptr_restrict at 2 and RAM shared through a memfd" {
	DISPOSABLE=$(guest_pid shared)
	names_come_from_memory shared "$DISPOSABLE"
}

@test "6.12-cloud's symbols come from memory, with two NUMA nodes that reach above 4 GiB" {
	DISPOSABLE=$(guest_pid numa realtime)
	names_come_from_memory numa "$DISPOSABLE"
}

@test "6.12-rt's symbols come from memory" {
	DISPOSABLE=$(guest_pid realtime)
	names_come_from_memory realtime "$DISPOSABLE"
}
