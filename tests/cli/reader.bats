#!/usr/bin/env bats
# Reading perf.data: its variants, other tools' files, and damage.
# bats file_tags=reading
load ../helpers
load traces

script() {
	cat <<- 'END'
		comm 1 10 10 worker
		mmap 2 u 10 0x400000 0x1000 0 /no/such/file
		sample 3 u 10 10 1 0x400010 u 0x400010 0x400020
		sample 4 k 10 10 0 0xffffffff81000010 k 0xffffffff81000010 u 0x400030
		sample 5 gk 10 11 1 0xffffffff82000000 k u
	END
}

expect_script_rows() {
	same "$(rows machine,comm,tid,cpu,dso)" \
		'1,guest/10,:11,11,1,[unknown]' '1,host,worker,10,0,[unknown]' '1,host,worker,10,1,file'
}

@test "every shared recording has the sample count in its index, and its rows and lines add up to that" {
	local checked=0
	needs_shared_recordings
	while IFS=$'\t' read -r file _ _ _ _ samples _; do
		echo "$file"
		same "$(kvmprof info -i "$RECORDINGS/$file" --format json | jq .samples)" "$samples"
		# Each of its samples reads a second counter, and perf prints a line for that too.
		[[ $file != *with_add_counter* ]] || samples=$((samples * 2))
		same "$(count machine '.*' -i "$RECORDINGS/$file")" "$samples"
		same "$(kvmprof report -i - --format folded < <(cat "$RECORDINGS/$file") | awk '{ n += $NF } END { print n }')" "$samples"
		same "$(kvmprof script -G -i "$RECORDINGS/$file" | wc -l)" "$samples"
		checked=$((checked + 1))
	done < <(tail -n +2 "$RECORDINGS/INDEX.tsv")
	holds "$checked >= 44"
}

@test "either byte order, as a file or a pipe, with few fields or all, gives the same rows" {
	for options in '' pipe all-fields big-endian 'big-endian pipe' 'big-endian all-fields'; do
		read -ra words <<< "$options"
		script | forge "${words[@]}" > kvmprof.data
		expect_script_rows
		same "$(perf script -G -i kvmprof.data -F tid,ip | head -n 2 | xargs)" '10 400010 10 ffffffff81000010'
	done
}

@test "the old magic and attributes of any size are read" {
	for options in old-magic 'old-magic big-endian' attr-size=64 attr-size=72 attr-size=512 'attr-size=200 pipe'; do
		read -ra words <<< "$options"
		script | forge "${words[@]}" > kvmprof.data
		expect_script_rows
	done
}

@test "records in any order are put in time order" {
	{
		echo "comm 5000 10 10 late"
		for time in $(seq 1000 1000 9000 | shuf --random-source=<(yes)); do echo "sample $((time + 1)) u 10 10 0 0x10"; done
		echo "comm 1 10 10 early"
	} | forge > kvmprof.data
	same "$(rows comm)" 4,early 5,late
	same "$(kvmprof script -G | awk '{ print $4 }' | xargs)" "$(seq -f 0.00000%g: 9 | xargs)"
}

@test "unknown records are skipped" {
	{ echo "other 60 64"; echo "other 65 24"; echo "other 200 4096"; script; } | forge > kvmprof.data
	expect_script_rows
}

@test "lost samples are shown" {
	{ script; echo "lost 9 25"; } | forge > kvmprof.data
	contains "$(kvmprof report)" "25 more were lost"
	same "$(kvmprof info --format json | jq .lost)" 25
}

@test "what is not a recording is named as such, with the offset" {
	echo "plain text" > text
	: > empty
	script | forge | gzip > packed
	refused 1 "text: not a recording: there is no perf.data magic at offset 0" report -i text
	refused 1 "it is empty" info -i empty
	refused 1 "an ELF file" script -i /bin/sh
	refused 1 "compressed with gzip" report -i packed
	refused 1 "is a directory" report -i .
	refused 1 "offset 0" report -i /dev/zero
	refused 1 "run kvmprof record first" report
}

