#!/usr/bin/env bats
# Paths that others control: those in a recording, and links in the directories where root writes.
load ../helpers

REFUSAL="is another user's symbolic link"

teardown() {
	end_jobs
}

# usage: their_link TARGET NAME
their_link() {
	mkdir -p "$(dirname "$2")"
	ln -s "$1" "$2"
	chown -h 12345 "$2"
}

prepare() {
	((!EUID)) || skip "only root can make another user's link"
	mkdir victim
	echo precious | tee victim/{a,b,kvmprof.data} > /dev/null
	their_link victim way
}

victim_is_untouched() {
	same "$(grep -r . victim | sort; find victim | wc -l)" victim/{a,b,kvmprof.data}:precious 4
}

@test "record replaces a link in its file's place, and refuses another user's link to a directory" {
	needs_recording
	prepare
	their_link victim/a kvmprof.data
	their_link victim/b kvmprof.data.old
	kvmprof record -- true
	[ ! -L kvmprof.data ]
	refused 1 "way $REFUSAL" record -o way/kvmprof.data -- true
	refused 1 "way $REFUSAL" record -a --every 1s --duration 0.1 -o way/
	refused 1 "way $REFUSAL" record -a --every 1s --duration 0.1 -o "$PWD/way/deeper"
	victim_is_untouched
	SUDO_UID=12345 kvmprof record -o way/own.data -- true
	[ -s victim/own.data ]
}

@test "-o refuses another user's link, also behind one's own, and follows one's own" {
	local command
	prepare
	echo 'sample 1 u 10 10 0 16' | forge > kvmprof.data
	their_link victim/a planted
	their_link victim/new dangling
	ln -s way/b own
	for command in report script info buildid-list; do
		refused 1 "planted $REFUSAL" "$command" -o planted
	done
	refused 1 "dangling $REFUSAL" report -o dangling
	refused 1 "way $REFUSAL" report -o own
	victim_is_untouched
	ln -s "$PWD/victim/../victim/a" mine
	kvmprof report --format csv -o mine 2> /dev/null
	same "$(cat victim/a)" "$(kvmprof report --format csv -o /dev/stdout 2> /dev/null | cat)"
	contains "$(cat victim/a)" samples,period
	ln -s loop loop
	refused 1 "Too many levels of symbolic links" report -o loop
}

@test "what -o writes is private whatever the umask or the file before it, and under sudo is the caller's" {
	((!EUID)) || skip "only root can give a file away"
	local command
	umask 0
	echo 'sample 1 u 10 10 0 16' | forge > kvmprof.data
	for command in report 'report --format html' 'report --format pprof' script info buildid-list 'diff kvmprof.data kvmprof.data'; do
		rm -f new old
		echo earlier > old
		# shellcheck disable=SC2086 # A command and its flags.
		kvmprof $command -o old && SUDO_UID=12345 SUDO_GID=54321 kvmprof $command -o new
		same "$(stat -c '%u:%g %a' old new)" '0:0 600' '12345:54321 600'
		run -1 grep -x earlier old
	done
	SUDO_UID=12345 kvmprof report -o /dev/null
	same "$(stat -c %u /dev/null)" 0
}

@test "under sudo a recording is the caller's" {
	needs_recording
	((!EUID)) || skip "only root can give a file away"
	SUDO_UID=12345 SUDO_GID=54321 kvmprof record -- true
	same "$(stat -c '%u:%g %a' kvmprof.data)" '12345:54321 600'
}

@test "a report that cannot be written whole leaves the earlier file" {
	echo 'sample 1 u 10 10 0 16' | forge > kvmprof.data
	echo earlier > page.html
	run -1 bash -c 'trap "" XFSZ; ulimit -f 1; kvmprof report --format html -o page.html'
	contains "$output" 'cannot write page.html: File too large'
	same "$(cat page.html)" earlier
}

@test "a second recorder on one name is refused until the first has ended, and no recording is lost" {
	needs_recording
	mkfifo go
	kvmprof record -B -- sh -c 'touch started; read -r _ < go' &
	local first=$!
	await test -e started -a -e kvmprof.data
	refused 1 'another kvmprof is recording to kvmprof.data' record -B -- true
	refused 1 'another kvmprof is recording to ./kvmprof.data.old' record -B -o ./kvmprof.data.old -- true
	kvmprof record -B -o other.data -- true
	echo > go
	wait $first
	kvmprof record -B -- true
	contains "$(kvmprof info -i kvmprof.data.old)" 'touch started'
}

@test "a day of periods is more files than the usual limit on descriptors, and is merged all the same" {
	(($(ulimit -Hn) >= 256)) || skip "the hard limit on descriptors is too low"
	local inputs
	echo 'sample 1 u 10 10 0 16' | forge > kvmprof.data
	for _ in $(seq 100); do
		inputs+=(-i "$(mktemp -p .)")
		cp kvmprof.data "${inputs[-1]}"
	done
	same "$(ulimit -Sn 64; count machine host "${inputs[@]}")" 100
}

@test "the build-id cache is not written through another user's link, at its top or inside it" {
	prepare
	refused 1 "way $REFUSAL" buildid-cache --buildid-dir way --add "$SUBJECT"
	their_link "$PWD/victim" cache/.build-id
	refused 1 ".build-id $REFUSAL" buildid-cache --buildid-dir cache --add "$SUBJECT"
	their_link "$PWD/victim" "other$(dirname "$SUBJECT")"
	refused 1 "$REFUSAL" buildid-cache --buildid-dir other --add "$SUBJECT"
	victim_is_untouched
}

@test "the cache of guests' disks is not written through another user's link" {
	prepare
	for n in {10..25}; do echo "sample $n gk 30 30 0 0xffffffff8100${n}00"; done | forge > kvmprof.data
	truncate -s 1M disk.img
	XDG_CACHE_HOME=$PWD/way run -0 kvmprof report --guest-disk disk.img
	contains "$output" "way $REFUSAL"
	victim_is_untouched
}

# The writer gets past its open() when anyone opens the FIFO, even without blocking.
@test "a FIFO that a recording names as a program, a module or a JIT's map is not opened" {
	mkdir -p root/tmp
	mkfifo root/fifo.ko
	ln root/fifo.ko root/tmp/perf-10.map
	{ touch opened; } > root/fifo.ko &
	forge > kvmprof.data <<- 'END'
		mmap 1 k -1 0xffffffffc0000000 0x1000 0 /fifo.ko
		mmap 1 u 10 0x1000 0x1000 0 /fifo.ko
		mmap 1 u 10 0x2000 0x1000 0 //anon
		sample 2 u 10 10 0 0x1010
		sample 3 u 10 10 0 0x2010
		sample 4 k 10 10 0 0xffffffffc0000010
	END
	same "$(count machine host --symfs root)" 3
	contains "$(cat rows.err)" "root/fifo.ko is not a regular file"
	kvmprof script --symfs root -F +srcline > /dev/null
	sleep 0.2
	[ ! -e opened ]
	cat root/fifo.ko
	await test -e opened
}

@test "a path in a recording does not climb out of --symfs" {
	mkdir root
	cp "$SUBJECT" outside
	{ map_line 1 10 outside "$BASE" '' | sed "s|$PWD|/..|"; echo "sample 2 u 10 10 0 $(at three_parts 4)"; } | forge > kvmprof.data
	same "$(count symbol three_parts --symfs root)" 0
	cp outside root/
	same "$(count symbol three_parts --symfs root)" 1
}
