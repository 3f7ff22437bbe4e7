#!/usr/bin/env bats
# Exits, from recordings whose every figure is known.
load ../helpers
load traces

@test "a reason is named by the exit's own instruction set, and one without a name by its number" {
	traces <<- EOF
		$(vmx_exit 10 3 10; vmx_exit 20 5 10; vmx_exit 30 1 99)
		40 v kvm_exit isa=2 exit_reason=10
		42 v kvm_entry
	EOF
	same "$(exit_rows reason)" 2,8000,4000,3000,5000,5000,CPUID 1,2000,2000,2000,2000,2000,read_cr10 1,1000,1000,1000,1000,1000,0x63
}

@test "the median and the 99th percentile are within 0.4% above the true ones" {
	local p50 p99
	seq 1000 | awk '{ at = $1 * 2000; print at, "v kvm_exit isa=1 exit_reason=10"; print at + $1 * 7 % 1000 + 1, "v kvm_entry" }' | traces
	IFS=, read -r _ _ _ p50 p99 _ < <(exit_rows reason)
	same "$(exit_rows reason | cut -d, -f1-3,6)" 1000,500500000,500500,1000000
	holds "$p50 >= 500000 && $p50 <= 502000 && $p99 >= 990000 && $p99 <= 993960"
}

@test "an exit with no entry after it is counted but not timed, also where there are no entries at all" {
	{ echo '5 v kvm_exit isa=1 exit_reason=10'; vmx_exit 900 4 10; echo '990 v kvm_exit isa=1 exit_reason=10'; } | traces
	same "$(exit_rows reason)" 3,4000,4000,4000,4000,4000,CPUID
	contains "$(kvmprof stat report)" '2 had no entry after them, and are counted but not timed'
	rm -r events/kvm/kvm_entry
	printf '%s v kvm_exit isa=1 exit_reason=10\n' 1 2 3 | traces
	same "$(exit_rows reason)" 3,0,0,0,0,0,CPUID
	contains "$(kvmprof stat report)" 'no kvm:kvm_entry events, so there are no times'
}

@test "lost records are reported, and never become a long exit" {
	traces <<- EOF
		$(vmx_exit 10 2 10)
		20 v kvm_exit isa=1 exit_reason=10
		5000 v lost 77
		5001 v kvm_entry
		$(vmx_exit 6000 4 10)
	EOF
	same "$(exit_rows reason)" 3,6000,3000,2000,4000,4000,CPUID
	contains "$(kvmprof stat report)" '77 records were lost'
	contains "$(vcpu_times)" 'unknown 4981'
}

@test "a recording that was cut at its size limit says so in every format" {
	{ vmx_exit 10 2 10; echo '20 v note 20 4:13 8:1 8:2000000000 s: s:'; } | traces
	local format
	for format in text csv json folded; do
		run -0 kvmprof stat report --format $format
		contains "$output" 'the file reached its size limit'
	done
	same "$(stat_json '.dropped | length')" 1
}

devices() {
	traces <<- EOF
		10 v kvm_exit isa=1 exit_reason=30 info1=0x3f80000 guest_rip=0x1000
		11 v kvm_pio port=0x3f8 rw=1
		12 v kvm_userspace_exit
		40 v kvm_entry
		50 v kvm_exit isa=1 exit_reason=32 guest_rip=0x2000
		51 v kvm_msr ecx=0x6e0 write=1
		53 v kvm_entry
		60 v kvm_exit isa=1 exit_reason=32 guest_rip=0x2000
		61 v kvm_msr ecx=0x12345 write=1
		62 v kvm_entry
		70 v kvm_exit isa=1 exit_reason=49 guest_rip=0x3000
		71 v kvm_mmio gpa=0xfed00000 type=0
		75 v kvm_mmio gpa=0xfed00000 type=1
		79 v kvm_entry
		$(vmx_exit 100 9000 12; vmx_exit 9200 50 1 guest_rip=0x4000)
	EOF
}

