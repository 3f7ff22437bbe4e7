#!/usr/bin/env bats
# Guests' stacks and processes. The truth is the source of the lab's programs and of Linux, and what the guest prints.
load lab
load work

# usage: innermost_match_addr2line MACHINE PROGRAM     For a program that is not PIE. Aliases count as one.
innermost_match_addr2line() {
	kvmprof script -G --machine "$1" | awk '$(NF - 2) !~ /^ffff/' > samples.txt
	nm "$2" > symbols.txt
	awk '{ print $(NF - 2) }' samples.txt | addr2line -f -e "$2" | awk 'NR % 2' | paste -d' ' - samples.txt |
		awk 'FILENAME == "symbols.txt" { at[$3] = $1; next }
			{ name = $(NF - 1); sub(/\+.*/, "", name); all++ }
			name in at && at[name] == at[$1] { right++; next }
			{ print }
			END { print right, "of", all; exit all < 100 || right < 0.99 * all }' symbols.txt -
}

# usage: workload_has_its_pid MACHINE     The guest's own threads run too, but not in user mode.
workload_has_its_pid() {
	rows guest-pid,guest-comm,mode --machine "$1"
	holds "$(count guest-pid,guest-comm,mode "$INNER,workload,guest-user" --machine "$1") * 100 >= $(count mode guest-user --machine "$1") * 99"
	holds "$(count guest-pid,guest-comm "$INNER,workload" --machine "$1") * 100 >= $(count machine "$1") * 90"
}

# bats test_tags=every-host,gate
@test "a 6.1 guest's samples have the workload's stacks, process and functions, with no flag" {
	local pid
	pid=$(guest_pid db)
	set_work db 'exec workload'
	while_running "$pid" "$TRANSCRIBED kvmprof record -p $pid --duration 6"
	keep_transcript db "$LAB/guestmount/$pid/proc/kallsyms" kvmprof.data
	workload_is_followed db workload
	workload_has_its_pid db
	innermost_match_addr2line db "$ROOT/build/lab/programs/workload"
	names_match_kallsyms db "$LAB/guestmount/$pid/proc/kallsyms"
}

# Where emulation is slow, finding all the guests' kernels outlasts the recorder's wait.
@test "a recording with no target has a guest's whole stacks from when its kernel is found" {
	local pid
	pid=$(guest_pid db)
	set_work db 'exec workload'
	while_running "$pid" "kvmprof record -g & recorder=\$!
		until kvmprof info --format json 2> /dev/null | jq '.machines[] | select(.pid == $pid) | .kernel' | grep -q cloud
		do kill -0 \$recorder; sleep 1; done
		cut -d' ' -f1 /proc/uptime > /out/found; sleep 6; kill -INT \$recorder; wait \$recorder"
	workload_is_followed db workload --time "$(cat "$LAB/found"),"
}

# bats test_tags=gate
@test "a 6.12 guest's stacks, process and functions reach every output; perf opens the file, which holds no bytes of the guest's stack" {
	local pid
	pid=$(guest_pid web)
	set_work web 'exec workload on-the-stack-only'
	while_running "$pid" "$TRANSCRIBED kvmprof record -g -p $pid --duration 6"
	keep_transcript web "$LAB/guestmount/$pid/proc/kallsyms" kvmprof.data
	workload_is_followed web workload
	workload_has_its_pid web
	innermost_match_addr2line web "$ROOT/build/lab/programs/workload"
	contains "$(kvmprof script --guest | awk '{ sub(/\+.*/, "", $2); print $2 }')" "workload/$INNER] spin_long user_work main"
	contains "$(kvmprof report --guest -g caller)" 'user_work'
	holds "$(kvmprof report --guest --children --format json --sort symbol | jq '.rows[] | select(.symbol == "main") | .total_percent | floor') >= 95"
	same "$(perf report -i kvmprof.data --stats | awk '/SAMPLE events/ { print $3; exit }')" "$(kvmprof info --format json | jq .samples)"
	run ! grep -q on-the-stack-only kvmprof.data
	kvmprof report --format pprof -o profile.pb.gz
	contains "$(go tool pprof -top -tagfocus "guest_pid=^$INNER\$" -tagignore mode=kernel profile.pb.gz)" spin_long
	contains "$(go tool pprof -tags -focus spin_long profile.pb.gz)" '( 100%): workload'
	kvmprof report --format html -o page.html
	same "$("$ROOT/tests/web/browse.js" page.html vm=web colour=spin_long colour=vfs_write)" 'guest user' 'guest kernel'
}

