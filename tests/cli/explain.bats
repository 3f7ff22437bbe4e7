#!/usr/bin/env bats
# The diagnosis of recordings whose times are known exactly. tests/kvm plants the causes in real guests.
load ../helpers
load two-vms
load traces
load page

# usage: findings [FLAG...]     "CAUSE PERCENT" for each.
findings() {
	kvmprof explain -i kvmprof.data --format json "$@" > explain.json
	jq -r '.findings[] | "\(.cause) \(.share * 100 | round)"' explain.json
}

# usage: behind NAME MILLISECONDS     In each of ten stretches of 100 ms.
behind() {
	local start
	printf '%s\n' "0 7 7 1 comm $1" '0 v kvm_entry'
	for start in {0..900000..100000}; do
		printf '%s\n' "$((start + 100000 - $2 * 1000)) v "{'kvm_exit isa=1 exit_reason=1','switch 7 7 preempted'}
		printf '%s\n' "$((start + 100000)) "{'7 7 0 switch 100 101','v kvm_entry'}
	done
}

# usage: exits COUNT GAP LENGTH REASON [FIELD=VALUE...]
exits() {
	local i
	echo '0 v kvm_entry'
	for ((i = 1; i <= $1; i++)); do vmx_exit $((i * $2 - $3)) "${@:3}"; done
}

@test "a wait behind a task is a finding from a tenth of the time on, but not one behind kvmprof" {
	behind backup 40 | traces
	same "$(findings)" 'host-cpu-contention 40'
	same "$(jq -r '.findings[0] | keys_unsorted | join(" ")' explain.json)" 'vm cause share evidence remedy'
	contains "$(kvmprof explain -i kvmprof.data)" '400ms, 100% of it behind backup (pid 7)'
	behind backup 9 | traces
	same "$(findings)" ''
	contains "$(kvmprof explain -i kvmprof.data)" 'No finding: guest/100'
	behind kvmprof-worker 40 | traces
	same "$(findings)" ''
	contains "$(jq -r '.cannot_tell[]' explain.json)" 'behind kvmprof itself'
}

@test "costly exits are a storm, and the host's own interrupts are not" {
	exits 200 1000 300 30 info1=0x3f80000 | traces
	same "$(findings)" 'exit-storm 30'
	contains "$(jq -r '.findings[0].evidence' explain.json)" '1000 IO_INSTRUCTION exits (write 0x3f8) a second, which took 300us each'
	exits 200 1000 300 1 | traces
	same "$(findings)" ''
}

@test "many short halts are a cost, and as much time in long ones is idleness" {
	exits 400 500 200 12 | traces
	same "$(findings)" 'halt-storm 40'
	contains "$(kvmprof stat report)" 'made 2000 halts a second of under 500us, in 40.0% of its time'
	exits 200 1000 990 12 | traces
	same "$(findings)" ''
	same "$(stat_json '.vcpus[0].short_halts')" 0
}

@test "sleep in a fault, and a halt while a page is fetched, are paging, and a later halt is not" {
	x86_formats
	format kvm/kvm_async_pf_not_present token:8
	format kvm/kvm_async_pf_ready token:8
	asleep() { printf '%s\n' "$1 v switch 0 0" "$2 0 0 0 sched_wakeup pid=101 target_cpu=0" "$2 0 0 0 switch 100 101"; }
	traces <<- END
		0 v kvm_entry
		10000 v kvm_exit isa=1 exit_reason=48
		$(asleep 10000 40000)
		40000 v kvm_entry
		50000 v kvm_exit isa=1 exit_reason=48
		50000 v kvm_async_pf_not_present
		50000 v kvm_entry
		60000 v kvm_exit isa=1 exit_reason=12
		$(asleep 60000 110000)
		110000 v kvm_vcpu_wakeup waited=1 ns=50000000
		110000 v kvm_async_pf_ready
		110000 v kvm_entry
		120000 v kvm_exit isa=1 exit_reason=12
		$(asleep 120000 200000)
		200000 v kvm_vcpu_wakeup waited=1 ns=80000000
		200000 v kvm_entry
	END
	same "$(vcpu_times)" 'elapsed 200000' 'guest 40000' 'halted 80000' 'paging 80000'
	same "$(findings)" 'host-paging 40'
}

@test "paging is laid to the code that met the most faults, and not to the one whose exit was longest" {
	x86_formats
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T often' 'ffffffff81000200 T once' 'ffffffff81000300 T _etext' > kallsyms
	{
		exits 3 1000 10 48 guest_rip=0xffffffff81000110
		printf '%s\n' '10000 v '{'kvm_exit isa=1 exit_reason=48 guest_rip=0xffffffff81000210','switch 0 0'} \
			'140000 0 0 0 '{'sched_wakeup pid=101 target_cpu=0','switch 100 101'} '140000 v kvm_entry'
	} | traces
	contains "$(findings --guestkallsyms kallsyms)" host-paging
	contains "$(jq -r '.findings[0].evidence' explain.json)" 'Most were met by the guest, in often.'
}

@test "a recording with only samples gives the guest's code, and says what it cannot tell" {
	kernel_file gm/10/proc/kallsyms 0xffffffff81000000 copy
	{
		echo 'vm 1 10 web'
		for time in {1..201}; do printf '%s\n' 'times 500' "sample $((time * 1000000)) gk 10 10 0 0xffffffff81000100"; done
	} | forge > kvmprof.data
	same "$(findings --guestmount gm)" 'guest-code 50'
	contains "$(jq -r '.findings[0].evidence' explain.json)" '100% of it in copy'
	for missing in 'Record with --exits' 'They need --off-cpu' 'no disk counters'; do
		contains "$(jq -r '.cannot_tell[]' explain.json)" "$missing"
	done
	run -1 kvmprof explain -i kvmprof.data --vm db
	contains "$output" 'the recording has no such VM'
	run -1 kvmprof report --off-cpu
	contains "$output" 'has no waits: record with --off-cpu'
}

@test "flags that contradict each other, and an unknown kind of wait, are wrong usage" {
	run -2 kvmprof explain -i kvmprof.data --domain web
	run -2 kvmprof record --off-cpu --no-guest-memory
	run -2 kvmprof ps --domain web -p 1
	run -2 kvmprof report --wait dsik
	contains "$output" 'did you mean "disk"'
}

@test "the page opens with the findings, as text, and one of them chooses its VM" {
	behind '<b>x' 40 | traces
	kvmprof report --format html -o page.html
	contains "$(browse sections)" 'Findings|VMs|'
	same "$(browse text='findings .share' text='findings h3')" 40% 'guest/100 host-cpu-contention'
	contains "$(browse text=findings)" 'behind <b>x (pid 7)'
	contains "$(browse click='findings button' address)" 'vm=guest'
}