@test "exits sort and filter by port, address, MSR and handler" {
	devices
	same "$(exit_rows port,mmio,msr,access,handler --reason io_instruction,MSR_WRITE,EPT_MISCONFIG | cut -d, -f2,7-)" \
		30000,0x3f8,-,-,write,hypervisor 9000,-,0xfed00000,-,read,kernel 3000,-,-,TSC_DEADLINE,write,kernel 2000,-,-,0x12345,write,kernel
	local filter
	for filter in '--port 3F8' '--port 0x03f8' '--handler hypervisor'; do
		# shellcheck disable=SC2086 # A flag and its value.
		same "$(exit_rows reason $filter | cut -d, -f1,7)" 1,IO_INSTRUCTION
	done
	same "$(exit_rows msr --msr tsc_deadline | cut -d, -f1,7)" 1,TSC_DEADLINE
	same "$(exit_rows msr --msr 6e0 | cut -d, -f1,7)" 1,TSC_DEADLINE
	same "$(exit_rows reason --vcpu 1)" ''
}

@test "--event times accesses as perf does, --key ranks, and --duration keeps slow exits but no halts" {
	devices
	same "$(exit_rows port --event ioport | cut -d, -f1,2,7)" 1,29000,0x3f8
	same "$(exit_rows mmio --event mmio | cut -d, -f1,2,7)" 1,5000,0xfed00000
	same "$(exit_rows reason --key sample | cut -d, -f7 | head -n 1)" MSR_WRITE
	same "$(exit_rows reason --duration 20 | cut -d, -f7)" EXTERNAL_INTERRUPT IO_INSTRUCTION
}

@test "halts rank last, and the host's interrupts are not laid to guest code" {
	devices
	same "$(exit_rows reason | cut -d, -f7)" EXTERNAL_INTERRUPT IO_INSTRUCTION EPT_MISCONFIG MSR_WRITE HLT
	same "$(exit_rows symbol,culprit --reason EXTERNAL_INTERRUPT,IO_INSTRUCTION | cut -d, -f7-)" 0x4000,- 0x1000,0x1000
	contains "$(kvmprof stat report)" 'EXTERNAL_INTERRUPT - - 31.9% 1 30.0us guest/100 IO_INSTRUCTION write 0x3f8 0x1000'
}

@test "a vCPU's time is split into parts that add up, and its wait is laid to the task ahead of it" {
	traces <<- EOF
		0 7 7 1 comm backup
		0 v kvm_entry
		1000 v kvm_exit isa=1 exit_reason=30
		1010 v kvm_userspace_exit
		1210 v kvm_fpu load=1
		1220 v kvm_entry
		2000 v kvm_exit isa=1 exit_reason=12
		2050 v switch 0 0
		5000 0 0 0 switch 7 7
		6050 7 7 0 sched_wakeup pid=101 target_cpu=0
		6750 7 7 0 switch 100 101 preempted
		6750 v kvm_vcpu_wakeup ns=4750000 waited=1
		6760 v kvm_entry
		7000 v kvm_exit isa=1 exit_reason=1
		7005 v switch 0 0 preempted
		37005 0 0 0 switch 100 101
		37010 v kvm_entry
	EOF
	same "$(vcpu_times)" 'elapsed 37010' 'guest 2020' 'kvm 40' 'hypervisor 200' 'polling 50' 'halted 4000' 'waiting 700' 'throttled 30000'
	same "$(kvmprof stat report --format json | jq -c '.vcpus[0].behind')" '[{"kind":"task","name":"backup","pid":7,"ns":700000}]'
}

@test "an exit's wait for a host CPU is told apart from its handling" {
	traces <<- EOF
		0 v kvm_entry
		10 v kvm_exit isa=1 exit_reason=1
		20 v switch 7 7 preempted
		900 7 7 0 switch 100 101
		910 v kvm_entry
		$(vmx_exit 1000 30 10)
	EOF
	same "$(stat_json -c '.rows[] | [.reason, .total_ns, .waited_ns]')" '["EXTERNAL_INTERRUPT",900000,880000]' '["CPUID",30000,0]'
	contains "$(kvmprof stat report)" 'Of the 930us of all these, 880us were waits for a host CPU'
}

