# Gives the lab's guests other work for one test, and keeps transcripts of their workers for tests/replay.
# shellcheck disable=SC2034 # The tests use its variables.

teardown() {
	retry_after_crash
	[ ! -s "$LAB/${BUSY:-}.pid" ] || lab "guest $BUSY run ''" > /dev/null
}

# usage: set_work NAME SCRIPT     Leaves the pid that the script has in the guest in $INNER.
set_work() {
	BUSY=$1
	INNER=$(lab "guest $1 run '$2'")
}

# For the environment of a recorder in the lab.
# shellcheck disable=SC2016 # The lab expands it.
TRANSCRIBED='KVMPROF_TRANSCRIPTS=$(rm -rf /run/transcripts; mkdir /run/transcripts; echo /run/transcripts)'

# usage: keep_transcript NAME [TRUTH...]     The last recorder's, which had one VM, and the files that judge it.
keep_transcript() {
	local place=$ROOT/build/replay/$1 truth
	mkdir -p "${place%/*}"
	lab 'mv /run/transcripts/*.transcript /out/transcript'
	mv "$LAB/transcript" "$place.transcript"
	for truth in "${@:2}"; do cp "$truth" "$place.${truth##*/}"; done
}
