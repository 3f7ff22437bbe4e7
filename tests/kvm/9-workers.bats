#!/usr/bin/env bats
# Each VM's worker: how it is confined, and that its fate costs no other guest anything.
load lab
load work

# usage: beside_db SCRIPT     Records web and db for 6 s after SCRIPT, which has web's worker's pid in $worker.
# The recorder's messages are left in $output, and the time when SCRIPT ended in $AFTER.
beside_db() {
	local db
	WEB=$(guest_pid web db) db=$(guest_pid db)
	# shellcheck disable=SC2016 # The lab expands it.
	run -0 while_running "$WEB $db" "rm -f started; timeout 200 kvmprof record -F 499 -p $WEB,$db -- sh -c 'touch started; exec sleep 200' 2> log &
		recorder=\$!; until [ -e started ]; do kill -0 \$recorder; sleep 0.2; done
		until [ \"\$(kvmprof info --format json 2> /dev/null | jq '[.machines[] | select(.kernel)] | length')\" = 3 ]; do kill -0 \$recorder; sleep 0.5; done
		sleep 2; worker=\$(pgrep -xf 'kvmprof --worker $WEB'); $1
		cut -d' ' -f1 /proc/uptime > /out/after; sleep 6; pkill -P \$(pgrep -P \$recorder) -x sleep
		wait \$recorder || [ \$? = 143 ]; cat log"
	AFTER=$(cat "$LAB/after")
}

# usage: only_web_is_lost WHAT     Its worker did that. db is whole, and web's samples are kept but not named.
only_web_is_lost() {
	same "$(grep warning <<< "$output")" "kvmprof: warning: web: its worker $1, so the rest of its samples have no names"
	workload_is_followed db workload --time "$AFTER,"
	same "$(kvmprof info --format json | jq '[.dropped[] | select(.machine == "db" and .cause != "before-kernel")] | length')" 0
	holds "$(count machine web --time "$AFTER,") > 100"
	holds "$(kvmprof info --format json | jq '[.dropped[] | select(.machine == "web" and .cause == "worker-ended") | .count] | add') > 100"
	holds "$(count guest-comm '[a-z]+' --machine web --time ",$AFTER") > 10"
	same "$(count guest-comm '[a-z]+' --machine web --time "$AFTER,")" 0
}

# bats test_tags=gate,every-host
@test "a worker has its own uid, no capability, a seccomp filter and no file but its two; killed, it costs only its guest's names" {
	# shellcheck disable=SC2016 # The lab expands it.
	beside_db 'cat /proc/$worker/status > /out/status; readlink /proc/$worker/fd/* > /out/fds
		ps -o uid= -C kvmprof-worker > /out/uids; kill -KILL $worker; sleep 1'
	only_web_is_lost 'was ended by SIGKILL'
	contains "$(kvmprof report --machine web)" 'its worker was ended by SIGKILL'
	same "$(awk '/^(CapEff|CapPrm|NoNewPrivs|Seccomp):/ { print $1, $2 + 0 }' "$LAB/status")" 'CapPrm: 0' 'CapEff: 0' 'NoNewPrivs: 1' 'Seccomp: 2'
	same "$(awk '$1 > 65535' "$LAB/uids" | sort -u | wc -l)" 2
	same "$(sed -E 's/^socket:.*/socket/; s/.*\(deleted\)$/spool/' "$LAB/fds" | xargs)" '/dev/null /dev/null /dev/null socket spool'
}

@test "a stopped worker costs only its guest's names, and the recorder ends it" {
	# shellcheck disable=SC2016 # The lab expands it.
	beside_db 'kill -STOP $worker; while kill -0 $worker 2> /dev/null; do sleep 0.5; done'
	only_web_is_lost 'stopped answering'
	workload_is_followed db workload --time "$(awk -v after="$AFTER" 'BEGIN { print after - 5 }'),$AFTER"
}

@test "record --duration ends though a worker is stopped at that moment" {
	local pid
	pid=$(guest_pid db)
	run -0 while_running "$pid" "timeout 100 kvmprof record -p $pid --duration 2 -- sh -c 'sleep 1; pkill -STOP -x kvmprof-worker; exec sleep 200'"
	contains "$output" 'db: its worker stopped answering'
	same "$(kvmprof info --format json | jq .complete)" true
}

# The program gets a new build id for each run, 12 bytes behind the name of its note.
@test "a guest that runs ever new large programs does not grow the recorder; at its worker's limit it loses only its own names" {
	guest_pid web db
	# shellcheck disable=SC2016 # The lab expands it.
	local at grow='until (($(kib $worker RssAnon) > ${before% *} + 24000)); do kill -0 $worker; sleep 0.5; done'
	# TSan's allocator still has all that reading the kernel took, so the worker need not grow.
	[ "${BUILD:-}" != build/tsan ] || grow='sleep 45'
	at=$(($(readelf -SW "$ROOT/build/lab/programs/varied" | awk '/\.note\.gnu\.build-id/ { sub(/.*NOTE */, ""); print "0x" $2 }') + 16))
	set_work web "cp /bin/varied /large; head -c 4000000 /dev/zero >> /large; n=0; while :; do n=\$((n % 16 + 1)); rm -rf /\$n; mkdir /\$n; cp /large /\$n; head -c 8 /dev/urandom | dd of=/\$n/large bs=1 seek=$at conv=notrunc 2> /dev/null; for _ in 1 2 3 4 5; do /\$n/large brief; done; done"
	# shellcheck disable=SC2016 # The lab expands it.
	beside_db 'kib() { awk -v key=$2: "\$1 == key { print \$2 }" /proc/$1/status; }
		parent=$(kib $worker PPid); before="$(kib $worker RssAnon) $(kib $parent RssAnon)"
		'"$grow"'
		echo $before $(kib $parent RssAnon) > /out/sizes
		prlimit --pid $worker --as=1000000; while kill -0 $worker 2> /dev/null; do sleep 0.5; done'
	local worker_before before after
	read -r worker_before before after < "$LAB/sizes"
	echo "# the worker grew from $worker_before KiB, and the recorder from $before to $after" >&3
	# A sanitizer keeps freed memory, and ends a worker in its own way.
	if [ "${BUILD:-build}" = build ]; then
		holds "$after - $before < 12000"
		only_web_is_lost 'ran out of memory'
	fi
	workload_is_followed db workload
	holds "$(count guest-comm,symbol large,spin_briefly) > 100"
}

@test "an ended VM's worker, thread and descriptors are given back while the recording goes on" {
	# shellcheck disable=SC2016 # The lab expands it.
	run -0 recorded 'kvmprof record --exits -- bash -c "held() { echo \$(pgrep -c -P \$PPID kvmprof-worker) \$(readlink /proc/\$PPID/fd/* | grep -cE \"pagemap|socket|deleted\"); }
		sleep 1; before=\$(held); for _ in 1 2 3 4 5; do testprog 1 1 300; done
		for _ in {1..100}; do [ \"\$(held)\" != \"\$before\" ] || break; sleep 0.3; done; echo \$before, \$(held)" 2> log; grep warning log || true'
	[[ $output =~ ^(0\ [0-9]+),\ (0\ [0-9]+)$ ]]
	same "${BASH_REMATCH[2]}" "${BASH_REMATCH[1]}"
	same "$(rows machine --symbols guest_long | wc -l)" 5
	frames --guest | grep -q '^guest_main;guest_long '
}
