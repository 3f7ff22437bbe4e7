#!/usr/bin/env bats
# What perf record writes beyond plain samples in one file: deferred stacks, directories, groups and off-CPU time.
load ../helpers

KERNEL=0xffffffff81000110
KERNEL_CALLER=0xffffffff81000210
IN_KERNEL="0 $KERNEL k $KERNEL $KERNEL_CALLER"

setup() {
	enter_own_directory
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T inner' 'ffffffff81000200 T outer' 'ffffffff81000300 T _etext' > kallsyms
}

@test "a deferred user stack is joined to each sample with its cookie and thread, in every output" {
	local options
	for options in '' pipe big-endian; do
		forge $options > kvmprof.data <<- END
			$(map_line 1 10 "$SUBJECT" "$BASE")
			deferred 90 10 10 5 $(at work 4) $(at main 9)
			sample 2 k 10 10 $IN_KERNEL later 5
			sample 3 k 10 11 $IN_KERNEL later 6
			deferred 4 10 11 6 $(at one_part 4)
			sample 5 u 10 11 0 $(at three_parts) later 7
			deferred 6 10 11 7 $(at three_parts) $(at work 9)
			sample 80 k 10 10 $IN_KERNEL later 5
			mmap 85 u 10 $BASE 0x100000 0 /mapped/later
		END
		same "$(frames --kallsyms kallsyms)" 'main;work;outer;inner 2' 'one_part;outer;inner 1' 'work;three_parts 1'
	done
	same "$(kvmprof script --kallsyms kallsyms -F ip,sym --tid 10 | awk 'NF { print $2 }' | xargs)" 'inner outer work main inner outer work main'
	same "$(kvmprof report --children --format json --sort symbol | jq '.rows[] | select(.symbol == "main").total_samples')" 2
	same "$(kvmprof info --format json | jq .records.CALLCHAIN_DEFERRED)" 3
}

@test "a sample keeps its kernel frames and is cut if its deferred stack never comes, or only after an exec" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 k 10 10 $IN_KERNEL later 4
		deferred 3 10 11 4 $(at work)
		sample 4 k 10 10 $IN_KERNEL later 5
		comm 5 10 10 next exec
		deferred 6 10 10 5 $(at main)
	END
	same "$(frames --kallsyms kallsyms)" '[cut];outer;inner 2'
}

@test "a guest's sample does not take the hypervisor's deferred stack for its callers" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 gk 10 10 0 $KERNEL k later 5
		sample 3 k 10 10 $IN_KERNEL later 5
		deferred 4 10 10 5 $(at work)
	END
	same "$(frames --kallsyms kallsyms --guestkallsyms kallsyms)" 'inner 1' 'work;outer;inner 1'
}

# The first sample of each file needs the name that the other file gives.
forge_directory() {
	mkdir kvmprof.data
	echo 'comm 1 10 10 first' | forge threads > kvmprof.data/data
	printf '%s\n' 'sample 2 u 10 10 0 0x10' 'comm 3 10 10 second' 'times 2' 'sample 6 u 10 10 0 0x10' | forge part > kvmprof.data/data.0
	printf '%s\n' 'times 4' 'sample 4 u 10 10 1 0x10' 'comm 5 10 10 third' | forge part > kvmprof.data/data.1
}

@test "the files of a directory are merged by time, whether it or its file \"data\" is given" {
	forge_directory
	same "$(rows comm)" 1,first 4,second 2,third
	same "$(rows comm -i kvmprof.data/data)" 1,first 4,second 2,third
	same "$(grep -c kvmprof.data rows.err)" 0
	same "$(kvmprof script -D | grep -c PERF_RECORD_SAMPLE)" 7
	refused 1 'the recording itself' report -o kvmprof.data/data.1
}

@test "a directory's file that is cut, damaged or missing is named" {
	forge_directory
	truncate -s -8 kvmprof.data/data.0
	same "$(rows comm)" 1,first 4,second 1,third
	contains "$(cat rows.err)" 'data.0 is cut short'
	rm kvmprof.data/data.0
	same "$(rows comm)" 4,first
	contains "$(cat rows.err)" 'data.0 is missing'
	echo 'other 9 16' | forge part > kvmprof.data/data.0
	refused 1 'at offset 0 of data.0: damaged' report
	refused 1 'Give -i the whole directory' report -i - < kvmprof.data/data
}

@test "perf's own directories have perf's samples, also when they are compressed" {
	needs_recording
	local flags
	for flags in --threads '--threads -z'; do
		# shellcheck disable=SC2086 # Flags.
		perf record -q -N -e cpu-clock -g $flags -o kvmprof.data -- sh -c 'subject 100 & subject 100; wait'
		perf script -i kvmprof.data -G -F tid,time,ip --ns | sort > expected
		holds "$(wc -l < expected) > 100"
		kvmprof script -G -F tid,time,ip --ns | sort | diff -b expected -
		holds "$(count symbol three_parts) > 50"
	done
}

