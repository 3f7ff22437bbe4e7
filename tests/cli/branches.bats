#!/usr/bin/env bats
# Branch records and data addresses. No machine here has LBR, so those come from forge and from other projects.
load ../helpers

BRANCHES=fields=0x800
CALLS=(fields=0x800 branch-type=0x801)

# usage: flags MISPREDICTED CYCLES
flags() {
	echo $(($1 ? 1 | $2 << 4 : 2 | $2 << 4))
}

# usage: with_calls SLOT CALLER...     Each calls the one before it, and the first calls three_parts.
with_calls() {
	local slot=$1 caller words=''
	shift
	for caller; do words+=" $(at "${caller%+*}" "${caller#*+}") $(at three_parts) 0"; done
	echo "with branches $# $slot$words"
}

@test "LBR calls replace the user's part of a chain, and leave the kernel's" {
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T handler' 'ffffffff81000200 T _etext' > kallsyms
	forge "${CALLS[@]}" > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		$(with_calls 0 work+0 main+4)
		sample 2 k 10 10 0 0xffffffff81000110 k 0xffffffff81000110 u $(at three_parts 4) $(at one_part 4)
		with branches 0 0
		sample 3 u 10 10 0 $(at work) u $(at work) $(at main 4)
	END
	same "$(frames --kallsyms kallsyms)" 'main;work 1' 'main;work;three_parts;handler 1'
}

@test "--stitch-lbr extends a full stack from its own thread's previous one, where they overlap" {
	local sample
	sample="0 $(at three_parts) u $(at three_parts)"
	forge "${CALLS[@]}" capacity=4 > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		$(with_calls 3 work+3 work+2 one_part+1 main+0)
		sample 2 u 10 10 $sample
		$(with_calls 1 work+5 work+4 work+3 work+2)
		sample 3 u 10 11 $sample
		$(with_calls 1 work+5 work+4 work+3 work+2)
		sample 4 u 10 10 $sample
		$(with_calls 3 work+7 work+6 work+5 work+4)
		sample 5 u 10 10 $sample
		$(with_calls 1 work+9 work+8 work+7 work+1)
		sample 6 u 10 10 $sample
	END
	depths() {
		"$1" script -i kvmprof.data -F ip,sym "${@:2}" | grep -vF '[cut]' | awk -v RS= '{ print NF / 2, $NF }'
	}
	same "$(depths kvmprof --stitch-lbr)" '5 main' '5 work' '7 main' '9 main' '5 work'
	same "$(depths kvmprof --stitch-lbr)" "$(depths perf --stitch-lbr)"
	same "$(depths kvmprof | uniq)" '5 main' '5 work'
}

@test "an LBR stack that fills the CPU's records is cut, unless it is stitched to one that did not" {
	local sample
	sample="10 10 0 $(at three_parts) u $(at three_parts)"
	forge "${CALLS[@]}" capacity=4 > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		$(with_calls 2 work+2 one_part+1 main+0)
		sample 2 u $sample
		$(with_calls 0 work+4 work+3 work+2 one_part+1)
		sample 3 u $sample
	END
	same "$(frames)" '[cut];one_part;work;work;work;three_parts 1' 'main;one_part;work;three_parts 1'
	same "$(frames --stitch-lbr)" 'main;one_part;work;three_parts 1' 'main;one_part;work;work;work;three_parts 1'
}

@test "-b counts branches by source, target and misprediction, and finds each address's space" {
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T entry' 'ffffffff81000200 T _etext' > kallsyms
	local call
	call="$(at work 4) $(at one_part)"
	forge $BRANCHES > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		times 2
		with branches 5 0 $(at one_part 4) 0xffffffff81000100 0 $call $(flags 1 7) $call $(flags 0 7) $call $(flags 0 7) 0 0 0
		sample 2 k 10 10 0 0xffffffff81000110
	END
	same "$(rows symbol-from,symbol-to,dso-to,mispredict,cycles -b --kallsyms kallsyms)" \
		'2,one_part,entry,[kernel.kallsyms],-,-' 4,work,one_part,subject,no,7 2,work,one_part,subject,yes,7
	contains "$(kvmprof report -b)" '8 branches in 2 samples'
	forge $BRANCHES big-endian > kvmprof.data <<- END
		with branches 1 0 0x10 0x20 $((1 << 63 | 7 << 44))
		sample 2 u 10 10 0 0x20
	END
	same "$(rows symbol_from,symbol_to,mispredict,cycles)" 1,0x10,0x20,yes,7
}

@test "real branches are counted and printed as perf does it" {
	local file fields
	needs_shared_recordings
	mkdir empty
	for file in "$RECORDINGS"/{quipper-perf.data.{branch-4.14,branch_stack_spec,raw_callgraph_branch-3.4},autofdo-propeller_sample_1.perfdata1}; do
		# That kernel's map starts at 0, so perf puts the user's branches into it.
		[[ $file == *-3.4 ]] && fields=brstack || fields=brstack,dso
		perf script -i "$file" --symfs empty -F "$fields" > expected
		kvmprof script -i "$file" --symfs empty -F "$fields" | cmp - expected
		same "$(count mispredict yes -i "$file")" "$(grep -o /M/ expected | wc -l)"
	done
}

@test "--branch-history folds a loop with its iterations and cycles, and repeats no call of the chain" {
	local back call
	back="$(at three_parts 30) $(at three_parts 10) $(flags 0 4) $(at three_parts 20) $(at three_parts 25) $(flags 0 6)"
	call="$(at work 4) $(at three_parts) $(flags 0 1)"
	forge $BRANCHES > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		with branches 7 0 $back $back $back $call
		sample 2 u 10 10 0 $(at three_parts 12) u $(at three_parts 12) $(at work 9) $(at main 9)
		with branches 5 0 $back $back $call
		sample 3 u 10 10 0 $(at three_parts 12) u $(at three_parts 12) $(at work 9) $(at main 9)
	END
	same "$(kvmprof script --branch-history -F ip,sym,symoff | awk -v RS= 'NR == 1' | awk '{ $1 = ""; print }')" \
		' three_parts+0xc' ' three_parts+0xa' ' three_parts+0x1e' ' three_parts+0x19' ' three_parts+0x14' \
		' [loop] 3 iterations, 30 cycles' ' three_parts+0x0' ' work+0x4' ' main+0x9'
	contains "$(kvmprof report --branch-history)" '100.00% [loop] 2.5 iterations of 10.0 cycles 100.00% three_parts subject.c:'
}

@test "a recording without branches or addresses says what to record" {
	echo 'sample 1 u 1 1 0 0x10' | forge > kvmprof.data
	refused 1 'record with -b' report -b
	refused 1 'record with -b' script --branch-history
	refused 1 'record with -d' report --mem-mode
	refused 2 'branches have no stacks' report -b -g
	same "$(rows cgroup)" 1,-
	contains "$(cat rows.err)" 'record --all-cgroups'
}

@test "page faults are laid to their variables, zeroed ones too, also when the program has gone" {
	needs_recording
	cp "$ROOT/build/tools/toucher" .
	kvmprof record -e page-faults -c 1 -d -- ./toucher
	perf record -q -N -e page-faults -c 1 -d -o perf.data -- ./toucher
	same "$(rows data-dso,data-symbol -i perf.data -S touch | grep -v '^1,//anon,0x')" 64,toucher,with_value 64,toucher,zeroed
	rm toucher
	same "$(rows data-dso -S touch)" 64,//anon 128,toucher
	same "$(rows symbol --variables zeroed)" 64,touch
	contains "$(kvmprof report --mem-mode)" '64 host touch with_value toucher'
}

@test "an access keeps its physical address, page size, source and weight" {
	forge all-fields > kvmprof.data <<- END
		with physical 0x12345678
		with data-page $((2 << 20))
		with weight 300
		with source $((2 | (2 | 0x40) << 5 | 0x10 << 19 | 2 << 24 | (4 | 0x10) << 26))
		sample 1 u 1 1 0 0x10
	END
	same "$(rows data-address,phys-address,page-size,weight,mem-op,mem,snoop,locked,tlb)" '1,0xdead,0x12345678,2M,300,load,L3 hit,hit modified,yes,L2 miss'
	contains "$(perf script -i kvmprof.data -F data_src)" 'OP LOAD|LVL L3 hit|SNP HitM|TLB L2 miss|LCK Yes'
	needs_shared_recordings
	local file=$RECORDINGS/quipper-perf.data.weight_struct
	cmp <(kvmprof script -i "$file" -F addr,weight) <(perf script -i "$file" -F addr,weight)
	same "$(count mem 'LFB hit' -i "$file")" "$(perf script -i "$file" -F data_src | grep -c 'LVL LFB')"
}
