#!/usr/bin/env bats
# The kernel's own selftests for arm64, of the host's version. The truth is their source, and addr2line.
load arm64

setup() {
	enter_own_directory
	VERSION=$(sed -E 's/^arm64-|-16k//g' <<< "$LAB_KERNEL")
}

addr2line() {
	aarch64-linux-gnu-addr2line "$@"
}

@test "a selftest's guest is named as addr2line names it, and has its stacks" {
	recorded "kvmprof record -- $SELFTESTS/$VERSION/dirty_log_perf_test -b 16M -i 40 -m 2 > /dev/null"
	names_match_addr2line "$SELFTESTS/$VERSION/dirty_log_perf_test" >&3
	kvmprof report --guest --format folded > folded.txt
	most 99 '[^;]*;[^;]*;(perf_test|memstress)_guest_code(;[^[]*)?' '.*'
}

# bats test_tags=every-host
@test "a planted assertion and a planted loop are located" {
	local line
	line=$(grep -n 'PLANT_ASSERTION(1)' "$SELFTESTS/$VERSION/planted.c" | cut -d: -f1)
	run -0 recorded "kvmprof record -- $SELFTESTS/$VERSION/planted-A1 || echo status \$?"
	contains "$output" 'status 254'
	contains "$output" ', vCPU 0: assertion failed'
	contains "$output" "in guest_test_hvc at planted.c:$line"
	contains "$output" 'Expression: planted_zero + 7 == 42'
	same "$(kvmprof stat report --format json | jq -c '.verdicts[] | [.kind, .stack[].symbol]')" '["assertion","guest_test_hvc","guest_code"]'
	run -0 recorded "kvmprof record --duration 4 -- $SELFTESTS/$VERSION/planted-L1"
	contains "$output" 'hang: it was still running when the test was killed'
	contains "$output" "in guest_test_hvc at planted.c:$((line + 4))"
}

@test "hypercalls and ucalls are decoded, and a test that passes has no verdict" {
	recorded "kvmprof stat record -- $SELFTESTS/$VERSION/hypercalls > /dev/null"
	kvmprof stat report --sort reason,detail --format csv > exits.csv
	grep -E 'HVC64,TRNG_VERSION' exits.csv
	same "$(kvmprof stat report --format json | jq -c .verdicts)" '[]'
	contains "$(kvmprof stat report --last 1)" 'ucall done'
}

@test "a recording of the other architecture is reported on arm64 as it is here" {
	cp "$ROOT"/tests/data/*.data "$LAB/"
	for file in "$ROOT"/tests/data/*.data; do
		same "$(lab "kvmprof report -i /out/${file##*/} --symfs /proc --format folded 2> /dev/null")" \
			"$(kvmprof report -i "$file" --symfs /proc --format folded 2> /dev/null)"
	done
}