# Every thousandth sample is nearly as long as a record can be.
@test "a long recording of ours reads the same on two cores as on one, and damage in it is refused" {
	(($(nproc) > 1)) || skip "there is only one CPU"
	awk 'BEGIN { print "vm 0 10 web"; for (i = 0; i < 60000; i++) {
		printf "sample %d u 10 10 0 %d u", i % 3 * 20000 + int(i / 3) + 1, i + 1
		for (n = i % 1000 ? i % 7 : 8000; n--;) printf " %d", i + n + 1
		print ""
	} print "end" }' > script
	forge < script > kvmprof.data
	holds "$(stat -c %s kvmprof.data) > 8000000"
	kvmprof script -q --ns -F time,ip > two
	taskset -c 0 kvmprof script -q --ns -F time,ip | cmp - two
	same "$(grep -c : two)" 60000
	sed '$ i other 9 16' script | forge > kvmprof.data
	refused 1 "damaged: a SAMPLE record of 16 bytes is too short" report
}

@test "the records of 300 CPUs come in time order, and in the file's order where their times are equal" {
	awk 'BEGIN { for (round = 0; round < 3; round++) for (cpu = 0; cpu < 300; cpu++) {
		time = round * 500 + int(rand() * 700)
		for (n = int(rand() * 80); n--;) print "sample", 1 + (time += int(rand() * 20)), "u 10 10", cpu, ++ip
	} }' > script
	forge < script > kvmprof.data
	kvmprof script -q -F ip | awk 'NF { print $1 }' > found
	sort -s -n -k2,2 script | awk '{ printf "%x\n", $7 }' | cmp - found
}

@test "a damaged record is an error with its offset" {
	script | forge > good
	local data=256
	cp good kvmprof.data
	printf '\x04\x00' | dd of=kvmprof.data bs=1 seek=$((data + 6)) conv=notrunc status=none
	refused 1 "at offset $data: damaged" report
	echo "other 9 16" | forge > kvmprof.data
	refused 1 "at offset $data: damaged: a SAMPLE record of 16 bytes is too short" info
}

@test "a file cut anywhere gives every whole record and a warning, or an error with an offset" {
	script | forge > whole
	local most=0 samples
	for size in $(seq 8 12 "$(($(stat -c %s whole) - 1))"); do
		head -c "$size" whole > kvmprof.data
		if kvmprof info --format json > info.json 2> message; then
			samples=$(jq .samples info.json)
			holds "$samples >= $most"
			most=$samples
		else
			same $? 1
			holds "$most == 0"
		fi
		contains "$(cat message)" offset
	done
	same "$most" 3
}

@test "a file whose recorder never wrote its size is read to its end" {
	script | forge > whole
	head -c $((256 + $(od -An -tu8 -j48 -N8 whole))) whole > kvmprof.data
	dd if=/dev/zero of=kvmprof.data bs=8 seek=6 count=1 conv=notrunc status=none
	expect_script_rows
	contains "$(cat rows.err)" "the recorder did not finish"
}

@test "random damage never crashes a report" {
	cp "$ROOT/tests/data/version-1.data" v1
	cp "$ROOT/tests/data/version-1-exits.data" exits
	script | forge all-fields > fields
	RANDOM=1
	for round in $(seq 180); do
		local sources=(fields v1 exits) commands=(script script "stat report --last 3 -g caller") status=0
		local source=${sources[round % 3]}
		cp "$source" kvmprof.data
		for _ in 1 2 3; do
			# A subshell would seed RANDOM anew.
			local byte=$((RANDOM % 256)) place=$((RANDOM * 32768 + RANDOM))
			printf '%b' "\\x$(printf %x $byte)" |
				dd of=kvmprof.data bs=1 seek=$((place % $(stat -c %s "$source"))) conv=notrunc status=none
		done
		# shellcheck disable=SC2086 # A command and its flags.
		kvmprof ${commands[round % 3]} > /dev/null 2> message || status=$?
		((status <= 1)) || { cat message; false; }
	done
}