@test "the time between two exits with no entry is unknown, not KVM's" {
	printf '%s v kvm_exit isa=1 exit_reason=10\n' 0 1000 2000 3000 | traces
	same "$(vcpu_times)" 'elapsed 3000' 'unknown 3000'
	{ echo '0 v kvm_exit isa=1 exit_reason=10'; vmx_exit 1000 0 10; vmx_exit 1500 10 10; } | traces
	same "$(vcpu_times)" 'elapsed 1510' 'guest 500' 'kvm 10' 'unknown 1000'
}

@test "an architecture whose exits cannot be read is named" {
	format kvm/kvm_exit 'sepc:8 scause:8'
	format kvm/kvm_entry pc:8
	printf '%s\n' '1 v kvm_exit scause=10' '2 v kvm_entry' | traces riscv64
	refused 1 'was recorded on riscv64, and kvmprof can read only the exits of x86 and arm64' stat report
	rm -r events
	format kvm/kvm_s390_sie_exit icptcode:1
	echo '1 v kvm_s390_sie_exit icptcode=4' | traces s390x
	refused 1 'was recorded on s390x' stat report
}

@test "a nested guest's exits, and those that may be, take no names from the guest that runs it" {
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81001000 T outer' 'ffffffff81002000 T _etext' > kallsyms
	local at=guest_rip=0xffffffff81001010
	{ vmx_exit 10 1 32 $at; vmx_exit 20 1 24 $at; vmx_exit 30 1 10 $at; } > script
	traces < script
	same "$(exit_rows reason,symbol --guestkallsyms kallsyms | cut -d, -f7- | sort)" 'CPUID,[cut]' MSR_WRITE,outer VMRESUME,outer
	contains "$(kvmprof stat report)" 'A guest runs guests of its own'
	format kvm/kvm_nested_vmexit rip:8
	{ cat script; echo '30.5 v kvm_nested_vmexit'; vmx_exit 40 1 30 $at; } | sort -n | traces
	same "$(exit_rows reason,symbol --guestkallsyms kallsyms | cut -d, -f7- | sort)" 'CPUID,[nested guest]' {IO_INSTRUCTION,MSR_WRITE,VMRESUME},outer
}

@test "--last gives an Intel exception's vector, error code and address" {
	{
		vmx_exit 10 1 10
		vmx_exit 20 1 10
		echo '30 v kvm_exit isa=1 exit_reason=0 intr_info=0x80000b0e error_code=6 info1=0xdead000 guest_rip=0x4010'
	} | traces
	same "$(kvmprof stat report --last 2 --format json | jq -c '.exits[] | [.time_ns, .duration_ns, .reason, .fault]')" \
		'[1000020000,1000,"CPUID",null]' \
		'[1000030000,null,"EXCEPTION_NMI",{"kind":"exception","vector":14,"error_code":"0x6","address":"0xdead000"}]'
	contains "$(kvmprof stat report --last 1)" '#PF'
}

@test "arm64's exits are named, and a sample between an exit and its entry is the host's" {
	format kvm/kvm_exit 'vcpu_pc:8 ret:4 esr_ec:4' '"%s: HSR_EC: 0x%04x (%s), PC: 0x%016lx", '\
'__print_symbolic(REC->ret, { 0, "IRQ" }, { 2, "TRAP" }), REC->esr_ec, '\
'__print_symbolic(REC->esr_ec, { 0, "UNKNOWN" }, { 1, "WFx" }, { 36, "DABT_LOW" }), REC->vcpu_pc'
	format kvm/kvm_entry vcpu_pc:8
	traces aarch64 <<- EOF
		10 v kvm_entry
		15 v clock 4 0xffff800008010000
		20 v kvm_exit ret=2 esr_ec=36
		23 v kvm_entry
		30 v kvm_exit ret=0
		32 v kvm_entry
		40 v kvm_exit ret=2 esr_ec=1
		50 v clock 4 0xffff800008010000
		60 v clock 4 0xffff800008010000
		90 v kvm_entry
	EOF
	same "$(exit_rows vcpu,reason | cut -d, -f2,7-)" 3000,0,DABT_LOW 2000,0,IRQ 50000,0,WFx
	same "$(rows mode --event cpu-clock)" 1,guest-kernel 2,host-kernel
	printf '%s\n' '20 v kvm_exit ret=0' '25 v clock 4 0xffff800008010000' '30 v kvm_exit ret=0' | traces aarch64
	same "$(rows mode --event cpu-clock)" 1,guest-kernel
}

