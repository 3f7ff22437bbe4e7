#!/usr/bin/env bats
# The HTML page, used in headless Chromium with the network off.
load ../helpers
load two-vms
load traces

browse() {
	"$ROOT/tests/web/browse.js" page.html "$@"
}

two_vms_page() {
	two_vms kvmprof.data
	named report --format html -o page.html
}

@test "the flame graph has each VM's stacks in their modes' colours, and zooms, inverts and searches" {
	two_vms_page
	same "$(browse size=2400x900 flame colour=copy colour=vcpu_run colour=one_part tip=sys_read \
		zoom=sys_read flame text=focus click=reset search=READ text=found table=functions click=reset click=inverted flame)" \
		all 'web db host' '[guest/10] CPU 0/KVM [guest/20] subject' 'sys_read vcpu_run flush main' 'copy one_part' \
		'guest kernel' 'host kernel' 'host user' sys_read '[guest.kernel.kallsyms], guest kernel' '40.00%, 8 samples' \
		all web '[guest/10]' sys_read copy 'sys_read: 40.00%' \
		'40.00% match' '10.00%|40.00%|2|sys_read|[guest.kernel.kallsyms]|guest kernel' \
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
	traces <<- END
		0 v kvm_entry
		2000 v kvm_exit isa=1 exit_reason=30 info1=0x3f80000 guest_rip=0x1000
		2001 v kvm_pio port=0x3f8 rw=1
		2002 v kvm_userspace_exit
		3999 v kvm_fpu load=1
		4000 v kvm_entry
		6000 v kvm_exit isa=1 exit_reason=12 guest_rip=0x2000
		6001 v switch 0 0
		6002 0 0 0 switch 7 7
		8000 7 7 0 sched_wakeup pid=101 target_cpu=0
		9999 7 7 0 switch 100 101 preempted
		10000 v kvm_entry
	END
	kvmprof report --format html -o page.html
	same "$(browse 'state=guest/100 vCPU 0,'{0.1,0.3,0.7,0.9} table=exits drag=0.1,0.5 table=exits | cut -d'|' -f1-3,6-)" \
		guest hypervisor halted waiting \
		'2 ms|-|1|guest/100|IO_INSTRUCTION|write 0x3f8|0x1000' '-|4 ms|1|guest/100|HLT|-|0x2000' \
		'2 ms|-|1|guest/100|IO_INSTRUCTION|write 0x3f8|0x1000'
}

@test "the page follows the system's theme and can switch, also when it has no samples" {
	echo 'comm 1 10 10 idle' | forge > kvmprof.data
	kvmprof report --format html -o page.html
	same "$(browse dark theme click=theme theme text=focus)" dark light 'No samples are chosen.'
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
	same "$(browse colour=copy colour=flush tip=copy sort=Change table=functions | head -n 6)" grew shrank \
		copy 'guest kernel' '6.67% before, 93.00% after (+86.33)' '-43.17|46.67%|3.50%|-43.17|flush|guest kernel'
}
