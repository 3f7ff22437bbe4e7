#!/usr/bin/env bats
# What a reader must know about a recording reaches every output.
# bats file_tags=reading
load ../helpers
load ../bytes
load two-vms

# Bits of perf_event_attr.
INHERIT=$((1 << 1)) EXCLUDE_USER=$((1 << 4)) EXCLUDE_KERNEL=$((1 << 5)) FREQ=$((1 << 10)) PRECISE=$((2 << 15))
EXCLUDE_HOST=$((1 << 19)) EXCLUDE_GUEST=$((1 << 20))

# usage: busy_vcpu MODE [FORGE_OPTION...]
busy_vcpu() {
	printf '%s\n' 'comm 1 10 10 qemu-system-x86' 'vm 1 10 web' 'comm 1 10 11 CPU%200/KVM' 'times 20' "sample 2 $1 10 11 0 0x1000" end | forge "${@:2}"
}

# usage: warnings [COMMAND FLAG...]     Those of the JSON.
warnings() {
	kvmprof "${@:-report}" --format json > out.json 2> out.err || abort_test out.err
	jq -r '.warnings[]' out.json 2> out.err || abort_test out.err
}

# usage: everywhere TEXT     Each output of kvmprof.data has it, in itself or else on stderr.
everywhere() {
	local format
	contains "$(kvmprof report 2> /dev/null)" "$1"
	contains "$(warnings)" "$1"
	contains "$(warnings info)" "$1"
	for format in csv folded firefox pprof; do
		kvmprof report -q --format $format -o "out.$format" 2> err
		contains "$(cat err)" "$1"
	done
	contains "$(go tool pprof -comments out.pprof)" "$1"
	kvmprof script -o out 2> err
	contains "$(cat err)" "$1"
	kvmprof report --format html -o page.html
	"$ROOT/tests/web/browse.js" page.html text=warnings > shown
	contains "$(cat shown)" "$1"
}

@test "a VM with no guest samples is explained by its event: precise, exclude_guest or :u" {
	busy_vcpu k type=0 flags=$PRECISE > kvmprof.data
	everywhere 'has no guest samples: a precise event (:p) does not sample guests'
	busy_vcpu k type=0 flags=$EXCLUDE_GUEST > kvmprof.data
	contains "$(kvmprof report --guest)" 'has no guest samples: it excludes guests (exclude_guest'
	busy_vcpu u flags=$EXCLUDE_KERNEL > kvmprof.data
	contains "$(warnings)" 'has no guest samples: it excludes the kernel (:u'
}

@test "--guest says why there is nothing, also where the event's attributes do not" {
	busy_vcpu k > kvmprof.data
	same "$(warnings report --guest)" 'the recording has no guest samples: no vCPU was found running its guest'
	busy_vcpu k config=2 > kvmprof.data
	same "$(warnings report --guest)" "the recording has no guest samples: its events happen only in the host's code"
}

@test "no guest samples are missed with no VM, under --host, or where :u has a guest's user code" {
	echo 'sample 2 k 60 60 0 0x1000' | forge type=0 flags=$EXCLUDE_GUEST > kvmprof.data
	same "$(warnings)" ''
	busy_vcpu k type=0 flags=$EXCLUDE_GUEST > kvmprof.data
	same "$(warnings report --host)" ''
	busy_vcpu gu flags=$EXCLUDE_KERNEL > kvmprof.data
	same "$(warnings)" ''
}

@test "a warning that is stored in a recording reaches every output, as text" {
	printf '%s\n' 'warning <img%20src=x>%1b[2J%20was%20throttled' 'sample 2 k 60 60 0 0x1000' end | forge > kvmprof.data
	everywhere '<img src=x>\x1b[2J was throttled'
}

