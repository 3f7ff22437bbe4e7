#!/usr/bin/env bats
# The HTML page, used in headless Chromium with the network off.
# bats file_tags=reading
load ../helpers
load two-vms
load traces
load page

@test "the flame graph has each VM's stacks in their modes' colours, and zooms, inverts and searches" {
	two_vms_page
	same "$(browse size=2400x900 flame colour=copy colour=vcpu_run colour=one_part tip=sys_read \
		zoom=sys_read flame text=flame-note click=reset search=READ text=found table=functions click=reset click=flame-inverted flame)" \
		all 'web db host' '[guest/10] CPU 0/KVM [guest/20] subject' 'sys_read vcpu_run flush main' 'copy one_part' \
		'guest kernel' 'host kernel' 'host user' sys_read '[guest.kernel.kallsyms], guest kernel' '40.00%, 8 samples' \
		all web '[guest/10]' sys_read copy 'sys_read: 40.00%' \
		'40.00% match' '10.00%|40.00%|2|sys_read|web|[guest/10]|[guest.kernel.kallsyms]|guest kernel' \
		all 'flush copy one_part sys_read vcpu_run' '[guest/20] sys_read main [guest/10] CPU 0/KVM' 'db [guest/10] subject web web' 'web host'
}

@test "the function table sorts, and follows the VM and the range of time" {
	two_vms_page
	same "$(browse table=functions sort=Function table=functions vm=web table=functions vm=All drag=0.8,0.97 table=functions | cut -d'|' -f1-4)" \
		'35.00%|35.00%|7|flush' '30.00%|30.00%|6|copy' '20.00%|20.00%|4|one_part' '10.00%|40.00%|2|sys_read' '5.00%|5.00%|1|vcpu_run' '0.00%|20.00%|0|main' \
		'30.00%|30.00%|6|copy' '35.00%|35.00%|7|flush' '0.00%|20.00%|0|main' '20.00%|20.00%|4|one_part' '10.00%|40.00%|2|sys_read' '5.00%|5.00%|1|vcpu_run' \
		'66.67%|66.67%|6|copy' '22.22%|88.89%|2|sys_read' '11.11%|11.11%|1|vcpu_run' \
		'100.00%|100.00%|7|flush'
}

@test "the timeline shows a vCPU's states, and a range narrows the exit table" {
	exits_page
	same "$(browse 'state=guest/100 vCPU 0,'{0.1,0.3,0.7,0.9} table=exits drag=0.1,0.5 table=exits | cut -d'|' -f1-4,7-)" \
		guest hypervisor halted waiting \
		'2 ms|-|-|1|guest/100|IO_INSTRUCTION|write 0x3f8|0x1000' '-|2 ms|2 ms|1|guest/100|HLT|-|0x2000' \
		'2 ms|-|-|1|guest/100|IO_INSTRUCTION|write 0x3f8|0x1000'
}

@test "the page follows the system's theme and can switch, also when it has no samples" {
	echo 'comm 1 10 10 idle' | forge > kvmprof.data
	kvmprof report --format html -o page.html
	same "$(browse dark theme click=theme theme text=flame-note)" dark light 'No samples are chosen.'
}

@test "hostile names stay text in the page" {
	hostile '<i>.data'
	named report -i '<i>.data' --format html -o page.html
	same "$(browse "vm=$EVIL_VM" flame text=summary table=functions | cut -d'|' -f1,4,5)" \
		all "$EVIL_VM" '[guest/10]' "${EVIL_FUNCTION%%|*}" '<i>.data: 1 sample in 0 ns on <b>&amp;' "100.00%|$EVIL_FUNCTION"
	run ! grep -q 'alert(1)' page.html
}

@test "a diff's page colours what grew and what shrank" {
	two_vms before.data 10 0xffffffff81000000 1
	two_vms after.data 30 0xffffffff9a000000 186
	named diff before.data after.data --format html -o page.html
	same "$(browse colour=copy colour=flush tip=copy)" grew shrank \
		copy 'guest kernel' '6.67% before, 93.00% after (+86.33)'
}

@test "a filtered page says how many samples it has of all, and by which flags" {
	two_vms kvmprof.data 10 0xffffffff81000000 6 host=rack1
	named report --format html -o page.html --guest --vm web --symbols copy,sys_read --time ,+0.25
	same "$(browse text=summary)" 'kvmprof.data: 6 of 20 samples in 10 s on rack1; --time keeps 0 ns to 250 ms' \
		'Filtered by --vm web --symbols copy,sys_read --guest. Shares are of the samples that are left.'
}

