#!/usr/bin/env bats
# Instructions and source lines. The truth is objdump, addr2line and perf annotate.
# shellcheck disable=SC2016 # Assemblers and jq have their own dollars.
# bats file_tags=reading
load ../helpers
load traces

TEXT=0xffffffff81000000

# usage: instructions FILE SYMBOL [OBJDUMP]     "ADDRESS BYTES TEXT" for each, parted by tabs.
instructions() {
	if [ -n "${3:-}" ]; then "$3" -d --disassemble-symbols="$2" "$1"; else objdump -dw --disassemble="$2" "$1"; fi |
		sed -nE 's/^ *([0-9a-f]+):\s([0-9a-f ]*[0-9a-f]) *\t/0x\1\t\2\t/p'
}

# usage: sample_at FILE ADDRESS...     A recording with N samples at the Nth address. FORGE has forge's options.
sample_at() {
	local file=$1 address times=0
	shift
	{
		map_line 0 1 "$file" "$BASE"
		for address; do
			printf '%s\n' "times $((++times))" "sample 1 u 1 1 0 $((BASE + address))"
		done
	} | forge ${FORGE:+"$FORGE"} > kvmprof.data
}

# usage: sample_all FILE SYMBOL
sample_all() {
	# shellcheck disable=SC2046
	sample_at "$1" $(instructions "$@" | cut -f1)
}

# usage: annotated JQ_FILTER FLAG...     Of each function.
annotated() {
	local filter=$1
	shift
	kvmprof annotate --format json "$@" | jq -r ".functions[] | $filter"
}