@test "each member of a sampled group has a sample with its own period, unless it counted nothing" {
	forge group=2 > kvmprof.data <<- 'END'
		with counters 100 7 0
		sample 1 u 10 10 0 0x10
		with counters 250 7 3
		sample 2 u 10 11 0 0x20
	END
	same "$(kvmprof script -G -F event,period,ip | xargs -L1)" '100 cpu-clock: 10' '7 task-clock: 10' '150 cpu-clock: 20' '3 page-faults: 20'
	same "$(kvmprof script -G -F period,ip | xargs)" "$(perf script -G -i kvmprof.data -F period,ip | xargs)"
	same "$(kvmprof report --format csv --sort event | cut -d, -f1,2,4 | sort)" 1,3,page-faults 1,7,task-clock 2,250,cpu-clock samples,period,event
	same "$(kvmprof info --format json | jq -c '[.samples, .events[].samples]')" '[2,2,1,1]'
	same "$(kvmprof script -G -F period --time 0.000000002, | xargs)" '150 3'
}

@test "a group that threads inherit counts for each thread" {
	forge group=1 flags=2 > kvmprof.data <<- 'END'
		with counters 100 7
		sample 1 u 10 10 0 0x10
		with counters 110 9
		sample 2 u 10 11 0 0x10
		with counters 200 8
		sample 3 u 10 10 0 0x10
	END
	same "$(kvmprof script -G -F period | xargs)" '100 7 110 9 100 1'
}

@test "perf's own sampled group has perf's lines" {
	needs_recording
	perf record -q -N -e '{cpu-clock,page-faults}:S' -c 100000 -o kvmprof.data -- toucher
	perf script -i kvmprof.data -F tid,time,period,event,ip > expected
	grep -q page-faults expected
	kvmprof script -F tid,time,period,event,ip | diff expected -
}

# BPF writes the first off-CPU sample while the next thread runs. The second is a total, at the end of the file.
@test "an off-CPU sample is of the thread that waited, and the totals do not stretch the recording" {
	local user=0xfffffffffffffe00
	forge config=10 name=offcpu-time fields=0x400 > kvmprof.data <<- END
		comm 1 10 11 waiter
		$(map_line 2 10 "$SUBJECT" "$BASE")
		with raw $((11 << 32 | 10)) 600000000 3 $user $(at work) $(at main 9) 0
		sample 3000 k 0 0 0 $KERNEL
		with raw $((11 << 32 | 10)) 5000 2 $user $(at one_part) 0
		sample 0xffffffff00000001 u 10 11 0 0
	END
	same "$(kvmprof script -F comm,time,period,ip,sym | sed -E 's/^\s+[0-9a-f]{12} //' | xargs)" \
		'waiter 0.000003: 600000000 work main waiter 0.000003: 5000 one_part'
	same "$(kvmprof info --format json | jq .last_sample_ns)" 3000
}

@test "SIMD registers are stepped over, so the fields after them are read right" {
	forge all-fields > kvmprof.data <<- 'END'
		with registers 6 1 2 3 4 2 2 1 1 11 12 13 14 15
		with interrupted 6 1 2 3 4 1 2 0 0 11 12
		with weight 300
		with physical 0x12345678
		sample 1 u 1 1 0 0x10
	END
	same "$(rows weight,phys-address)" 1,300,0x12345678
}

@test "a record of an unknown type gets a warning, and a sample with an unknown field is refused" {
	printf '%s\n' 'other 60 64' 'other 200 64' 'other 84 64' 'sample 1 u 1 1 0 0x10' | forge > kvmprof.data
	same "$(rows mode)" 1,host-user
	contains "$(cat rows.err)" 'skipped 2 records of a type that this kvmprof does not know, such as 200'
	echo 'sample 1 u 1 1 0 0x10' | forge fields=$((1 << 40)) > kvmprof.data
	refused 1 'fields that are newer than this kvmprof' report
}

@test "the kernel symbols that --kcore saved in a directory name the host's samples, unless others are given" {
	mkdir -p kvmprof.data/kcore_dir
	echo "sample 1 k 10 10 0 $KERNEL" | forge > kvmprof.data/data
	sed s/inner/saved/ kallsyms > kvmprof.data/kcore_dir/kallsyms
	same "$(rows symbol)" 1,saved
	same "$(rows symbol --kallsyms kallsyms)" 1,inner
}

@test "throttling and a list of maps that perf gave up on get a warning" {
	forge > kvmprof.data <<- END
		record 1 10 1 $((2 | 1 << 12)) 4:10 4:10 8:4096 8:4096 8:0 s:/last/one
		sample 2 u 10 10 0 0x10
		record 3 10 5 0 8:3 8:7 8:7
		record 4 10 6 0 8:4 8:7 8:7
		record 5 10 5 0 8:5 8:7 8:7
	END
	same "$(rows mode)" 1,host-user
	contains "$(cat rows.err)" 'the kernel throttled sampling 2 times'
	contains "$(cat rows.err)" 'perf gave up reading the maps of 1 process,'
}

@test "samples that failed perf record --filter are not lost ones" {
	printf '%s\n' 'sample 1 u 1 1 0 0x10' "record 2 1 13 $((1 << 15)) 8:500" 'record 2 1 13 0 8:3' | forge > kvmprof.data
	same "$(kvmprof info --format json | jq .lost)" 3
}