@test "a guest with two vCPUs, four levels, page-table isolation and RAM above 4 GiB has its stacks, under Intel's limits too" {
	local pid
	pid=$(guest_pid big)
	INNER=$(lab "guest big run 'exec taskset 2 workload'")
	while_running "$pid" "$TRANSCRIBED kvmprof record -p $pid --duration 5 --sampler intel"
	keep_transcript intel kvmprof.data
	mv kvmprof.data "$LAB/intel.data"
	while_running "$pid" "$TRANSCRIBED kvmprof record -p $pid --duration 5"
	keep_transcript isolated kvmprof.data
	lab "kill -KILL $pid"
	# Entry code and interrupts cut these stacks, and take more of the time where emulation is slow.
	FLOOR=90 workload_is_followed big workload
	same "$(rows vcpu,guest-pid --guest-comm workload | cut -d, -f2-)" "1,$INNER"
	kvmprof report -i "$LAB/intel.data" --guest-comm workload --format folded > folded.txt
	local name='[A-Za-z0-9_.]+'
	most 99 "big;workload;$START;kernel_work(;$name)*;vfs_(read|write)(;$name)+" '.*;(chacha_permute|wp512_process_buffer)'
	most 99 "big;workload;$START;user_work;spin_(long|short)" '.*;spin_(long|short)'
	most 70 "big;workload;$START;(kernel_work(;$name)*|user_work;spin_(long|short)(;$INTERRUPT(;$name)*)?)" '.*'
}

@test "a PIE program without frame pointers, and one in a container, are unwound from files that are only on the guest's disk" {
	local pid
	pid=$(guest_pid new)
	# shellcheck disable=SC2016 # The guest expands it.
	set_work new 'chroot /system /bin/movable & for m in $(cat /mods/later); do insmod /mods/$m; done; mkdir -p /box /bare/dev; '\
'exec unshare -mpf sh -c "mount -t overlay -o lowerdir=/system/layer:/bare x /box; mount --bind /dev /box/dev; echo \<0\>boxed > /dev/kmsg; cd /box; mount --move . /; exec chroot . /opt/contained"'
	run -0 while_running "$pid" "timeout 200 sh -c 'until grep -q boxed /run/new.log; do sleep 0.5; done'; sleep 2
		$TRANSCRIBED kvmprof record --domain new --disk-time 600 -- sh -c 'sleep 6; kill -STOP $pid'"
	keep_transcript disk kvmprof.data
	# shellcheck disable=SC2034 # The teardown reads it.
	BUSY=''
	lab "kill -KILL $pid"
	contains "$output" 'starting libguestfs'
	workload_is_followed new movable
	workload_is_followed new contained
	contains "$(kvmprof script --guest-comm contained)" '(/opt/contained)'
}

@test "without the stack pointer, nine in ten kernel stacks are the same and under one in a hundred is wrong" {
	local name pid equal cut wrong
	for name in db web; do
		pid=$(guest_pid $name)
		set_work $name 'exec varied'
		run -0 while_running "$pid" "$TRANSCRIBED kvmprof record -p $pid --sampler compare --duration 6"
		lab "guest $name run ''"
		read -r equal cut wrong < <(sed -nE 's/.*kernel stacks.*: ([0-9]+) equal, ([0-9]+) cut, ([0-9]+) wrong/\1 \2 \3/p' <<< "$output")
		echo "$equal $cut $wrong" > verdicts
		keep_transcript "compare-$name" verdicts
		echo "# $name: $equal equal, $cut cut, $wrong wrong" >&3
		holds "$equal >= 1000 && $equal * 10 >= ($equal + $cut + $wrong) * 9 && $wrong * 100 < $equal + $cut + $wrong"
		kvmprof report --machine $name --guest-comm varied --format folded > folded.txt
		holds "$(stacks '.*;do_syscall_64;.*;asm_sysvec_apic_timer_interrupt;.*') > 0"
		holds "$(stacks '.*;fault_pages;.*;vfs_read;.*;asm_exc_page_fault;.*') > 0"
		holds "$(stacks '.*;pass_through;.*;udp_sendmsg;.*;net_rx_action;.*') > 0"
	done
}