@test "a tracepoint's format that prints a field which it lacks costs only the names of the reasons" {
	local file=$ROOT/tests/data/version-1-exits.data
	LC_ALL=C sed 's/symbolic(REC->exit_reason/symbolic(REC->exit_season/g' "$file" > kvmprof.data
	same "$(kvmprof stat report --format json | jq .count)" "$(kvmprof stat report -i "$file" --format json | jq .count)"
	contains "$(kvmprof stat report --format csv)" ,0x7c
}

# libtraceevent 1.7 crashes on the first two, and does not come to an end with the last.
@test "a print format that crashes or hangs libtraceevent costs only its own event's fields" {
	local print
	x86_formats
	format kvm/kvm_entry vcpu_id:4 '"vcpu %u", REC->vcpu_id'
	for print in '"%s", REC->isa ? "a" : "";' '"%d", 1 / REC->info1' '"%900000000d", 1'; do
		format kvm/kvm_exit 'isa:4 exit_reason:4 guest_rip:8 info1:8' "$print"
		vmx_exit 1 1 10 | traces
		same "$(kvmprof stat report --format csv --sort reason | tail -n +2 | cut -d, -f1,7)" 1,0xa
		same "$(kvmprof script -F trace | sed 's/.FAILED.*//' | tr -d ' ')" '' vcpu0
	done
}

@test "a kernel's map may lack its closing bracket" {
	printf '%s\n' 'mmap 1 k -1 0x1000 0x1000 0 [kernel.kallsyms' 'sample 2 k 1 1 0 0x1000' | forge > kvmprof.data
	same "$(rows dso)" '1,[kernel.kallsyms]'
}

@test "a recording of format version 1 opens whole" {
	local file=$ROOT/tests/data/version-1.data
	same "$(kvmprof info -i "$file" --format json | jq -c '[.format_version, .complete]')" '[1,true]'
	diff <(rows machine,vcpu,mode,dso,symbol --guest -i "$file") "$ROOT/tests/data/version-1.rows"
}

# The recording's kernel symbol tables were cut out, for size.
@test "a recording of format version 1 with guests' stacks and exits opens whole" {
	cp "$ROOT/tests/data/version-1-exits.data" kvmprof.data
	same "$(rows guest-pid,guest-comm --guest)" 20,139,workload
	contains "$(kvmprof report --format folded)" 'web;workload;_start;__libc_start_main_impl;__libc_start_call_main;main;user_work;spin_long 6'
	same "$(kvmprof stat report --format csv --sort reason,msr | cut -d, -f1,7-)" \
		count,reason,msr 68,interrupt,- 33,msr,TSC_DEADLINE 2,msr,X2APIC_EOI 5,vintr,-
	contains "$(kvmprof stat report)" 'waited 35.0% of its time behind kvmprof (pid 256)'
	contains "$(kvmprof stat report --format folded)" ';main;user_work;spin_long;[exit: interrupt] '
}

# Forged: the notes of tests/fuzz/write-notes.c as version 1 wrote them, a warning, and a sample for each name.
@test "a recording of format version 1 with the rarer kinds of notes opens whole" {
	cp "$ROOT/tests/data/version-1-notes.data" kvmprof.data
	same "$(rows machine,dso,symbol)" '1,db,[unknown],0xffffffff81000101' '1,host,[kernel.kallsyms],read' \
		1,host,perf-100.map,stored 1,host,stored,stored '1,web,[guest.kernel.kallsyms],lock' '1,web,[net],send' 1,web,bpf_prog,bpf_prog 1,web,server,serve
	contains "$(cat rows.err)" 'CPU 1 came online'
	contains "$(cat rows.err)" 'db: it is encrypted'
	contains "$(kvmprof annotate lock --machine web)" 'callq <read>'
}

@test "what the recorder left out is told once, with its last count, in each output" {
	local command
	printf '%s\n' 'sample 1 gk 10 10 0 0x10' 'drop 2 10 7 40' 'drop 3 10 7 4061' end | forge > kvmprof.data
	for command in report 'report --format csv' script; do
		# shellcheck disable=SC2086 # Words.
		kvmprof $command > out 2> err
		[ "$command" != report ] || cp out err
		same "$(grep -c 4061 err)" 1
		contains "$(cat err)" 'the recorder fell behind'
	done
}
