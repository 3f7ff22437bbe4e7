# What the tests of the HTML page share.

# usage: [VIEW=#ADDRESS] browse STEP...
browse() {
	"$ROOT/tests/web/browse.js" "page.html${VIEW-}" "$@" 2> browse.err || abort_test browse.err
}

two_vms_page() {
	two_vms kvmprof.data
	named report --format html -o page.html
}

# usage: twins FILE WEB_SAMPLES DB_SAMPLES HOST_SAMPLES     All three machines run a function called "copy".
twins() {
	kernel_file gm/10/proc/kallsyms 0xffffffff81000000 copy copy_page
	kernel_file gm/20/proc/kallsyms 0xffffffff81000000 copy
	kernel_file host.kallsyms 0xffffffff81000000 copy
	printf '%s\n' 'vm 1 10 web' 'vm 1 20 db' 'comm 1 60 60 sshd' \
		"times $2" 'sample 2 gk 10 10 0 0xffffffff81000100' "times $3" 'sample 2 gk 20 20 0 0xffffffff81000100' \
		"times $4" 'sample 2 k 60 60 0 0xffffffff81000100' 'times 100' 'sample 2 gk 10 10 0 0xffffffff81000200' end | forge > "$1"
}

# One vCPU with a write to a port, and a halt after which it waits 2 ms of its 10 behind "backup".
exits_page() {
	traces <<- END
		0 7 7 1 comm ${1:-backup}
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
}
