#!/usr/bin/env bats
# record --every. What needs KVM is in tests/kvm.
# shellcheck disable=SC2016 # The inner shells expand their own variables.
load ../helpers

PREFIX=kvmprof-$(uname -n)

setup_file() {
	needs_recording
}

teardown() {
	end_jobs
}

# The directory's files, hidden ones too, but not the file that lists the periods' order.
files() {
	find out -type f ! -name ".$PREFIX-order" 2> /dev/null
}

# usage: has_files N     At least so many.
has_files() {
	(($(files | wc -l) >= $1))
}

# The names of the periods in the log, as they were written.
logged() {
	grep -o "$PREFIX.*Z.data" log
}

# usage: has_logged N     At least so many periods.
has_logged() {
	(($(logged | wc -l) >= $1))
}

# usage: periods_of PID     The processes of its periods, the oldest first.
periods_of() {
	cat "/proc/$1/task/$1/children"
}

# usage: kills_periods PID     It succeeds once the run has told of one that it lost.
kills_periods() {
	local pids
	grep -q "a period is lost: Killed" log && return
	read -ra pids <<< "$(periods_of "$1")"
	kill -KILL "${pids[@]}" 2> /dev/null
	false
}

# usage: is_sampling PID     One of its periods has written more than a header.
is_sampling() {
	local pid
	for pid in $(periods_of "$1"); do
		find -L "/proc/$pid/fd" -maxdepth 1 -type f -links 0 -size +100k | grep -q . && return
	done
	false
}

is_complete() {
	same "$(kvmprof info -i "$1" --format json | jq .complete)" true
}

