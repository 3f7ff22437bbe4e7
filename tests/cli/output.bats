#!/usr/bin/env bats
# The outputs, the filters and the command line.
# bats file_tags=reading
load ../helpers

LONG=a_function_with_a_name_so_long_that_it_cannot_fit_beside_the_other_columns_on_a_narrow_screen

profile() {
	mkdir -p gm/10/proc
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T guest_fn' "ffffffff81000200 T $LONG" \
		'ffffffff81000300 T _etext' > gm/10/proc/kallsyms
	forge > kvmprof.data <<- 'END'
		comm 1 10 11 CPU%200/KVM
		comm 1 60 60 sshd
		times 5
		sample 1000000000 gk 10 11 0 0xffffffff81000100
		times 2
		sample 2000000000 gk 10 11 0 0xffffffff81000200
		sample 3000000000 k 10 11 1 0xffffffff81000100
		sample 4000000000 u 60 60 1 0x10
		sample 5000000000 k 0 0 1 0xffffffff81000100
	END
}

@test "CSV has samples, period and percent, then the keys, the heaviest row first" {
	profile
	same "$(kvmprof report --format csv --sort machine,vm)" samples,period,percent,machine,vm \
		7,7000,70.0000,guest/10,guest/10 2,2000,20.0000,host,- 1,1000,10.0000,host,guest/10
}

@test "JSON has typed rows, the split and the reasons" {
	profile
	kvmprof report --format json --sort vcpu,pid --guestmount gm > report.json
	same "$(jq -c '.rows[0,1]' report.json)" '{"samples":8,"period":8000,"percent":80,"vcpu":0,"pid":10}' \
		'{"samples":1,"period":1000,"percent":10,"vcpu":null,"pid":0}'
	same "$(jq -c '[.split[] | [.name, .samples, .["guest-kernel"]]]' report.json)" '[["guest/10",8,7],["host",1,0],["idle",1,0]]'
	same "$(jq '[.unnamed[].samples] | add' report.json)" 3
}

@test "the text report opens with the split, ends with the remedies, and fits the screen" {
	profile
	for width in 80 200; do
		COLUMNS=$width kvmprof report --guestmount gm > "$width.txt"
		holds "$(wc -L < "$width.txt") <= $width"
		contains "$(head -n 7 "$width.txt")" "guest/10 80.0% 70.0% - 10.0% - host, for no VM 10.0% - - - 10.0% idle 10.0%"
		contains "$(tail -n 6 "$width.txt")" "3 samples (30.0%) are unnamed"
		contains "$(tail -n 6 "$width.txt")" "Give its --kallsyms or --vmlinux"
	done
	contains "$(cat 200.txt)" "20.00% 2 guest/10 CPU 0/KVM [guest.kernel.kallsyms] $LONG"
	contains "$(cat 80.txt)" "50.00% 5 guest/10 CPU 0/KVM [guest.kernel] guest_fn"
}

@test "rows under the limit are summed up, not dropped" {
	profile
	contains "$(kvmprof report --percent-limit 15)" "30.00% 3 in 3 rows under 15% each"
}

@test "each filter keeps what it names" {
	profile
	while read -r expected flags; do
		read -ra words <<< "$flags"
		echo "$flags"
		same "$(count mode '.*' --guestmount gm "${words[@]}")" "$expected"
	done <<- 'END'
		3 --host
		7 --guest
		10 --host --guest
		7 --machine guest/10
		8 --vm guest/10
		9 --pid 10,60
		1 --comms sshd
		7 --dsos [guest.kernel.kallsyms]
		5 --symbols guest_fn
		3 --cpu 1-3
		1 --cpu 1 --pid 10
		3 --time 2,3
		2 --time 3.000000001,
		7 --time ,+1.5
		3 --time 50%-100%
		8 --time 50%/1
	END
}

@test "a filter that matches nothing says so" {
	profile
	same "$(count mode '.*' --comms ssh)" 0
	contains "$(cat rows.err)" "no sample has that comm"
}

@test "script prints perf's layout, with the machine before a guest's sample" {
	profile
	same "$(kvmprof script -G --guestmount gm --time 1,1 | uniq | tr -s ' ')" \
		'[guest/10] CPU 0/KVM 11 [000] 1.000000: 1000 cpu-clock: ffffffff81000100 guest_fn+0x0 ([guest.kernel.kallsyms])'
	same "$(kvmprof script -G --comms sshd)" "$(perf script -G -i kvmprof.data --comms sshd | sed s/:HG:/:/)"
}

@test "hostile names stay text in every output" {
	printf 'ffffffff81000000 T _text\nffffffff81000100 T =cmd(\xff\x9b;"x",y)\nffffffff81000200 T _etext\n' > symbols
	printf '%s\n' 'comm 1 10 10 %1b[2J%0aa;b' 'sample 2 k 10 10 0 0xffffffff81000100' | forge > kvmprof.data
	same "$(kvmprof report --kallsyms symbols --format csv --sort comm,symbol | tail -n +2)" \
		'1,1000,100.0000,"\x1b[2J\x0aa;b","'\''=cmd(\xff\x9b;""x"",y)"'
	same "$(kvmprof report --kallsyms symbols --format folded)" 'host;\x1b[2J\x0aa:b;=cmd(\xff\x9b:"x",y) 1'
	same "$(kvmprof report --kallsyms symbols --format json | jq -r '.rows[0].comm')" '\x1b[2J\x0aa;b'
	same "$({ kvmprof report --kallsyms symbols; kvmprof script --kallsyms symbols; } | tr -d '[:print:]\n\t')" ''
}

@test "-o writes a file, but never over the recording, and a failed write is a failure" {
	profile
	kvmprof report --format csv -o out.csv
	same "$(cat out.csv)" "$(kvmprof report --format csv)"
	refused 1 "would overwrite it" report -o ./kvmprof.data
	refused 1 "cannot open" report -i missing -o out.csv
	[ -s out.csv ]
	refused 1 "No space left" report -o /dev/full
}

@test "a long output is whole in its file, and one that fails on the way leaves the earlier file" {
	awk 'BEGIN { for (i = 1; i <= 150000; i++) print "sample", i, "u 10 10 0", i }' | forge > kvmprof.data
	kvmprof script -q -o out
	holds "$(stat -c %s out) > 6000000"
	kvmprof script -q | cmp - out
	kvmprof report -q --format csv > expected
	holds "$(stat -c %s expected) > 2000 * 1024"
	cp out earlier
	(ulimit -f 2000; refused 1 "cannot write out: File too large" report -q --format csv -o out)
	cmp earlier out
}

@test "wrong usage is status 2, and says what is right" {
	refused 2 'unknown command "recrod"' recrod
	refused 2 "flags follow the command" --children report
	refused 2 "the keys are machine, host, vm," report --sort function
	refused 2 "the formats are text, csv" report --format xml
	refused 2 "unknown flag --guestm" report --guestm x
	refused 2 "-i needs a value" report -i
	refused 2 'unexpected argument "perf.data"' report perf.data
	refused 2 "stops before it starts" script --time 5,4
	refused 2 "not a whole number" record -F0
	refused 2 "not a time" record --duration soon
	refused 2 "give -F or -c" record -F 9 -c 9
}