@test "the page has idle CPUs apart from the host's work" {
	printf '%s\n' 'comm 1 60 60 sshd' 'sample 2 k 60 60 0 0xffffffff81000100' 'times 3' 'sample 3 k 0 0 0 0xffffffff81000100' |
		forge > kvmprof.data
	kvmprof report --format html -o page.html
	same "$(browse tip=host tip=idle)" host '25.00%, 1 sample' idle '75.00%, 3 samples'
}

@test "a diff's page has the rows of its text: by machine or --sort, the largest change first, and chance marked" {
	twins before.data 600 200 100
	twins after.data 200 590 110
	named diff before.data after.data --format html -o page.html
	same "$(browse table=functions vm=web table=functions | cut -d'|' -f1-3,5,7)" \
		'-40.00|60.00%|20.00%|web|copy' '+39.00|20.00%|59.00%|db|copy' '~+1.00|10.00%|11.00%|host|copy' '~0.00|10.00%|10.00%|web|copy_page' \
		'-19.05|85.71%|66.67%|web|copy' '+19.05|14.29%|33.33%|web|copy_page'
	named diff before.data after.data --sort mode --format html -o page.html
	same "$(browse table=functions | cut -d'|' -f1-3,5 | sort)" '~+1.00|10.00%|11.00%|host-kernel' '~-1.00|90.00%|89.00%|guest-kernel'
}

@test "a zoom, a search and a clicked row in a diff give the shares before and after" {
	twins before.data 600 200 100
	twins after.data 200 590 110
	named diff before.data after.data --format html -o page.html
	same "$(browse zoom=db text=flame-note search=copy text=found row=db text=found)" 'db: 20.00% before, 59.00% after (+39.00)' \
		'100.00% before, 100.00% after (0.00) match' '20.00% before, 59.00% after (+39.00) match'
}

@test "a click on a function's row finds that function, and not those whose names contain it" {
	twins kvmprof.data 600 200 100
	named report --format html -o page.html --guest
	same "$(browse click=functions-merged row=copy text=found table=functions | cut -d'|' -f1,4)" '88.89% match' '88.89%|copy'
}

@test "the samples without a name follow the VM and the range of time" {
	two_vms kvmprof.data
	kvmprof report --format html -o page.html --guest
	same "$(browse table=unnamed vm=db table=unnamed drag=0.93,0.99 table=unnamed | cut -d: -f1)" '8|web' '7|db' '7|db' '3|db'
}

@test "a touch on the timeline that turns into a scroll leaves the range as it was counted" {
	two_vms_page
	same "$(browse size=1280x500 drag=0.801,0.971 scroll text=timeline-note table=functions | cut -d'|' -f1-4)" \
		'8 s to 9.73 s. Click to see all again.' '100.00%|100.00%|7|flush'
}

@test "the exit table has a vCPU's wait for a CPU apart from the exit's cost" {
	traces <<- END
		0 v kvm_entry
		1000 v kvm_exit isa=1 exit_reason=1
		1500 v switch 7 7 preempted
		9500 7 7 0 switch 100 101 preempted
		10000 v kvm_entry
	END
	kvmprof report --format html -o page.html
	same "$(browse table=exits | cut -d'|' -f1-8)" '1 ms|-|8 ms|1|1 ms|1 ms|guest/100|EXTERNAL_INTERRUPT'
}

@test "the page opens with the text report's table of VMs, which follows the range and chooses a VM" {
	two_vms_page
	local text
	mapfile -t text < <(named report | sed -n '/Guest kernel/,/^$/p' | sed -E '1d; /^$/d; s/  +/|/g')
	same "$(browse sections headings=vms table=vms)" 'VMs|Timeline|Flame graph|Functions' \
		'VM|Total|Guest kernel|Guest user|Host kernel|Host user' "${text[@]}"
	same "$(browse vmrow=db controls table=functions vmrow=db controls drag=0.8,0.97 table=vms | cut -d'|' -f1-4)" \
		'vm=db search=' '100.00%|100.00%|7|flush' 'vm=All search=' 'db|100.0%|100.0%|-'
}

@test "the table of VMs has the host and then idle CPUs last, however large they are" {
	printf '%s\n' 'vm 1 10 web' 'comm 1 60 60 sshd' 'sample 2 gu 10 10 0 0x1000' 'times 2' 'sample 2 k 60 60 0 0xffffffff81000100' \
		'times 7' 'sample 3 k 0 0 0 0xffffffff81000100' | forge > kvmprof.data
	kvmprof report --format html -o page.html
	same "$(browse table=vms)" 'web|10.0%|-|10.0%|-|-' 'host, for no VM|20.0%|-|-|20.0%|-' 'idle|70.0%|-|-|70.0%|-'
}

