#!/usr/bin/env bats
# The tests' own runners, on a small tree of their own: tests/check-suites, tests/tidy and scripts/test-matrix.
# bats file_tags=reading
load ../helpers

# usage: add_test FILE NAME COMMAND [TAGS]
add_test() {
	printf '%s\n' ${4:+"# bats test_tags=$4"} "@test \"$2\" {" "$3" '}' >> "tests/cli/$1.bats"
}

# The tree has nothing to install or build, and its lab only notes when it starts and stops.
setup() {
	enter_own_directory
	mkdir -p tests/{cli,lab} scripts build
	cp "$ROOT"/tests/{run,suites.bash} tests/
	cp "$ROOT/scripts/test-matrix" scripts/
	install /dev/stdin scripts/setup <<< '#!/bin/sh'
	# shellcheck disable=SC2016 # The script expands them.
	install /dev/stdin tests/lab/lab <<< $'#!/bin/sh\n''echo $1 $3 >> labs'
	echo 'all test-tools lab:' > Makefile
	echo 1 > build/kvmprof
	printf '%s\n' 'quick gate release - gate cli/*.bats' 'one matrix release - !gate cli/one.bats' \
		'two matrix release - !gate cli/two.bats' > tests/suites
	add_test one quick 'echo quick >> ran' gate
	add_test one first 'echo one >> ran'
	add_test two second 'echo two >> ran; [ ! -e broken ]'
}

# usage: matrix STATUS ARGUMENT...     Leaves the names of the tests that ran in "ran".
matrix() {
	: > ran
	run "-$1" env -i PATH="${PATH//$BATS_LIBEXEC:/}" scripts/test-matrix "${@:2}" 3>&-
}

@test "check-suites names a test that is in no suite, and a suite that has no test" {
	"$ROOT/tests/check-suites" .
	add_test three tagged true other,gate
	add_test three forgotten true
	printf '%s\n' 'empty matrix release - absent cli/*.bats' 'gone matrix release - - cli/gone.bats' >> tests/suites
	run -1 "$ROOT/tests/check-suites" .
	same "$output" 'tests/suites: '{'the suite empty has no test','the suite gone has no file tests/cli/gone.bats'} \
		'tests/suites: in no suite: tests/cli/three.bats: "forgotten"'
}

@test "test-matrix runs a row again only if it failed, its tests or the build changed, or with --again" {
	touch broken
	matrix 1
	same "$(cat ran)" one two
	grep -E '^one +passed +[0-9]+ s +1 passed, 0 failed' <<< "$output"
	grep -E '^two +FAILED .* 0 passed, 1 failed.*build/matrix/two.log' <<< "$output"
	rm broken
	matrix 0
	same "$(cat ran)" two
	grep -E '^one +passed earlier' <<< "$output"
	echo '# changed' >> tests/cli/one.bats
	matrix 0
	same "$(cat ran)" one
	matrix 0 --again two
	same "$(cat ran)" two
	echo 2 > build/kvmprof
	matrix 0
	same "$(cat ran)" one two
	matrix 2 three
	contains "$output" 'there is no row three'
}

@test "test-matrix shares a lab between rows of one host, and starts another after a failure" {
	printf '%s matrix release %s !gate cli/%s.bats\n' a 6.1 one b 6.1 two c 6.1 one d 6.12 one > tests/suites
	touch broken
	matrix 1
	same "$(cat labs)" 'start 6.1' stop 'start 6.1' stop 'start 6.12' stop
}

@test "tidy checks a file again when a header that it includes has changed" {
	printf '%s\n' 'Checks: bugprone-macro-parentheses' "WarningsAsErrors: '*'" "HeaderFilterRegex: '.*'" > .clang-tidy
	echo '#include "twice.h"' > file.c
	echo '#define TWICE(x) (2 * (x))' > twice.h
	"$ROOT/tests/tidy" file.c -I.
	[ -s build/tidy/file.c.passed ]
	echo '#define TWICE(x) (2 * x)' > twice.h
	run -1 "$ROOT/tests/tidy" file.c -I.
	contains "$output" bugprone-macro-parentheses
}

@test "a suite that runs beside a shorter one is waited for, and its failure counts" {
	add_test two late 'sleep 2; false'
	run -1 env -i PATH="${PATH//$BATS_LIBEXEC:/}" tests/run one+two 3>&-
	same "${lines[-1]}" '2 passed, 1 failed, 0 skipped'
}
