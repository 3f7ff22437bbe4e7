#!/usr/bin/env bats
# tests/check-includes must refuse each kind of violation that is planted in a copy of the tree.
# bats file_tags=reading
load ../helpers

setup() {
	enter_own_directory
	mkdir tests
	cp -r "$ROOT"/{host,guest,guestmount} .
	cp "$ROOT/tests/check-includes" tests
}

# usage: plant FILE LINE...     Writes a new file.
plant() {
	mkdir -p "$(dirname "$1")"
	printf '%s\n' "${@:2}" > "$1"
}

# usage: reports RULE PLACE...     The check fails, and of all that was planted it reports just those places, for that rule.
reports() {
	run -1 tests/check-includes
	same "$(grep planted <<< "$output" | sed "s/: [^:]*$1.*//" | sort)" "$(printf '%s\n' "${@:2}" | sort)"
}

@test "the tree follows its layout" {
	tests/check-includes
}

@test "an include against the direction of the layers is refused, in subfolders too" {
	plant host/base/planted.c '#include "host/arch/arch.h"' '#include "host/base/io.h"' '#include "io.h"' \
		'#include "host/base/../cli/messages.h"' '#include <host/cli/messages.h>'
	plant host/arch/x86/planted.c '#include "host/base/io.h"' '#include "host/perfdata/record.h"'
	plant host/symbols/kernel/planted.h '#include "host/arch/arch.h"' '#include "host/perfdata/record.h"'
	plant host/record/planted.c '#include "host/exits/exits.h"' '#include "host/analysis/keys.h"' '#include "guest/a.h"'
	plant host/session/planted.c '#include "guest/a.h"' '#include "host/cli/messages.h"'
	plant guest/vm/planted.c '#include "guestmount/a.h"' '#include "host/exits/exits.h"' '#include "host/record/ring.h"'
	plant guestmount/planted.c '#include "guest/a.h"'
	reports 'may not include' host/base/planted.c:{1,3,4,5} host/{arch/x86/planted.c,symbols/kernel/planted.h}:2 \
		host/record/planted.c:{2,3} host/session/planted.c:2 guest/vm/planted.c:3 guestmount/planted.c:1
}

@test "a folder that is no layer is refused" {
	plant host/planted/a.c ''
	reports 'not a layer' host/planted
}

@test "printing outside host/cli and host/tui is refused" {
	local lines=('printf("a b");' 'fputs(text, stderr);' 'g_printerr("a");' 'warnx("a");' 'fprintf(out, "to stdout");')
	for folder in host/output host/cli/commands host/tui; do
		plant $folder/planted.c "${lines[@]}"
	done
	reports 'only host.cli and host.tui print' host/output/planted.c:{1..4}
}

@test "an architecture's facts are refused outside its folders, but not in comments and messages" {
	local lines=('f(X86_SP);' 'bool is_arm64;' 'f("aarch64");' 'f(EM_RISCV);' '#ifdef __x86_64__' 'f(state->guest_rip);'
		'f(cr3);' 'f(0xffffffff80000000ULL);' 'f(address >> 63);' '#include "host/arch/other/a.h"' 'f("/*"); f(ISA_SVM);'
		'/* On x86,' ' * RIP */ f(EM_NONE, 0xffffffffffffffff, strip, "only x86 and arm64");')
	for folder in host/stacks guest/vm host/arch/x86 guest/arch/x86_64; do
		plant $folder/planted.c "${lines[@]}"
	done
	reports "an architecture's fact" {host/stacks,guest/vm}/planted.c:{1..11}
}

@test "a Linux guest's types and headers are refused outside its folders and the list of systems" {
	local lines=('#include "guest/linux/a.h"' 'f(&linux_system);' 'struct task_layout *a;' 'f(vmlinux_path);')
	plant guest/linux/planted.h 'struct task_layout {' '};'
	for file in {host/session,guest/vm,guest/linux,guest/arch/x86_64}/planted.c guest/planted/systems.c; do
		plant "$file" "${lines[@]}"
	done
	reports "a Linux guest's" {host/session,guest/vm}/planted.c:{1..3}
}

@test "a folder with too many sources is refused" {
	mkdir host/base/planted_{full,over}
	touch host/base/planted_full/{1..22}.{c,h} host/base/planted_over/{1..23}.c
	reports 'more than 22' host/base/planted_over
}