@test "a host task's name stays text in the report of exits" {
	traces <<- EOF
		0 7 7 1 comm $(printf 'a\033[2Jb')
		0 v kvm_entry
		10 v kvm_exit isa=1 exit_reason=1
		20 v switch 7 7 preempted
		900 7 7 0 switch 100 101
		910 v kvm_entry
	EOF
	contains "$(kvmprof stat report)" 'a\x1b[2Jb'
}

@test "stat refuses what it cannot do, and names the remedy" {
	echo 'sample 1 u 1 1 0 0x1000' | forge > kvmprof.data
	refused 1 'has no kvm:kvm_exit events. Record with kvmprof stat record' stat report
	x86_formats
	rm -r events/kvm/kvm_msr
	vmx_exit 1 1 10 | traces
	refused 1 'has no kvm:kvm_msr events' stat report --event msr
	refused 2 'vmexit' stat report --event exits
	refused 2 'the limit is 100000' stat report --last 100001
	refused 2 'record' stat
	refused 2 'cannot be recorded with -C' record --exits -C 0
}

@test "Intel's flags do not split a reason, and its timer and NMIs are laid to no function" {
	x86_formats
	format kvm/kvm_exit 'info1:8 isa:4 guest_rip:8 intr_info:4 exit_reason:4 info2:8' \
		'"reason %s%s rip 0x%lx", __print_symbolic(REC->exit_reason & 0xffff, { 0, "EXCEPTION_NMI" }, { 30, "IO_INSTRUCTION" }, '\
'{ 48, "EPT_VIOLATION" }, { 52, "PREEMPTION_TIMER" }), REC->exit_reason > 0xffff ? " 0x4000000" : "", REC->guest_rip'
	traces <<- EOF
		$(vmx_exit 10 1 30 info1=0x3f80000 guest_rip=0x1000; vmx_exit 20 1 $((30 + (1 << 26))) info1=0x3f80000 guest_rip=0x1000)
		$(vmx_exit 30 1 52 guest_rip=0x1000; vmx_exit 40 1 0 intr_info=0x80000202 guest_rip=0x1000)
		$(vmx_exit 50 1 48 info2=0x80000b0e guest_rip=0x1000)
	EOF
	same "$(exit_rows reason,detail --reason IO_INSTRUCTION | cut -d, -f1,7-)" '2,IO_INSTRUCTION,write 0x3f8'
	same "$(exit_rows reason,culprit | grep ',-$' | cut -d, -f7 | sort)" EXCEPTION_NMI PREEMPTION_TIMER
	contains "$(kvmprof stat report --last 1)" '#PF'
}

@test "a write to an MSR that is traced before its exit belongs to that exit" {
	traces <<- EOF
		$(vmx_exit 10 1 10)
		20 v kvm_msr ecx=0x830 write=1
		$(vmx_exit 21 2 32; vmx_exit 30 1 10)
	EOF
	same "$(exit_rows reason,detail | cut -d, -f1,7- | sort)" '1,MSR_WRITE,write X2APIC_ICR' 2,CPUID,-
	same "$(exit_rows msr --event msr | cut -d, -f1,7-)" 1,X2APIC_ICR
}

@test "-g shows exits under the code that caused them, as folded stacks do" {
	cp "$ROOT/tests/data/version-1-exits.data" kvmprof.data
	local reason
	reason=$(kvmprof stat report --format folded | sort -t' ' -k3 -nr | sed -n '1s/.*;\(\[exit: [^]]*\]\) .*/\1/p')
	[ -n "$reason" ]
	contains "$(kvmprof stat report -g caller --percent-limit 0 | sed -n '/Total *Self/,$p')" "$reason"
}