@test "without the stack pointer, a program with threads and no frame pointers and Debian's own keep their stacks" {
	local pid equal cut wrong
	pid=$(guest_pid db)
	set_work db 'exec guest-mix'
	run -0 while_running "$pid" "$TRANSCRIBED kvmprof record -p $pid --sampler compare -F 299 --duration 15"
	keep_transcript mix
	read -r equal cut wrong < <(sed -nE 's/.*user stacks.*: ([0-9]+) equal, ([0-9]+) cut, ([0-9]+) wrong/\1 \2 \3/p' <<< "$output")
	echo "# $equal equal, $cut cut, $wrong wrong" >&3
	holds "$equal >= 1000 && $equal * 10 >= ($equal + $cut + $wrong) * 9 && $wrong * 1000 < $equal + $cut + $wrong"
}

@test "processes that live for 100 ms get their names and functions, and the idle task is idle" {
	local pid
	pid=$(guest_pid db)
	set_work db 'while :; do varied brief; usleep 20000; done'
	while_running "$pid" "$TRANSCRIBED kvmprof record -p $pid --duration 4"
	keep_transcript brief kvmprof.data
	holds "$(rows guest-pid --guest-comm varied | wc -l) >= 8"
	kvmprof report --guest-comm varied --format folded | grep -v '_syscall_64\|asm_\|entry_' > folded.txt
	most 75 "db;varied;$START;spin_briefly(;.*)?" '.*'
	most 99 "db;varied;$START;spin_briefly" '.*;spin_briefly'
	same "$(rows guest-comm --guest-pid 0 | cut -d, -f2)" '[idle]'
}

# bats test_tags=every-host
@test "a nested guest takes no names from the guest that runs it, with stacks or without" {
	local pid file
	pid=$(guest_pid web)
	# shellcheck disable=SC2016 # The guest expands it.
	set_work web 'for m in $(cat /mods/later); do insmod /mods/$m; done; exec testprog 1 1 100000'
	while_running "$pid" "sleep 5; kvmprof record -p $pid --duration 2
		kvmprof record -p $pid --no-stacks --duration 1 -o /out/plain.data
		kvmprof record -p $pid --no-guest-memory --duration 1 -o /out/unread.data"
	holds "$(count guest-comm,symbol 'testprog,\[nested guest\]') >= 100"
	for file in kvmprof.data "$LAB"/{plain,unread}.data; do
		holds "$(count symbol '\[nested guest\]' -i "$file") >= 100"
		same "$(count symbol 'guest_long|guest_short' -i "$file")" 0
		# The outer guest runs next to no user code, and the nested one nothing but low addresses.
		holds "$(count dso,symbol '.*,0x[0-9a-f]{1,8}' --guest -i "$file") < 10"
		kvmprof report -i "$file" &> report.txt
		run ! grep 'guests of its own' report.txt
	done
}

@test "a sample in a task switch has no other task's stack" {
	local pid
	pid=$(guest_pid db)
	set_work db 'exec varied switch'
	while_running "$pid" "kvmprof record -p $pid -F 2500 --duration 5"
	kvmprof report --guest --format folded > folded.txt
	holds "$(stacks '.*;__switch_to(_asm)?') >= 20"
	holds "$(stacks 'db;ping;.*;play_ping;.*') >= 100 && $(stacks 'db;pong;.*;play_pong;.*') >= 100"
	same "$(stacks 'db;ping;.*;play_pong;.*|db;pong;.*;play_ping;.*')" 0
}

@test "the stacks that a stopped recorder misses are counted, with that cause" {
	local pid missed
	pid=$(guest_pid db)
	set_work db 'exec workload'
	run -0 while_running "$pid" "kvmprof record -p $pid -m 16M -F 2500 --sampler intel -- sh -c 'sleep 1; kill -STOP \$PPID; sleep 4; kill -CONT \$PPID; sleep 1'"
	missed=$(kvmprof info --format json | jq '[.dropped[] | select(.cause == "recorder-behind") | .count] | add')
	holds "$missed > 100"
	contains "$output" "$missed samples without stack or process (the recorder fell behind)"
	contains "$(kvmprof report 2>&1)" "db: $missed samples without stack or process: the recorder fell behind"
	same "$(count guest-pid '-?' --guest)" "$(kvmprof info --format json | jq '[.dropped[].count] | add')"
}

