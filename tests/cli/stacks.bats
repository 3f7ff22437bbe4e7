#!/usr/bin/env bats
# Stacks as trees and totals, and the markers in guests' chains.
load ../helpers

CUT=0xfffffffffffff0ff
LATER=0xfffffffffffff0fe
NESTED=0xfffffffffffff0fd
TASK=0xfffffffffffff100

# main calls work, which calls both others; one sample in ten is of work calling itself.
forge_calls() {
	local main work
	main=$(at main 9) work=$(at work 9)
	forge > kvmprof.data <<- END
		comm 1 10 10 subject
		$(map_line 2 10 "$SUBJECT" "$BASE")
		times 6
		sample 3 u 10 10 0 $(at three_parts) u $(at three_parts) $work $main
		times 3
		sample 4 u 10 10 0 $(at one_part) u $(at one_part) $work $main
		sample 5 u 10 10 0 $(at work) u $(at work) $work $main
	END
}

@test "--children adds what a function calls, and counts a recursive one once" {
	forge_calls
	same "$(kvmprof report --children --format json --sort symbol | jq -r '.rows[] | "\(.symbol) \(.samples) \(.total_samples)"')" \
		'main 0 10' 'work 1 10' 'three_parts 6 6' 'one_part 3 3'
}

@test "the caller tree starts at main, and the callee tree at the sampled functions" {
	forge_calls
	contains "$(kvmprof report -g caller)" '100.00% main 100.00% work 60.00% 60.00% |-three_parts 30.00% 30.00% |-one_part'
	contains "$(kvmprof report -g callee)" '60.00% 60.00% |-three_parts 60.00% | work 60.00% | main 30.00% 30.00% |-one_part'
	contains "$(kvmprof report)" 'It has call stacks'
}

@test "a guest's stack is cut where its chain says so, or where the note that goes on with it is missing" {
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T inner' 'ffffffff81000200 T outer' 'ffffffff81000300 T _etext' > kallsyms
	local ip=0xffffffff81000100
	forge > kvmprof.data <<- END
		sample 1 gk 10 10 0 $ip gk $ip 0xffffffff81000210 $CUT
		sample 2 gk 10 10 0 $ip gk $ip 0xffffffff81000210 $LATER 7 $TASK 9
		sample 3 gk 10 10 0 $ip $NESTED
	END
	same "$(kvmprof report --guestkallsyms kallsyms --format folded | cut -d';' -f3- | sort)" '[cut];outer;inner 2' '[nested guest] 1'
}

@test "a file that is nowhere else comes from debuginfod, by its build id" {
	local id
	id=$(build_id_of "$SUBJECT")
	mkdir -p "server/buildid/$id"
	cp "$SUBJECT" gone
	forge > kvmprof.data <<- END
		$(map_line 1 10 gone "$BASE")
		sample 2 u 10 10 0 $(at work)
	END
	mv gone "server/buildid/$id/debuginfo"
	cp "$SUBJECT" "server/buildid/$id/executable"
	same "$(count symbol work)" 0
	same "$(DEBUGINFOD_URLS=file://$PWD/server count symbol work)" 1
}
