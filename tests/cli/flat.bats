#!/usr/bin/env bats
# A profile so flat that no row reaches the default percent limit still has rows.
# bats file_tags=reading
load ../helpers
load two-vms

# 100 equal VMs, with a sample in each of 12 functions; vm42 has one more in f7.
setup() {
	local vm
	enter_own_directory
	kernel_file kallsyms 0xffffffff81000000 f{1..12}
	for vm in {1..100}; do
		mkdir -p "gm/$vm/proc"
		cp kallsyms "gm/$vm/proc"
	done
	awk 'BEGIN {
		for (vm = 1; vm <= 100; vm++) print "vm 1", vm, "vm" vm
		for (vm = 1; vm <= 100; vm++) for (f = 1; f <= 12; f++) printf "times 2\nsample 2 gk %d %d 0 0xffffffff81000%x00\n", vm, vm, f
		print "end" }' > script
	forge < script > before.data
	sed '$i sample 2 gk 42 42 0 0xffffffff81000700' script | forge > kvmprof.data
}

@test "with 100 equal VMs the report shows its 20 heaviest rows, and sums up the rest" {
	kvmprof report -i before.data --guestmount gm --sort machine,symbol > flat.txt
	same "$(grep -cE '^ *0.08% +2 +vm[0-9]+ +f[0-9]+$' flat.txt)" 20
	contains "$(cat flat.txt)" '98.33% 2360 in 1180 rows'
	kvmprof report --guestmount gm --sort machine,symbol > one.txt
	contains "$(cat one.txt)" 'Function 0.12% 3 vm42 f7 0.08% 2'
}

@test "a limit that the user gives holds, unless it would hide every row" {
	kvmprof report --guestmount gm --sort machine,symbol --percent-limit 0.1 > out.txt
	same "$(grep -cE ' f[0-9]+$' out.txt)" 1
	kvmprof report --guestmount gm --sort machine,symbol --percent-limit 50 > out.txt
	same "$(grep -cE ' f[0-9]+$' out.txt)" 20
}

@test "a flat profile's call tree and diff have rows too" {
	kvmprof report --guestmount gm -g > tree.txt
	same "$(grep -cE '\bf[0-9]+\b' tree.txt)" 20
	kvmprof diff before.data kvmprof.data --guestmount gm > diff.txt
	same "$(grep -cE ' f[0-9]+$' diff.txt)" 20
	contains "$(cat diff.txt)" 'Function ~+0.04 0.08% 0.12% vm42 guest-kernel f7'
}