@test "a diff's table of VMs has each one's share before and after, and chance marked" {
	twins before.data 600 200 100
	twins after.data 200 590 110
	named diff before.data after.data --format html -o page.html
	same "$(browse table=vms)" 'db|+39.00|20.00%|59.00%' 'web|-40.00|70.00%|30.00%' 'host, for no VM|~+1.00|10.00%|11.00%'
}

@test "the page has the vCPUs' totals of stat report and whom they waited behind, and says that a range leaves them" {
	exits_page '<b>backup'
	local text
	mapfile -t text < <(kvmprof stat report | grep -A1 '^VM .*vCPU' | sed -E 's/  +/|/g')
	same "$(browse headings=vcpus table=vcpus text=vcpus-waits drag=0.1,0.5 text=vcpus-note)" "${text[@]}" \
		"guest/100's vCPU 0 waited 20.0% of its time behind <b>backup (pid 7), or for a CPU quota, which this recording cannot tell apart." \
		'Of the whole time, not of the chosen range.'
}

@test "the vCPUs' totals keep to --time, and leave out the states that the recording cannot tell apart" {
	{ vmx_exit 0 1000 10; vmx_exit 2000 6000 10; vmx_exit 9000 1000 10; } | traces
	kvmprof report --format html -o page.html --time ,+0.004
	same "$(browse headings=vcpus table=vcpus text=vcpus-waits)" 'VM|vCPU|Guest|KVM|Hypervisor|Polling|Halted' \
		'guest/100|0|25.0%|75.0%|0.0%|0.0%|0.0%' \
		'These include the time spent waiting for a host CPU. kvmprof record --exits tells it apart.'
}

@test "merged recordings have their VMs and vCPUs under their hosts' names" {
	exits_page
	two_vms other.data 10 0xffffffff81000000 6 host=rack1
	kvmprof report -i kvmprof.data -i other.data --format html -o page.html
	same "$(VIEW='#event=cpu-clock' browse table=vms 'vm=kvmprof.data: guest/100' table=vcpus 'vm=rack1: web' text=vcpus-note | cut -d'|' -f1)" \
		'rack1: web' 'rack1: db' 'rack1: host, for no VM' 'kvmprof.data: guest/100' 'rack1: web has none.'
}

@test "a function has a row for each VM and process, or one for all, and a click finds only that row's" {
	twins kvmprof.data 600 200 100
	named report --format html -o page.html --guest
	same "$(browse headings=functions table=functions row=db text=found table=functions click=reset \
		click=functions-merged headings=functions table=functions | cut -d'|' -f1,4-6)" \
		'Self|Function|VM|Process' '66.67%|copy|web|[guest/10]' '22.22%|copy|db|[guest/20]' '11.11%|copy_page|web|[guest/10]' \
		'22.22% match' '22.22%|copy|db|[guest/20]' 'Self|Function|File|Mode' \
		'88.89%|copy|[guest.kernel.kallsyms]|guest kernel' '11.11%|copy_page|[guest.kernel.kallsyms]|guest kernel'
}

@test "the marks that the flame graph shows are explained below it and in their tips" {
	kvmprof report -i "$ROOT/tests/data/version-1-exits.data" --format html -o page.html
	same "$(browse text=flame-marks 'zoom=user_work' text=flame-marks | cut -d']' -f1)" '[guest' '[cut' '[exit: …' '[unknown' '[FILE'
	contains "$(browse 'tip=[cut]')" 'Frames are missing here'
	twins before.data 1 1 1
	named diff before.data before.data --format html -o page.html
	contains "$(browse vm=db 'tip=[guest]')" "The guest's process is not known"
}

@test "at 400 px the time axis has its times, and no name is cut off" {
	local long=a_function_with_a_name_that_is_much_wider_than_the_screen_of_any_telephone_that_there_is
	two_vms kvmprof.data
	kernel_file gm/20/proc/kallsyms 0xffffffff81000000 $long
	named report --format html -o page.html
	same "$(browse size=400x800 labels=timeline cut search=telephone click=next text=flame-note cut)" \
		'0|2 s|4 s|6 s|8 s|samples|db vCPU 0|db vCPU 1|web vCPU 0' 'nothing is cut off' "$long: 35.00%" 'nothing is cut off'
	kvmprof report -i "$ROOT/tests/data/version-1-exits.data" --format html -o page.html
	same "$(browse size=400x800 cut)" 'nothing is cut off'
}
