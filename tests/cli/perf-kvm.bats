#!/usr/bin/env bats
# Command lines that were written for perf kvm: its flags before the command, its files, its header and its tables.
load ../helpers

FIRST=0xffffffff81000110
SECOND=0xffffffff81000210

# The host and the guest both have a function "first".
setup() {
	enter_own_directory
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T first' 'ffffffff81000200 T second' 'ffffffff81000300 T _etext' > kallsyms
	forge host=rack7 clock=1700000000000000000,0 > both <<- END
		comm 1 10 10 qemu
		$(map_line 1 10 "$SUBJECT" "$BASE")
		times 4
		sample 1000000 gk 10 10 0 $FIRST gk $FIRST $SECOND
		times 3
		sample 2000000 k 10 10 0 $FIRST
		times 2
		sample 3000000 u 10 10 0 $(at work)
		sample 2500000000 gk 10 10 0 $SECOND
	END
}

# usage: table FLAG...     The rows of a report on "both", with single blanks.
table() {
	kvmprof report -i both --kallsyms kallsyms --guestkallsyms kallsyms "$@" > table.out 2> table.err || abort_test table.err
	sed '/^#/d' table.out | tr -s ' ' | sed 's/^ //'
}

@test "perf kvm's flags mean the same before the command as after it" {
	local flags
	mkdir -p guests/10/proc
	cp kallsyms guests/10/proc
	for flags in '--guestkallsyms=kallsyms -i both' '--guestkallsyms kallsyms -iboth' '--guestmount guests --input=both -vv'; do
		# shellcheck disable=SC2086 # Flags.
		kvmprof --guest $flags report --format csv --sort symbol > out
		same "$(cut -d, -f1,4 out)" samples,symbol 4,first 1,second
	done
	kvmprof --host --guest -i both script -G -F tid > out
	same "$(wc -l < out)" 10
	cp both report
	kvmprof --host -i report script -G -F tid > out
	same "$(wc -l < out)" 5
}

@test "-o before a command that reads names the recording, and is not overwritten" {
	cp both kvmprof.data
	echo 'sample 1 u 1 1 0 0x10' | forge > other
	cp other kept
	kvmprof -o other info --format json > out
	same "$(jq .samples out)" 1
	cmp other kept
}

@test "record takes perf kvm's flags before it, and leaves those of its command alone" {
	needs_recording
	kvmprof --host --guest -o made record -q -- sh -c 'echo "$@" > words' sh --guest -o x
	same "$(cat words)" '--guest -o x'
	kvmprof info -i made > out
	[ ! -e kvmprof.data ]
}

@test "commands that have no use for perf kvm's flags let them pass, and others are refused" {
	kvmprof --guest --guestmount=. -i both buildid-list > out
	contains "$(cat out)" "$(build_id_of "$SUBJECT")"
	refused 1 'both has no kvm:kvm_exit events' --host --guest -i both stat report
	refused 1 'both has no kvm:kvm_exit events' stat -i both report
	refused 2 'leave out both' --no-host --no-guest top
	kvmprof --guest --guestkallsyms kallsyms stat live --help > out
	contains "$(head -n 1 out)" 'usage: kvmprof stat live'
	refused 2 '--sort cannot come first' --sort symbol report
	refused 2 '--guestmount needs a value' --guestmount
	refused 2 'usage: kvmprof COMMAND' --guest
	refused 2 'unknown flag --guest' --guest doctor
}

@test "--no-guest and --no-host leave that side out of a report" {
	same "$(rows mode -i both --no-guest)" 3,host-kernel 2,host-user
	same "$(rows mode -i both --no-host)" 5,guest-kernel
	kvmprof --host --no-guest -i both script -G -F tid > out
	same "$(wc -l < out)" 5
	refused 1 'leave out both' report -i both --no-host --no-guest
}

@test "without kvmprof.data, perf kvm's only file is read, or the one that it writes for these flags" {
	local name
	for name in guest host kvm; do
		printf '%s\n' "comm 1 10 10 $name" 'sample 2 k 10 10 0 0x10' 'sample 2 gk 10 10 0 0x10' | forge > "$name"
		cp "$name" "perf.data.$name"
		same "$(rows comm)" "2,$name"
		contains "$(cat rows.err)" "so reading perf.data.$name"
		rm "perf.data.$name"
	done
	for name in guest host kvm; do
		cp "$name" "perf.data.$name"
	done
	same "$(rows comm --guest)" 1,guest
	same "$(rows comm --host)" 1,host
	same "$(rows comm --no-guest)" 1,host
	same "$(rows comm --host --guest)" 2,kvm
	refused 1 'one of perf.data.guest, perf.data.host, perf.data.kvm' report
	cp both kvmprof.data
	same "$(rows comm --guest)" 5,qemu
}

