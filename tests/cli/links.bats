#!/usr/bin/env bats
# Root writes in directories where others can put symbolic links.
load ../helpers

REFUSAL="is another user's symbolic link"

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

@test "the build-id cache is not written through another user's link, at its top or inside it" {
	prepare
	refused 1 "way $REFUSAL" buildid-cache --buildid-dir way --add "$SUBJECT"
	their_link "$PWD/victim" cache/.build-id
	refused 1 ".build-id $REFUSAL" buildid-cache --buildid-dir cache --add "$SUBJECT"
	their_link "$PWD/victim" "other$(dirname "$SUBJECT")"
	refused 1 "$REFUSAL" buildid-cache --buildid-dir other --add "$SUBJECT"
	victim_is_untouched
}

@test "nor is the cache of guests' disks" {
	prepare
	echo 'sample 1 gk 30 30 0 0xffffffff81000000' | forge > kvmprof.data
	truncate -s 1M disk.img
	XDG_CACHE_HOME=$PWD/way run -0 kvmprof report --guest-disk disk.img
	contains "$output" "way $REFUSAL"
	victim_is_untouched
}
