#!/usr/bin/env bats
# Kernels' entry trampolines, generated code, text pokes, locks and variables.
# bats file_tags=reading
load ../helpers

TEXT=0xffffffff81000000

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$BATS_TEST_TMPDIR
	cat > kernel.s <<- 'END'
		.macro function name
		.balign 0x100
		.type \name, @function
		\name: .fill 0x40, 1, 0x90
		.size \name, 0x40
		.endm
		.text
		.globl _text
		_text: function start
		function reader
		function helper
		.balign 0x100
		__sched_text_start: function mutex_lock
		__sched_text_end:
		.balign 0x100
		__lock_text_start: function spin_lock
		__lock_text_end:
		.balign 0x100
		_entry_trampoline: function entry_SYSCALL_64_trampoline
		_etext:
		.data
		.type jiffies, @object
		jiffies: .quad 0, 0
		.size jiffies, 16
	END
	gcc -nostdlib -static -Wl,--build-id,-Ttext=$TEXT,-e,_text kernel.s -o vmlinux
	nm -n vmlinux | sort -s -k1,1 -k3,3 > kallsyms
}

# usage: place SYMBOL [OFFSET]
place() {
	printf 0x%x $(($(address_of vmlinux "$1") + ${2:-4}))
}

# usage: ksymbol TIME ADDRESS SIZE TYPE FLAGS NAME
ksymbol() {
	echo "record $1 0 17 0 8:$2 4:$3 2:$4 2:$5 s:$6"
}

@test "each CPU's entry trampoline is named as the one copy, by its map record or else at its fixed place" {
	local flag
	forge > kvmprof.data <<- END
		mmap 0 k -1 0xfffffe0000123000 0x1000 $(place _entry_trampoline 0) __entry_SYSCALL_64_trampoline
		sample 1 k 1 1 0 0xfffffe0000123008
		sample 2 k 1 1 0 0xfffffe0000006008
		sample 3 k 1 1 3 $((0xfffffe0000006008 + 3 * 0x2c000))
		sample 4 k 1 1 0 0xfffffe0000007008
		sample 5 gk 30 31 0 0xfffffe0000032008
	END
	for flag in kallsyms vmlinux; do
		same "$(kvmprof script -G -F sym,symoff,dso,ip --$flag $flag --guest$flag $flag | cut -d' ' -f3- | uniq -c | tr -s ' ')" \
			' 3 entry_SYSCALL_64_trampoline+0x8 ([kernel.kallsyms])' ' 1 [unknown] ([unknown])' \
			' 1 entry_SYSCALL_64_trampoline+0x8 ([guest.kernel.kallsyms])'
	done
}

@test "generated code has its name only while it is there, and removing it leaves the kernel's map" {
	local program=0xffffffffc0001000
	forge > kvmprof.data <<- END
		mmap 0 k -1 $TEXT $(($(address_of vmlinux _etext) - TEXT)) $TEXT [kernel.kallsyms]_text
		sample 1 k 1 1 0 $program
		$(ksymbol 2 $program 0x20 1 0 bpf_prog_one)
		record 2 0 18 0 2:1 2:0 4:77 8:0
		$(ksymbol 2 "$(place reader 0)" 8 2 0 ftrace_trampoline)
		sample 3 k 1 1 0 $((program + 4))
		sample 3 k 1 1 0 $((program + 0x20))
		sample 3 k 1 1 0 $(place reader)
		$(ksymbol 4 $program 0x20 1 1 bpf_prog_one)
		$(ksymbol 4 "$(place reader 0)" 8 2 1 ftrace_trampoline)
		sample 5 k 1 1 0 $program
		sample 5 k 1 1 0 $(place reader)
		$(ksymbol 6 $program 0x10 1 0 bpf_prog_two)
		sample 7 k 1 1 0 $program
		sample 8 gk 30 31 0 $program
	END
	printf 'ffffffffc0001000 t bpf_prog_one\t[bpf]\n' >> kallsyms
	same "$(kvmprof script -G -F ip,sym,dso --kallsyms kallsyms | cut -d' ' -f3-)" '[unknown] ([unknown])' \
		'bpf_prog_one (bpf_prog_one)' '[unknown] ([unknown])' 'ftrace_trampoline ([kernel.kallsyms])' '[unknown] ([unknown])' \
		'reader ([kernel.kallsyms])' 'bpf_prog_two (bpf_prog_two)' '[unknown] ([unknown])'
	diff <(kvmprof script --show-bpf-events | grep -o 'PERF_.*') <(perf script -i kvmprof.data --show-bpf-events | grep -o 'PERF_.*')
}