@test "the samples before a guest's kernel is found are counted, and no flag is advised for them" {
	local early
	run -0 recorded "kvmprof record -F 99 -- sh -c 'pid=\$(guest late 6.1-cloud); kill -CONT \$pid; sleep 4; kill -KILL \$pid'"
	early=$(kvmprof info --format json | jq '[.dropped[] | select(.cause == "before-kernel") | .count] | add')
	holds "$early > 10"
	contains "$output" "the guest's kernel was not found yet"
	kvmprof report &> report.txt
	contains "$(cat report.txt)" "late: $early samples without stack or process, over"
	run ! grep -E -- '([Rr]ecord|with).* -g\b|--no-stacks' report.txt
	holds "$(count guest-comm workload) > 10"
}

# bats test_tags=every-host,gate
@test "a kernel selftest's guest stacks are complete, and so are those of a program built without frame pointers" {
	recorded "kvmprof record -g -- $ROOT/build/lab/selftests/6.1/dirty_log_perf_test -v 2 -b 32M -i 3 > /dev/null"
	kvmprof report --guest --format folded > folded.txt
	most 99 '[^;]*;[^;]*;perf_test_guest_code(;.*)?' '.*'
	recorded "$TRANSCRIBED kvmprof record --exits -- testprog 3 2 400"
	keep_transcript testprog kvmprof.data
	kvmprof report --guest --format folded > folded.txt
	most 99 '[^;]*;[^;]*;guest_main(;guest_(long|short|odd))?' '.*'
	holds "$(stacks '.*;guest_main;guest_odd') > 100"
}

@test "without the privilege for BPF, recording goes on, and guests' stacks are marked as cut" {
	# Debian's own level 3 lets only the administrator use perf events.
	run -0 recorded 'sysctl -q kernel.perf_event_paranoid=2; trap "sysctl -q kernel.perf_event_paranoid=3" EXIT
		setpriv --bounding-set -bpf,-sys_admin --inh-caps -all kvmprof record -g -- testprog 1 1 500'
	contains "$output" "guests' samples will have no stacks or processes: no permission to load BPF programs"
	kvmprof report --guest --format folded > folded.txt
	most 100 '[^;]*;[^;]*;\[cut\];guest_[a-z]+' '.*'
}

@test "a BPF program that a guest loads during the recording is named as the guest names it" {
	local pid name
	pid=$(guest_pid db)
	set_work db ""
	while_running "$pid" "kvmprof record & sleep 2
		guest db run 'filter 600000 & until name=\$(tail -n 1 /proc/kallsyms | grep spinner); do :; done; echo \"<0>\$name\" > /dev/kmsg; wait'
		kill -CONT $pid; until grep -o 'bpf_prog_.*spinner' /run/db.log > /out/program; do sleep 0.5; done
		sleep 2; kill -INT \$!; wait \$!"
	name=$(cat "$LAB/program")
	holds "$(count dso,symbol "$name,$name" --machine db) > 500"
	same "$(count mode,dso 'guest-kernel,\[unknown\]')" 0
}

@test "a guest's locks are laid to their callers, in a recording that unwinds the host by DWARF" {
	local pid
	pid=$(guest_pid db)
	set_work db 'yes | dd bs=1 of=/dev/null'
	while_running "$pid" 'kvmprof record --call-graph dwarf,65528 -F 200 --duration 4'
	holds "$(count lock-caller 'pipe_read|pipe_write' --machine db) > 3"
	same "$(count lock-caller '(_raw_spin|mutex)_(un)?lock(_irq[a-z]*)?' --machine db)" 0
	holds "$(count guest-comm dd) > 100"
	frames --machine host | grep -qE ';kvm_cpu_exec;kvm_vcpu_ioctl;(__GI___)?ioctl;entry_SYSCALL_64'
}
