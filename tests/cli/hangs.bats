#!/usr/bin/env bats
# Recording beside a --guestmount directory that never answers.
load ../helpers

setup_file() {
	needs_recording
}

setup() {
	enter_own_directory
	mkdir guests
	hung-mount guests true || skip "this user cannot mount FUSE"
}

# The pipe ends only when no process holds kvmprof's output, and the mount hangs until then.
@test "record --duration ends beside a hung --guestmount directory, and leaves no process holding its output" {
	run -0 hung-mount guests timeout 60 bash -o pipefail -c 'kvmprof record -a --guestmount guests/all --duration 0.2 2>&1 | cat'
	same "$(grep -c 'guests/all does not answer in time' <<< "$output")" 1
	holds "$(count machine host) > 0"
}