@test "a text poke changes the instruction from its time on, in either byte order" {
	local order
	for order in little-endian big-endian; do
		forge $order > kvmprof.data <<- END
			sample 1 k 1 1 0 $(place reader)
			record 2 0 20 0 8:$(place reader) 2:2 2:2 1:0x90 1:0x90 1:0xeb 1:0x05
			sample 3 k 1 1 0 $(place reader)
			record 4 0 20 0 8:$(place reader 5) 2:1 2:1 1:0x05 1:0x07
			sample 5 k 1 1 0 $(place reader)
		END
		same "$(kvmprof script -F insn --vmlinux vmlinux)" ' insn: 90' ' insn: eb 05' ' insn: eb 07'
	done
	contains "$(kvmprof script --show-text-poke-events)" 'PERF_RECORD_TEXT_POKE ffffffff81000104 old: 90 90 new: eb 05'
}

@test "kcore supplies the bytes where the kernel lies in it as recorded, and never a name" {
	mkdir -p root/proc
	cp kallsyms root/proc/
	echo 'Linux version 6.1.0-forged' > root/proc/version
	echo "sample 1 k 1 1 0 $(place reader)" | forge > kvmprof.data
	printf '%s\n' '.globl _text' '.type from_kcore, @function' '_text: from_kcore: .fill 0x1000, 1, 0xc3' '.size from_kcore, 0x1000' > core.s
	gcc -nostdlib -static -Wl,-Ttext=$TEXT,-e,_text core.s -o root/proc/kcore
	same "$(kvmprof script -G -F ip,sym,insn --symfs root)" ' ffffffff81000104 reader insn: c3'
	gcc -nostdlib -static -Wl,-Ttext=0xffffffff81000100,-e,_text core.s -o root/proc/kcore
	same "$(kvmprof script -G -F ip,sym,insn --symfs root)" ' ffffffff81000104 reader'
}

@test "lock-caller is the first caller outside the locks and the scheduler, in host and guest" {
	local flag
	forge > kvmprof.data <<- END
		sample 1 k 1 1 0 $(place spin_lock) k $(place spin_lock) $(place mutex_lock) $(place reader) $(place start)
		sample 2 k 1 1 0 $(place helper) k $(place helper) $(place mutex_lock) $(place start)
		sample 3 k 1 1 0 $(place helper) k $(place helper) $(place reader)
		sample 4 gk 30 31 0 $(place spin_lock) gk $(place spin_lock) $(place helper) $(place start)
		sample 5 gk 30 31 0 $(place spin_lock) gk $(place spin_lock)
	END
	for flag in kallsyms vmlinux; do
		same "$(rows machine,lock-caller --$flag $flag --guest$flag $flag)" '1,guest/30,[unknown]' 1,guest/30,helper 1,host,- 1,host,reader 1,host,start
	done
}

@test "a kernel's variable is named, and so is the user's that the kernel touches" {
	local flag toucher=$ROOT/build/tools/toucher
	forge fields=0x8 > kvmprof.data <<- END
		mmap 0 u 1 $BASE 0x100000 0 $SUBJECT data
		mmap 0 u 2 $BASE 0x100000 0 $toucher data
		with address $(place jiffies 8)
		sample 1 k 1 1 0 $(place reader)
		with address $(place jiffies 8)
		sample 2 gk 30 31 0 $(place reader)
		with address $((BASE + $(address_of "$toucher" with_value) + 100))
		sample 3 k 2 2 0 $(place reader)
	END
	for flag in kallsyms vmlinux; do
		same "$(rows data-dso,data-symbol --$flag $flag --guest$flag $flag)" '1,[guest.kernel.kallsyms],jiffies' '1,[kernel.kallsyms],jiffies' 1,toucher,with_value
	done
}