# usage: assemble OUTPUT [COMMAND...] < CODE     A library whose function f is that code.
assemble() {
	local output=$1
	shift
	[ $# != 0 ] || set -- gcc
	printf '%s\n' .text '.globl f' '.type f, %function' f: "$(cat)" '.size f, . - f' > "$output.s"
	"$@" -shared -nostdlib -Wl,--build-id "$output.s" -o "$output"
}

# usage: build_kernel OUTPUT [FIRST_INSTRUCTION]
build_kernel() {
	cat > "$1.c" <<- END
		extern int jiffies;
		__asm__(".globl _text; _text:");
		void helper(void) { jiffies++; }
		void busy(void) { __asm__("${2:-movabs \$1, %rax}"); helper(); } /* the secret */
		void last(void) {}
		__asm__(".globl _etext; _etext:");
		int jiffies;
	END
	gcc -g -O1 -fno-inline -fno-toplevel-reorder -nostdlib -static -Wl,--build-id,-Ttext=$TEXT,-e,_text "$1.c" -o "$1"
}

@test "each instruction has objdump's address and bytes, addr2line's line, and its own samples" {
	sample_all "$SUBJECT" main
	instructions "$SUBJECT" main | awk -F'\t' '{ print $1, $2, NR }' > expected
	diff expected <(annotated '.instructions[] | "\(.address) \(.bytes) \(.samples)"' main)
	cut -d' ' -f1 expected | addr2line -e "$SUBJECT" | cut -d' ' -f1 > lines
	diff lines <(annotated '.instructions[] | "\(.file):\(.line)"' main)
	diff <(awk '{ sum[$1] += NR } END { for (line in sum) print sum[line], line }' lines | sort -rn) \
		<(annotated '.lines[] | "\(.samples) \(.file):\(.line)"' main)
	annotated '.lines[] | "\(.line) \(.source)"' main | while read -r number text; do
		same "$text" "$(sed -n "${number}s/^\t*//p" "$ROOT/tests/tools/subject.c")"
	done
}

@test "the shares are those of perf annotate" {
	sample_all "$SUBJECT" three_parts
	perf annotate -i kvmprof.data --stdio --no-source -s three_parts | awk '$2 == ":" && $1 + 0 { print "0x" $3, $1 }' | tr -d : > expected
	[ -s expected ]
	diff expected <(kvmprof annotate --stdio -s three_parts --format csv | awk -F, 'NR > 1 { print $10, $3 }')
}

@test "calls, jumps and variables are named as objdump names them" {
	local symbol
	for symbol in main three_parts; do
		sample_all "$SUBJECT" $symbol
		instructions "$SUBJECT" $symbol | sed -nE 's/\t.*<(.*)>$/ \1/p' > expected
		holds "$(wc -l < expected) > 3"
		diff expected <(annotated '.instructions[] | select(.target) | "\(.address) \(.target)"' $symbol)
	done
	contains "$(kvmprof annotate three_parts)" '(%rip), %rdx <sink>'
	contains "$(kvmprof annotate three_parts -M intel --asm-raw)" '48 89 e5 mov rbp, rsp'
}

@test "inlined code has its innermost line and function" {
	local program=$ROOT/build/tools/inlined
	sample_all "$program" "$(nm "$program" | grep -o '_ZN6shapes5outer.*' | head -n 1)"
	annotated '.instructions[] | .address' shapes::outer | addr2line -e "$program" | cut -d' ' -f1 > expected
	diff expected <(annotated '.instructions[] | "\(.file):\(.line)"' shapes::outer)
	contains "$(kvmprof annotate shapes::outer)" 'in shapes::Box<int>::spin sink = sink * 3 + 1;'
}

@test "i386 and arm64 code is decoded as its own file says" {
	assemble narrow gcc -m32 <<< 'inc %eax; 1: push %ebx; les (%eax), %ecx; jne 1b; ret'
	sample_all narrow f
	diff <(instructions narrow f | cut -f1,2) <(annotated '.instructions[] | [.address, .bytes] | @tsv' f)
	same "$(annotated '.instructions[:2][] | .instruction' f)" 'incl %eax' 'pushl %ebx'
	type llvm-objdump ld.lld || skip "there is no llvm-objdump or ld.lld"
	assemble arm clang --target=aarch64-linux-gnu -fuse-ld=lld <<< '.type g, %function; g = . + 24; .size g, 4
		1: add x0, x0, #1; tbz w0, #3, 1b; .inst 0xffffffff; cbz x0, 1b; bl g; ret; .pushsection .text, 1; ret; .popsection'
	sample_all arm f llvm-objdump
	diff <(instructions arm f llvm-objdump | cut -f1,2) <(annotated '.instructions[] | [.address, .bytes] | @tsv' f)
	same "$(annotated '.instructions[] | "\(.instruction // "-" | split(" ")[0]) \(.target)"' f)" 'add null' 'tbz f' '- null' 'cbz f' 'bl g' 'ret null'
}

@test "an instruction that capstone lacks or misreads is named rightly or not at all, and never shifts the next" {
	assemble new <<- 'END'
		vmmcall; vmgexit; tdcall; seamcall; wrmsrns; serialize; rdpkru; wrpkru; monitorx; mwaitx; clzero; rdpru; invlpgb
		tlbsync; rmpupdate; pvalidate; rmpadjust; psmash; wbnoinvd; endbr64; wrgsbase %rax; vmxon (%rax); vmclear (%rax)
		rdpid %rax; umonitor %rax; incsspq %rax; clrssbsy (%rax); cldemote (%rax); ud1 (%eax), %eax; tpause %ecx
		vpxorq -0x40(%rdi,%rdx), %ymm17, %ymm17; vpternlogd $1, 0x12345(%rax), %zmm2, %zmm3; vaesenc %ymm1, %ymm2, %ymm3
		kmovd %k0, %eax; gf2p8affineqb $1, f2(%rip), %xmm2; f2: vzeroupper; ret
	END
	sample_at new "$(address_of new f)"
	paste <(instructions new f) <(annotated '.instructions[] | [.address, .bytes, .instruction] | @tsv' f) | awk -F'\t' '
		{ split($3, theirs, " "); split($6, ours, " ") }
		$1 != $4 || $2 != $5 || ($6 ? index(ours[1], theirs[1]) != 1 || $6 ~ /\(.*mm/ : NR <= 23) { print; wrong = 1 }
		END { exit wrong || NR != 37 }'
}

@test "after bytes that are no instruction, decoding goes on only where one is known to start" {
	assemble mixed <<< 'jmp 1f; .byte 6, 0x48, 0xb8; 1: pause; .byte 6, 0xe8; second: hlt; ret'
	sample_at mixed "$(address_of mixed second)"
	same "$(annotated '.instructions[1:][] | "\(.bytes): \(.instruction)"' f)" '06 48 b8: null' 'f3 90: pause' '06 e8: null' 'f4: hlt' 'c3: retq'
}

@test "a program that was rebuilt or removed has counts by address, and the reason" {
	needs_recording
	cp "$SUBJECT" program
	kvmprof record -q -- ./program 300
	annotated '.instructions[] | select(.samples > 0) | "\(.address) \(.samples)"' three_parts > expected
	same "$(annotated '.code, .samples' three_parts)" file "$(count symbol three_parts)"
	cp "$ROOT/build/tools/toucher" program
	diff expected <(annotated '.instructions[] | "\(.address) \(.samples)\(.bytes // "")"' three_parts)
	contains "$(kvmprof annotate three_parts)" "No instructions: $PWD/program has another build id"
	rm program
	contains "$(kvmprof annotate three_parts --format csv 2>&1)" "host: three_parts: No instructions: $PWD/program is missing"
}

@test "samples inside instructions are shown as such, and where most are, the code is refused" {
	assemble long <<< 'movabs $1, %rax; movabs $2, %rax; ret'
	local f
	f=$(address_of long f)
	sample_at long "$f" $((f + 3)) $((f + 10))
	same "$(annotated '.instructions[] | "\(.offset) \(.samples) \(.instruction != null)"' f)" '0 1 true' '3 2 false' '10 3 true' '20 0 true'
	contains "$(kvmprof annotate f)" '1 of the 3 counted addresses lie inside an instruction'
	sample_at long "$f" $((f + 3)) $((f + 12))
	same "$(annotated '.code, (.instructions[] | "\(.offset) \(.samples) \(.bytes)")' f)" null '0 1 null' '3 2 null' '12 3 null'
}

@test "a kernel's image serves at the recorded addresses, once for each machine, and only if it is that build" {
	build_kernel vmlinux
	local moved=$((TEXT + 0x200000)) busy id
	busy=$(($(address_of vmlinux busy) + 0x200000)) id=$(build_id_of vmlinux)
	forge > kvmprof.data <<- END
		mmap 0 k -1 $(printf '0x%x ' $moved $(($(address_of vmlinux _etext) - TEXT)) $moved) [kernel.kallsyms]_text $id
		sample 1 k 1 1 0 $(printf 0x%x $busy)
		times 3
		sample 2 gk 30 31 0 $(address_of vmlinux busy)
	END
	same "$(annotated '[.machine, .samples, .percent, .address, .code, .instructions[1].target] | @tsv' busy -k vmlinux --guestvmlinux vmlinux)" \
		"guest/30	3	75	$(address_of vmlinux busy)	image	helper" "host	1	25	$(printf 0x%x $busy)	image	helper"
	diff <(instructions vmlinux busy | cut -f2) <(annotated '.instructions[].bytes' busy -k vmlinux --guestvmlinux vmlinux --machine host)
	nm -n vmlinux > kallsyms
	run -0 kvmprof annotate busy --kallsyms kallsyms --guestkallsyms kallsyms
	contains "$output" 'No instructions: the recording has no copy of this code. Give the guest'
	contains "$output" 'Give --vmlinux'
	build_kernel other pause
	refused 1 "but $id was recorded" annotate busy -k other
}

@test "kcore serves only while the kernel and the module lie where they were recorded" {
	local module=0xffffffffc0000000
	mkdir -p root/proc
	build_kernel vmlinux
	{ nm -n vmlinux; printf 'ffffffffc0000000 t in_module\t[driver]\n'; } > root/proc/kallsyms
	echo 'Linux version 6.1.0-forged' > root/proc/version
	echo "driver 4096 0 - Live $module" > root/proc/modules
	printf '%s\n' '.globl _text' '_text: .fill 0x1000, 1, 0xf4' '.section .driver, "ax"' '.fill 0x1000, 1, 0xfa' > core.s
	gcc -nostdlib -static -Wl,-Ttext=$TEXT,-e,_text,--section-start=.driver=$module core.s -o root/proc/kcore
	forge > kvmprof.data <<- END
		mmap 0 k -1 $TEXT $(($(address_of vmlinux _etext) - TEXT)) $TEXT [kernel.kallsyms]_text
		mmap 0 k -1 $module 0x1000 0 [driver]
		sample 1 k 1 1 0 $(address_of vmlinux busy)
		sample 2 k 1 1 0 $module
	END
	local shown='"\(.symbol) \(.code) \(.instructions[0].instruction)"'
	same "$(annotated "$shown" --symfs root)" 'busy kcore hlt' 'in_module kcore cli'
	sed -i 's/ffffffffc0000000/ffffffffc0800000/' root/proc/{kallsyms,modules}
	same "$(annotated "$shown" --symfs root)" 'busy kcore hlt' 'in_module null null'
	echo 'Linux version 6.1.0-other' > root/proc/version
	same "$(annotated "$shown" --symfs root --kallsyms root/proc/kallsyms busy)" 'busy null null'
}

@test "a guest's source is never looked for among the host's files, unless --source-dir says so" {
	build_kernel vmlinux
	echo "sample 1 gk 30 31 0 $(address_of vmlinux busy)" | forge > kvmprof.data
	same "$(annotated '.lines[0] | .file, .line, .source' busy --guestvmlinux vmlinux)" "$PWD/vmlinux.c" 4 null
	contains "$(kvmprof annotate busy --guestvmlinux vmlinux)" 'was not found. Give its tree as --source-dir'
	mkdir -p tree "guests/30$PWD"
	ln -s "$PWD/vmlinux.c" tree/
	ln -s "$PWD/vmlinux.c" "guests/30$PWD/"
	same "$(annotated '.lines[0].source' busy --guestvmlinux vmlinux --source-dir tree --guestmount guests)" null
	sed 's/secret/guest/' vmlinux.c > own.c
	mv own.c "guests/30$PWD/vmlinux.c"
	contains "$(annotated '.lines[0].source' busy --guestvmlinux vmlinux --guestmount guests)" 'the guest'
	contains "$(annotated '.lines[0].source' busy --guestvmlinux vmlinux --source-dir .)" 'the secret'
}

@test "a source that is a FIFO, a device or the kernel's is not read, and one that has changed is flagged" {
	mkfifo fifo
	echo text > plain
	assemble library gcc -gdwarf-4 <<- END
		.file 1 "$PWD/fifo"; .file 2 "/dev/zero"; .file 3 "/proc/version"; .file 4 "/sys/kernel/uevent_seqnum"; .file 5 "$PWD/plain"
		.loc 1 1; nop; .loc 2 1; nop; .loc 3 1; nop; .loc 4 1; nop; .loc 5 1; nop; .loc 5 2; ret
	END
	sample_all library f
	same "$(timeout 20 kvmprof annotate f --format json | jq -c '[.functions[0].lines[].source]')" '[null,"text",null,null,null,null]'
	[[ $(kvmprof annotate f) != *newer* ]]
	touch -d tomorrow plain
	contains "$(kvmprof annotate f)" "$PWD/plain is newer than the code"
}

@test "hostile names and source text stay text in every output" {
	local format
	printf '=cmd("\033[2J\377",y)\r\n' > $'a\033b.c'
	assemble library gcc -gdwarf-4 <<< ".file 1 \"$PWD/a\\033b.c\"; .loc 1 1; call g; .type g, %function; .subsection 1; g: ret; .size g, 1; .subsection 0"
	objcopy --redefine-sym g=$'@g\033,\n' --redefine-sym f=$'+f\233' library
	sample_at library "$(nm library | awk '$2 == "T" { print "0x" $1 }')"
	for format in text csv json; do
		kvmprof annotate --format $format -o $format
		run -1 grep '[^ -~]' $format
	done
	contains "$(cat text)" 'a\x1bb.c:1 =cmd("\x1b[2J\xff",y) 100.00% 1 1000 callq <@g\x1b,\x0a>'
	same "$(cat csv)" samples,period,percent,exits,exit_percent,exit_ns,machine,dso,symbol,address,offset,bytes,reasons,target,file,line,inlined,instruction,source \
		"1,1000,100.00,0,0.00,0,host,library,'+f\\x9b,0x1000,0,e8 00 00 00 00,,\"'@g\\x1b,\\x0a\",$PWD/a\\x1bb.c,1,,callq 0x1005,\"'=cmd(\"\"\\x1b[2J\\xff\"\",y)\""
	same "$(annotated .symbol '+f\x9b')" '+f\x9b'
}

@test "exits are counted at their instruction by reason, without those that none caused" {
	build_kernel vmlinux 'cpuid; wrmsr'
	local busy time=0 exit
	busy=$(address_of vmlinux busy)
	x86_formats
	sed -i 's/{ 12, /{ 52, "PREEMPTION_TIMER" }, &/' events/kvm/kvm_exit/format
	for exit in 0:49 0:10 0:10 0:1 2:32 2:52; do
		vmx_exit $((time += 10)) 2 "${exit#*:}" "guest_rip=$(printf 0x%x $((busy + ${exit%:*})))"
	done | traces
	same "$(kvmprof annotate busy --guestvmlinux vmlinux --format csv -q | cut -d, -f4-6,13,18 | sed -n 2,3p)" \
		'3,75.00,6000,CPUID=2|EPT_MISCONFIG=1,cpuid' '1,25.00,2000,MSR_WRITE=1,wrmsr'
	contains "$(kvmprof annotate busy --guestvmlinux vmlinux)" 'cpuid ^ CPUID: 2 exits, mean 2.00us ^ EPT_MISCONFIG: 1 exit'
	same "$(annotated .exits busy --guestvmlinux vmlinux --reason cpuid)" 2
}

@test "with no symbol, the busy parts of the busiest functions are shown" {
	local symbol addresses=()
	for symbol in _start frame_dummy main work one_part three_parts; do
		addresses+=("$(address_of "$SUBJECT" $symbol)")
	done
	sample_at "$SUBJECT" "${addresses[@]}"
	run -0 --separate-stderr kvmprof annotate
	same "$(awk '/, on host$/ { print $1 }' <<< "$output")" three_parts one_part work main frame_dummy
	# shellcheck disable=SC2154
	contains "$stderr" 'the busiest 5 of 6 functions'
	same "$(kvmprof annotate --top 1 | grep -cE '^.{17} *[0-9a-f]{4}  ')" 4
	same "$(kvmprof annotate --top 1 --context all | grep -cE '^.{17} *[0-9a-f]{4}  ')" "$(instructions "$SUBJECT" three_parts | wc -l)"
	same "$(annotated .symbol main work)" work main
	same "$(COLUMNS=50 kvmprof annotate -q | awk 'length > 50')" ''
}

@test "mistakes are refused, with a suggestion, and leave an earlier output alone" {
	sample_all "$SUBJECT" one_part
	echo earlier > output
	refused 1 'named "one_prat" (did you mean "one_part"?)' annotate one_prat -o output
	same "$(cat output)" earlier
	refused 1 'no sample has that machine; one has "host"' annotate one_part --machine web
	refused 1 '--source-dir: cannot open the directory nowhere' annotate --source-dir nowhere
	refused 1 'would overwrite it' annotate -o kvmprof.data
	refused 2 '"-1" is neither a whole number nor all' annotate --context -1
	refused 2 'intel' annotate -M motorola
	echo 'sample 1 gk 30 31 0 0xffffffff81000000' | forge > kvmprof.data
	refused 1 'there are no symbols for its kernel' annotate schedule
}

@test "of several events, one is shown at a time" {
	needs_recording
	kvmprof record -q -e cpu-clock -e task-clock -- subject 300
	run -0 kvmprof annotate three_parts
	contains "$output" 'showing the samples of cpu-clock; --event chooses another, such as task-clock'
	contains "$output" "$(count symbol three_parts --event cpu-clock) samples"
	same "$(kvmprof annotate three_parts --event task-clock --format json | jq -r '.event, .functions[0].samples')" \
		task-clock "$(count symbol three_parts --event task-clock)"
}
