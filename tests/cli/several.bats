#!/usr/bin/env bats
# Several recordings at once: diff, and merged reports.
# bats file_tags=reading
load ../helpers
load two-vms

@test "diff matches guests by name and functions by symbol, whatever their pids and addresses" {
	two_vms before.data
	two_vms after.data 30 0xffffffff9a000000 26
	same "$(named diff before.data after.data --format csv)" \
		change,before_percent,after_percent,before_samples,after_samples,machine,mode,symbol \
		35.0000,30.0000,65.0000,6,26,web,guest-kernel,copy -17.5000,35.0000,17.5000,7,7,db,guest-kernel,flush \
		-10.0000,20.0000,10.0000,4,4,host,host-user,one_part -5.0000,10.0000,5.0000,2,2,web,guest-kernel,sys_read \
		-2.5000,5.0000,2.5000,1,1,host,host-kernel,vcpu_run
	same "$(named diff before.data after.data --children --vm web --sort symbol --format json |
		jq -c '[.before.samples, .after.samples], (.rows[] | select(.symbol == "sys_read") | [.before_samples, .after_samples])')" '[9,29]' '[8,28]'
	contains "$(named diff before.data after.data --format folded)" 'web;[guest];sys_read;copy 6 26'
}

@test "diff matches what has no name by its file, and a test program's guest by the program" {
	printf '%s\n' 'comm 1 10 10 mytest' 'mmap 1 u 10 0x1000 0x1000 0 /gone' 'sample 2 u 10 10 0 0x1010' 'sample 2 gk 10 10 0 0x10' | forge > before.data
	printf '%s\n' 'comm 1 77 77 mytest' 'mmap 1 u 77 0x9000 0x1000 0 /gone' 'sample 2 u 77 77 0 0x9020' 'sample 2 gk 77 77 0 0x20' | forge > after.data
	same "$(kvmprof diff before.data after.data -q --format csv | tail -n +2 | cut -d, -f1,6,8)" '0.0000,guest/mytest,[unknown]' '0.0000,host,[gone]'
}

@test "diff's text marks changes that chance could explain, and takes the last two recordings by default" {
	two_vms kvmprof.data.old
	two_vms kvmprof.data 30 0xffffffff9a000000 26
	contains "$(named diff --percent-limit 6)" '~+35.00 30.00% 65.00% web guest-kernel copy ~-17.50'
	contains "$(named diff --percent-limit 6)" '2 rows changed by less than 6 points'
	two_vms kvmprof.data 30 0xffffffff9a000000 186
	contains "$(named diff)" ' +63.00 30.00% 93.00% web guest-kernel copy'
}

@test "diff says what is wrong with its files, and keeps hostile names as text" {
	hostile hostile.data
	echo 'comm 1 10 10 idle' | forge > empty.data
	refused 2 'give two recordings' diff hostile.data
	refused 2 'give two recordings' diff
	refused 1 'missing: cannot open' diff hostile.data missing
	refused 1 'empty.data has no samples to compare' diff hostile.data empty.data
	refused 1 'would overwrite it' diff hostile.data hostile.data -o hostile.data
	refused 2 'more than one recording' script -i hostile.data -i empty.data
	contains "$(named diff hostile.data hostile.data --format csv)" ",\"'=cmd|\"\"<script>"
	same "$(named diff hostile.data hostile.data --percent-limit 0 | tr -d '[:print:]\n')" ''
	same "$(named diff hostile.data hostile.data --format json | jq -r '.rows[0].symbol')" "$EVIL_FUNCTION"
}

@test "a report merges recordings from different hosts, and can tell them apart" {
	two_vms one.data 10 0xffffffff81000000 6 host=rack1
	two_vms two.data 30 0xffffffff9a000000 26 host=rack2 big-endian
	local files=(-i one.data -i two.data --guestmount gm --kallsyms host.kallsyms)
	same "$(rows machine,symbol "${files[@]}" --guest)" 14,db,flush 32,web,copy 4,web,sys_read
	same "$(rows host,symbol "${files[@]}" --symbols copy)" 6,rack1,copy 26,rack2,copy
	same "$(kvmprof report "${files[@]}" --format csv | head -n 1)" samples,period,percent,host,machine,comm,dso,symbol
	contains "$(kvmprof report "${files[@]}")" 'one.data: 20 samples in 10.00 s on rack1 two.data: 40 samples in 10.00 s on rack2'
}

@test "in a merged report, one recording's maps never name another's samples" {
	{ map_line 1 10 "$SUBJECT" "$BASE"; echo "sample 2 u 10 10 0 $(at main)"; } | forge > one.data
	echo "sample 3 u 10 10 0 $(at main)" | forge > two.data
	same "$(rows dso -i one.data -i two.data)" '1,[unknown]' 1,subject
}