@test "what the recorder left out reaches every output with its cause, and JSON has it as figures" {
	printf '%s\n' 'sample 1 gk 10 10 0 0x10' 'drop 2 10 7 4061' 'drop 2 -1 13 1' end | forge > kvmprof.data
	everywhere 'guest/10: 4061 samples without stack or process: the recorder fell behind'
	contains "$(warnings report --host)" 'the file reached its size limit'
	local command
	for command in report info; do
		kvmprof $command --format json > out.json
		same "$(jq -c '.dropped[] | [.machine, .cause, .count]' out.json)" '["host","max-size",1]' '["guest/10","recorder-behind",4061]'
	done
	contains "$(kvmprof info)" 'guest/10 4061 recorder-behind'
}

@test "many VMs' drops of one cause are one warning, and a report of one VM has only its own" {
	{
		printf 'sample 1 gk %s 10 0 0x10\n' {11..50}
		printf 'drop 2 %s 1 5\n' {11..50}
		echo end
	} | forge > kvmprof.data
	same "$(warnings | cut -d: -f1,2)" '40 VMs, which kvmprof info lists: 200 samples without stack or process'
	same "$(warnings report --vm guest/12 | cut -d: -f1,2)" 'guest/12: 5 samples without stack or process'
	kvmprof info > info.txt
	same "$(grep -c ' 5 *before-kernel' info.txt)" 40
}

@test "a guest with KVM loaded is doubted to nest, unless the recorder marked nested guests or the report leaves it out" {
	two_vms kvmprof.data 10 0xffffffff81000000 6 pipe
	printf 'ffffffffc0000000 t svm_vcpu_run\t[kvm_amd]\n' >> gm/10/proc/kallsyms
	echo 'kvm_amd 4096 0 - Live 0xffffffffc0000000' > gm/10/proc/modules
	same "$(warnings report --guestmount gm)" \
		'web may run guests of its own, whose samples would pass for its own. kvmprof record tells them apart where it can use BPF, as root'
	same "$(warnings report --guestmount gm --vm db)" ''
	# An empty note of the kind 25.
	{ little 4 65; little 2 0; little 2 40; printf 'KVMPROF\0'; little 2 1; little 2 25; little 4 -1; little 8 0; little 8 0; } >> kvmprof.data
	same "$(warnings report --guestmount gm)" ''
}

@test "diff says in each format that its recordings were not made alike" {
	local format text='not recorded alike: before.data includes guests, but after.data leaves out guests'
	busy_vcpu k > before.data
	busy_vcpu k flags=$EXCLUDE_GUEST > after.data
	contains "$(kvmprof diff before.data after.data 2> /dev/null)" "$text"
	contains "$(warnings diff before.data after.data)" "$text"
	for format in csv folded; do
		kvmprof diff before.data after.data -q --format $format -o out 2> err
		contains "$(cat err)" "$text"
	done
	kvmprof diff before.data after.data --format html -o page.html
	"$ROOT/tests/web/browse.js" page.html text=warnings > shown
	contains "$(cat shown)" "$text"
}

@test "diff names each way in which two recordings differ, and none for two that are alike" {
	local option text
	busy_vcpu gk > before.data
	same "$(warnings diff before.data before.data)" ''
	while read -r option text; do
		busy_vcpu gk "$option" > after.data
		contains "$(warnings diff before.data after.data)" "$text"
	done <<- END
		config=1 samples of different events: cpu-clock
		flags=$FREQ before.data has a period of 1000, but after.data has a frequency of 1000 Hz
		fields=0x3000 after.data has call stacks by DWARF
		flags=$EXCLUDE_HOST after.data leaves out the host
		flags=$EXCLUDE_KERNEL after.data leaves out the kernel
		flags=$EXCLUDE_USER after.data leaves out user code
		flags=$PRECISE after.data has a precise event
		flags=$INHERIT before.data samples CPUs, but after.data follows chosen processes
	END
	two_vms after.data
	same "$(warnings diff before.data after.data)" \
		"not recorded alike: before.data has only VMs, but after.data has the host's time outside VMs" \
		'only after.data has samples of the VM db'
}