@test "--header puts comments before the usual output, and --header-only has only those" {
	local command
	for command in report script; do
		TZ=UTC kvmprof "$command" -i both --header-only > header
		TZ=UTC kvmprof "$command" -i both --header > whole
		kvmprof "$command" -i both > usual
		cat header usual | cmp - whole
		same "$(sed '/^#/d' header)" ''
		grep -Fx '# captured on    : Tue Nov 14 22:13:20 2023' header
		grep -Fx '# hostname : rack7' header
		grep -Fx '# time of last sample : 2.500000' header
	done
	refused 2 'not for --format json' report -i both --header --format json
}

@test "the header's lines about the host are perf's" {
	needs_recording
	local labels='hostname|os release|perf version|arch|nrcpus .*|cpudesc|cpuid|total memory|cmdline|time of .* sample|sample duration'
	perf record -q -N -e cpu-clock -o perf.data -- subject 20
	perf report --header-only | grep -E "^# ($labels) :" > expected
	holds "$(wc -l < expected) >= 10"
	kvmprof report -i perf.data --header-only | grep -E "^# ($labels) :" | diff -b expected -
}

@test "--fields chooses a plain table's columns, and never adds a host's function to a guest's" {
	same "$(table --fields sample,overhead,period,sym)" \
		'4 40.00% 4000 [g] first' '3 30.00% 3000 [k] first' '2 20.00% 2000 [.] work' '1 10.00% 1000 [g] second'
	same "$(table -F comm,sample --sort machine)" 'qemu 5 guest/10' 'qemu 5 host'
	same "$(table -F overhead,sample)" '100.00% 10'
	same "$(table -F +period --sort comm -n)" '100.00% 10 10000 qemu'
	same "$(table --sort comm --show-cpu-utilization)" '100.00% 30.00% 20.00% 50.00% 0.00% qemu'
	same "$(table --guest -F overhead_children,overhead,overhead_guest_sys,sym)" \
		'100.00% 20.00% 20.00% [g] second' '80.00% 80.00% 80.00% [g] first'
	same "$(table -F sample,sym --percent-limit 25)" '4 [g] first' '3 [k] first'
	grep -Fx '# 30.00% is in rows under the percent limit' table.out
	refused 2 'did you mean "overhead"?' report -F overhaed
	refused 2 'cannot go with a call tree' report -F overhead -g caller
}

@test "a plain table has the rows of perf's" {
	needs_recording
	local flags
	perf record -q -N -e cpu-clock -o perf.data -- subject 100
	for flags in '-F overhead,sample,period,comm,sym' '-t ; -n --sort comm,dso,sym' '--sort sym --show-cpu-utilization'; do
		# shellcheck disable=SC2086 # Flags.
		perf kvm --host --guest -i perf.data report --stdio $flags | grep -E '^[^#].*(three_parts|one_part)' | tr -d ' ' > expected
		same "$(wc -l < expected)" 2
		# shellcheck disable=SC2086
		kvmprof report -i perf.data --stdio $flags | grep -E 'three_parts|one_part' | tr -d ' ' | diff expected -
	done
}

@test "-t keeps every row, and no name can add a column, a formula or a comment" {
	forge > both <<- 'END'
		comm 1 1 1 a,b
		comm 1 2 2 =cmd()
		comm 1 3 3 #hidden
		times 2000
		sample 2 u 1 1 0 0x10
		times 2
		sample 2 u 2 2 0 0x10
		sample 2 u 3 3 0 0x10
	END
	same "$(table -t, -F comm,sample)" a.b,2000 "'=cmd(),2" "'#hidden,1"
	contains "$(cat table.err)" '2003 unnamed samples'
	same "$(table -F comm,sample)" 'a,b 2000' '=cmd() 2' '#hidden 1'
	refused 2 'a separator cannot have' report -i both -t .
}