@test "each period is whole by itself, is named by host and UTC time, and starts as the last one stops" {
	cp "$SUBJECT" program
	./program 60000 &
	local before file
	before=$(date -u +%Y%m%dT%H%M%SZ)
	TZ=Asia/Tokyo kvmprof record -p $! -g --every 2s --duration 5 -o out 2> log
	mkdir empty
	local files=(out/*)
	same ${#files[@]} 3
	same "$(printf '%s\n' "out/$PREFIX-$before" "${files[@]}" "out/$PREFIX-$(date -u +%Y%m%dT%H%M%SZ)~" | sort -c 2>&1)" ''
	for file in "${files[@]}"; do
		is_complete "$file"
		same "$(stat -c %a "$file")" 600
		contains "$(frames -i "$file" --symfs empty)" ";main;work;three_parts "
		contains "$(cat log)" "$file: $(count machine host -i "$file") samples"
		kvmprof script -i "$file" -G -F time | sed -n '1p;$p' | tr -d ': '
	done > edges
	# Neither a hole nor an overlap, within what a busy machine's scheduler adds.
	awk 'NR > 1 && NR % 2 && ($1 - last > 0.25 || last - $1 > 0.25) { print; bad = 1 } { last = $1 } END { exit bad || NR != 6 }' edges
}

@test "periods as pprof have the host's name, the stacks and the time, for Go's pprof" {
	command -v go > /dev/null || skip "there is no go"
	subject 60000 &
	kvmprof record -p $! -g --every 1s --duration 2 --format pprof -o out 2> log
	local files=(out/"$PREFIX"-*Z.pb.gz) file
	same "$(files | wc -l) ${#files[@]}" '2 2'
	for file in "${files[@]}"; do
		go tool pprof -raw "$file" > raw.txt
		contains "$(cat raw.txt)" "host:[$(uname -n)]"
		contains "$(go tool pprof -traces "$file")" "three_parts work main"
		contains "$(cat log)" "$file: $(awk '/^ *[0-9]+ +[0-9]+:/ { sum += $1 } END { print sum }' raw.txt) samples"
		local late=$(($(date -d "$(awk '/^Time:/ { print $2, $3, $4 }' raw.txt)" +%s) - $(date -u +%s -d "$(
			sed -E 's/.*-([0-9]{8})T(..)(..)(..)Z.*/\1 \2:\3:\4/' <<< "$file")")))
		holds "$late >= -1 && $late <= 1"
	done
}

@test "--keep removes this host's oldest periods and dead drafts, also an earlier run's, and nothing else" {
	mkdir out
	local others=("$PREFIX-20200101T000000Z.data.saved" "$PREFIX-20200101T000000Z.pb.gz" "$PREFIX-2-20200101T000000Z.data"
		"$PREFIX-notes.data" kvmprof-elsewhere-20200101T000000Z.data .kvmprof-elsewhere-1.0123abcd.draft precious)
	(cd out && touch "${others[@]}" "$PREFIX"-2020010{1,2,3}T000000Z.data ".$PREFIX-1.0123abcd.draft")
	ln -s precious "out/$PREFIX-20190101T000000Z.data"
	kvmprof record -a -B --every 1s --duration 3 --keep 2 -o out 2> log
	local newest
	mapfile -t newest < <(logged | sort | tail -n +2)
	same "$(ls -A out)" "$(printf '%s\n' "${others[@]}" "${newest[@]}" ".$PREFIX-order" "$PREFIX-20190101T000000Z.data" | sort)"
	same ${#newest[@]} 2
}

@test "a period survives --keep when the clock was set back" {
	mkdir out
	touch "out/$PREFIX-29990101T000000Z.data"
	kvmprof record -a -B --every 1s --duration 0.2 --keep 1 -o out
	is_complete out/*
}

@test "--keep keeps the newest periods when the clock steps back an hour during the run, and in the next run" {
	gcc -shared -fPIC -o clock.so -x c - <<- 'END'
		#include <sys/syscall.h>
		#include <sys/time.h>
		#include <time.h>
		#include <unistd.h>
		int clock_gettime(clockid_t clock, struct timespec *time)
		{
			int status = syscall(SYS_clock_gettime, clock, time);
			time->tv_sec -= clock == CLOCK_REALTIME && !access("stepped", F_OK) ? 3600 : 0;
			return status;
		}
		int gettimeofday(struct timeval *time, void *zone)
		{
			int status = syscall(SYS_gettimeofday, time, zone);
			time->tv_sec -= access("stepped", F_OK) ? 0 : 3600;
			return status;
		}
	END
	local with_clock=(env LD_PRELOAD="$PWD/clock.so" ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0")
	"${with_clock[@]}" kvmprof record -a -B --every 1s --keep 3 -o out 2> log &
	await has_logged 2
	touch stepped
	await has_logged 5
	kill $!
	wait $!
	[[ $(logged | tail -n 1) < $(logged | head -n 1) ]]
	same "$(ls out)" "$(logged | tail -n 3 | sort)"
	"${with_clock[@]}" kvmprof record -a -B --every 1s --duration 0.1 --keep 3 -o out 2>> log
	same "$(ls out)" "$(logged | tail -n 3 | sort)"
}

@test "--keep removes nothing in a run that writes nothing" {
	mkdir out
	touch "out/$PREFIX"-2020010{1,2,3}T000000Z.data
	refused 1 'event "cyclops": unknown' record -a -e cyclops --every 1s --keep 1 -o out
	same "$(ls out)" "$PREFIX"-2020010{1,2,3}T000000Z.data
}

@test "a run goes on when its directory is moved or removed, and ends with an error if none can be made" {
	timeout -s KILL 100 kvmprof record -a -B --every 1s -o out 2> log &
	local run=$! status=0
	await has_logged 1
	mv out moved
	mkdir -p out
	await has_files 2
	mv out removed
	rm -r removed
	await has_files 2
	same "$(grep -vc 'Z.data: \|between two periods' log)" 0
	is_complete "$(files | head -n 1)"
	until touch out && [ -f out ]; do mv out "$(mktemp -d -p .)"; done
	wait $run || status=$?
	same $status 1
	contains "$(tail -n 1 log)" "cannot write in out: Not a directory"
}

@test "a period that nears --max-size hands over to the next at once" {
	subject 60000 &
	local file
	kvmprof record -p $! -B --no-stacks --duration 0.1 -o small.data
	local limit=$(($(stat -c %s small.data) + 800000))
	kvmprof record -p $! -B --no-stacks -F 5000 --every 1h --max-size $limit -o out 2> log &
	await has_logged 2
	kill $!
	wait $!
	for file in out/*; do
		is_complete "$file"
		holds "$(stat -c %s "$file") <= $limit"
	done
}

@test "under sudo the periods, and a directory that is made for them, are the caller's" {
	((!EUID)) || skip "only root can give a file away"
	SUDO_UID=12345 SUDO_GID=54321 kvmprof record -a -B --every 1s --duration 2 --keep 1 -o out
	same "$(stat -c '%u:%g %a' out out/*)" '12345:54321 700' '12345:54321 600'
}

@test "a reader never sees a partial file, and a second run is kept out" {
	kvmprof record -a -B --every 1s -o out &
	local run=$! file
	await has_files 1
	refused 1 "another kvmprof is recording into out" record -a --every 1s -o out
	until has_files 3; do
		kill -0 $run
		for file in $(files | sort | tail -n 1); do is_complete "$file"; done
	done
}

@test "SIGTERM, and SIGINT to the whole group, end the current period cleanly" {
	subject 60000 &
	local busy=$! way
	for way in 'TERM ' 'INT -'; do
		rm -rf out
		setsid env --default-signal=INT kvmprof record -p $busy --every 1h -o out 2> log &
		await is_sampling $!
		sleep 0.5
		kill -s "${way% *}" -- "${way#* }$!"
		wait $!
		is_complete out/*
		mkdir -p empty
		holds "$(count symbol three_parts -i out/* --symfs empty) > 20"
		same "$(grep -c 'gave up' log)" 0
	done
}

@test "a killed period leaves no trace, and the run goes on" {
	kvmprof record -a -B --every 1s -o out 2> log &
	local run=$! status=0 file
	# A run stops if its first period fails, and that one still lives when its file appears.
	await has_files 2
	await kills_periods $run
	await has_logged $(($(logged | wc -l) + 2))
	kill $run
	wait $run || status=$?
	same $status 1
	contains "$(cat log)" "between two periods were not recorded"
	while read -r file; do is_complete "$file"; done < <(files)
}

@test "a killed run's last period is saved, and the next run is not kept out" {
	kvmprof record -a -B --every 1h -o out &
	local run=$! period
	await is_sampling $run
	read -r period < <(periods_of $run; echo)
	kill -KILL $run
	await has_files 1
	await sh -c '! grep -qs "State:.[^Z]" /proc/$0/status' "$period"
	is_complete out/*
	kvmprof record -a -B --every 1s --duration 0.1 -o out
}

@test "the run ends with the last process of -p" {
	sleep 60 &
	local first=$!
	sleep 60 &
	local second=$!
	timeout -s KILL 60 kvmprof record -B -p $first,$second --every 1s -o out &
	local run=$!
	await has_files 1
	kill $first
	await has_files 4
	kill $second
	wait $run
}

@test "what a process of -p starts during the run is in later periods too, and what it started before is in none" {
	cp "$SUBJECT" earlier
	cp "$SUBJECT" later
	mkfifo go
	bash -c 'trap "kill \$(jobs -p)" EXIT; nice ./earlier 60000 & read -r _ < go; ./later 60000 & wait' &
	local parent=$! run
	await pgrep -P $parent -x earlier
	kvmprof record -B -p $parent --every 1s -o out 2> log &
	run=$!
	await has_logged 1
	echo > go
	await has_logged 5
	kill $run
	wait $run
	same "$(rows comm -i "out/$(logged | sed -n 5p)" | cut -d, -f2)" later
}

@test "a full disk keeps its floor, is tried once a period, and recording resumes when there is room" {
	unshare -m true 2> /dev/null || skip "this user may not mount"
	mkdir out
	unshare -m bash -euc 'mount -t tmpfs -o size=40M tmpfs out
		timeout 60 kvmprof record -a -B --every 1s -o out 2> log &
		until grep -q "Z.data" log; do kill -0 $!; sleep 0.1; done
		fallocate -l $(($(stat -f -c "%a * %S" out) - (1 << 20))) out/ballast
		start=$SECONDS
		until (($(grep -c "can pause guests" log) >= 2)); do kill -0 $!; sleep 0.1; done
		sleep 1
		echo "$(grep -c "can pause guests" log) <= $((SECONDS - start + 2))" > tries
		stat -f -c "%a * %S" out > free
		wc -l < log > while-full
		rm out/ballast
		until sed "1,$(< while-full)d" log | grep -q "between two periods"; do kill -0 $!; sleep 0.1; done
		kill $!
		wait $! || echo $? > status'
	holds "$(cat tries)"
	holds "$(cat free) > 0"
	contains "$(sed "1,$(< while-full)d" log | sed -n '/between two periods/,$p')" "Z.data: "
	contains "$(tail -n 1 log)" "periods were not written"
}

# bats test_tags=capped
@test "periods that are merged share one copy of their kernel's symbols" {
	local inputs
	kvmprof record -e cpu-clock:k -- dd if=/dev/urandom of=/dev/null bs=1M count=20
	for _ in $(seq 41); do inputs+=(-i kvmprof.data); done
	command time -f %M -o one kvmprof report > /dev/null
	command time -f %M -o all kvmprof report "${inputs[@]}" > /dev/null
	# Each period keeps its compressed notes in memory. A symbol table of its own would take four times as much again.
	holds "($(cat all) - $(cat one)) * 1024 / 40 < 3 * $(stat -c %s kvmprof.data)"
}

@test "a run that cannot record fails at once" {
	refused 1 'event "cyclops": unknown' record -a -e cyclops --every 1h -o out
	touch file
	refused 1 "cannot write in file: Not a directory" record -a --every 1h -o file
	refused 1 "cannot follow process 4194304" record -p 4194304 --every 1h -o out
	same "$(ls -A out)" ''
}

@test "wrong combinations are usage errors" {
	refused 2 "--every needs a directory" record --every 1s
	refused 2 "--every needs a directory" record --every 1s -o -
	refused 2 "at least 1s" record --every 0.5 -o out
	refused 2 "not -t or a command" record --every 1s -o out -- true
	refused 2 "--keep needs --every" record --keep 3
	refused 2 "--format needs --every" record --format pprof
	refused 2 "is not one of data, pprof" record --every 1s -o out --format html
	refused 2 "pprof cannot hold exits" stat record --every 1s -o out --format pprof
	[ ! -e out ]
}

@test "systemd accepts the unit, and kvmprof its flags" {
	command -v systemd-analyze > /dev/null || skip "there is no systemd-analyze"
	local unit=$ROOT/scripts/kvmprof-record.service flags
	sed "s|=/usr/bin/kvmprof |=$(command -v kvmprof) |" "$unit" > kvmprof-record.service
	run -0 systemd-analyze verify --recursive-errors=no ./kvmprof-record.service
	same "$output" ''
	run -1 grep '^Condition.*/dev/' "$unit"
	read -ra flags < <(sed -n 's/.*"KVMPROF_FLAGS=\(.*\)"/\1/p' "$unit")
	kvmprof record -o out "${flags[@]}" -a --duration 0.2
	gzip -t out/*.pb.gz
}
