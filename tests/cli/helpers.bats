#!/usr/bin/env bats
# The tests' own helpers must fail when kvmprof does.
# bats file_tags=reading
load ../helpers

# usage: passes_with_status STATUS BODY     Whether a test with that body passes when kvmprof only exits with STATUS.
passes_with_status() {
	mkdir -p stub
	printf '#!/bin/sh\nexit %d\n' "$1" > stub/kvmprof
	chmod +x stub/kvmprof
	printf 'load %q\nPATH=%q:%q\n@%s inner {\n%s\n}\n' "$ROOT/tests/helpers" "$PWD/stub" "$PATH" test "$2" > inner.bats
	env -i PATH="${PATH#*"$BATS_LIBEXEC":}" bats inner.bats
}

# shellcheck disable=SC2016 # The inner test expands them.
@test "an assertion that nothing was counted fails if kvmprof crashed" {
	for body in 'same "$(count symbol secret)" 0' 'holds "$(count symbol secret) < 5"' '[ -z "$(frames | grep cut)" ]' \
		'rows symbol | cat'; do
		passes_with_status 0 "$body"
		run -1 passes_with_status 99 "$body"
		contains "$output" "not ok 1 inner"
	done
}
