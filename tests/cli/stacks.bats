#!/usr/bin/env bats
# Stacks as trees and totals, and the markers in guests' chains.
load ../helpers

CUT=0xfffffffffffff0ff
LATER=0xfffffffffffff0fe
NESTED=0xfffffffffffff0fd
TASK=0xfffffffffffff100

# main calls work, which calls both others; one sample in ten is of work calling itself.
forge_calls() {
	local main work
	main=$(at main 9) work=$(at work 9)
	forge > kvmprof.data <<- END
		comm 1 10 10 subject
		$(map_line 2 10 "$SUBJECT" "$BASE")
		times 6
		sample 3 u 10 10 0 $(at three_parts) u $(at three_parts) $work $main
		times 3
		sample 4 u 10 10 0 $(at one_part) u $(at one_part) $work $main
		sample 5 u 10 10 0 $(at work) u $(at work) $work $main
	END
}

@test "--children adds what a function calls, and counts a recursive one once" {
	forge_calls
	same "$(kvmprof report --children --format json --sort symbol | jq -r '.rows[] | "\(.symbol) \(.samples) \(.total_samples)"')" \
		'main 0 10' 'work 1 10' 'three_parts 6 6' 'one_part 3 3'
}

@test "the caller tree starts at main, and the callee tree at the sampled functions" {
	forge_calls
	contains "$(kvmprof report -g caller)" '100.00% main 100.00% work 60.00% 60.00% |-three_parts 30.00% 30.00% |-one_part'
	contains "$(kvmprof report -g callee)" '60.00% 60.00% |-three_parts 60.00% | work 60.00% | main 30.00% 30.00% |-one_part'
	contains "$(kvmprof report)" 'It has call stacks'
}

@test "in a long recording, which is summed on another thread, each stack has its own samples however deep it is" {
	awk 'BEGIN { print "ffffffff81000000 T _text"; for (f = 1; f <= 9; f++) printf "ffffffff81000%d00 T f%d\n", f, f
		print "ffffffff81001000 T _etext" }' > kallsyms
	awk 'BEGIN { print "comm 1 10 10 busy"
		for (i = 1; i <= 40000; i++) {
			chain = stack = ""
			for (depth = i % 997 ? 1 + i % 6 : 5000; depth--;) {
				f = 1 + int(rand() * 9); chain = chain " 0xffffffff81000" f "10"; stack = ";f" f stack
			}
			print "sample", 1 + i, "k 10 10", i % 2, substr(chain, 1, 19), "k" chain
			count["host;busy" stack]++
		}
		for (stack in count) print stack, count[stack] > "expected" }' | forge max-stack=8000 > kvmprof.data
	kvmprof report -q --kallsyms kallsyms --format folded > found
	cmp <(sort expected) <(sort found)
}

@test "a call chain that recurs has the names of its own process and time" {
	local user='u 0x1010 0x2010 0x3010' program=0xffffffffc0000010 ip=0xffffffff81000110
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T inner' 'ffffffff81000200 T _etext' > kallsyms
	forge > kvmprof.data <<- END
		comm 1 10 10 one
		comm 1 11 11 two
		mmap 1 u 10 0x1000 0x3000 0 /first
		mmap 1 u 11 0x1000 0x3000 0 /other
		times 2
		sample 2 u 10 10 0 0x1010 $user
		times 3
		sample 3 u 11 11 0 0x1010 $user
		mmap 4 u 10 0x2000 0x1000 0 /second
		times 4
		sample 5 u 10 10 0 0x1010 $user
		exit 6 10 10
		fork 7 10 11 10 11
		times 5
		sample 8 u 10 10 0 0x1010 $user
		record 9 0 17 0 8:0xffffffffc0000000 4:32 2:1 2:0 s:bpf_prog_old
		times 6
		sample 10 k 11 11 0 $ip k $ip $program $program
		record 11 0 17 0 8:0xffffffffc0000000 4:32 2:1 2:0 s:bpf_prog_new
		times 7
		sample 12 k 11 11 0 $ip k $ip $program $program
	END
	same "$(kvmprof report -q --kallsyms kallsyms --format folded | cut -d';' -f2-)" \
		'one;[first];[first];[first] 2' 'two;[other];[other];[other] 8' 'one;[first];[second];[first] 4' \
		'two;bpf_prog_old;bpf_prog_old;inner 6' 'two;bpf_prog_new;bpf_prog_new;inner 7'
}

@test "with a sample at each byte, each function has as many as its size, as a leaf and as a caller" {
	local functions='main|work|one_part|three_parts' start size
	read -r start size < <(readelf -SW "$SUBJECT" | awk '/ \.text / { sub(/.*PROGBITS/, ""); print "0x" $1, "0x" $3 }')
	{
		map_line 1 10 "$SUBJECT" "$BASE"
		for address in $(seq $((BASE + start)) $((BASE + start + size - 1)) | shuf --random-source "$SUBJECT"); do
			echo "sample 2 u 10 10 0 $address u $address $((address + 1))"
		done
	} | forge > kvmprof.data
	nm -S -t d "$SUBJECT" | awk -v names="^($functions)$" '$4 ~ names { print $2 + 0 "," $4 }' | sort -t, -k2 > sizes
	same "$(wc -l < sizes)" 4
	same "$(rows symbol | grep -E ",($functions)$")" "$(cat sizes)"
	same "$(kvmprof report -q --format folded | sed -nE "s/.*;($functions);\\1 ([0-9]+)$/\\2,\\1/p" | sort -t, -k2)" "$(cat sizes)"
}

@test "a file whose name is not UTF-8 may lie beside a JIT's code" {
	printf '%s\n' 'mmap 1 u 10 0x1000 0x1000 0 /tmp/ends-in-half%F0' 'mmap 1 u 10 0x8000 0x1000 0 //anon' \
		'sample 2 u 10 10 0 0x8010 u 0x8010 0x1010' | forge > kvmprof.data
	contains "$(kvmprof report -q --format folded)" '[ends-in-half\xf0];'
}

@test "a guest's stack is cut where its chain says so, or where the note that goes on with it is missing" {
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T inner' 'ffffffff81000200 T outer' 'ffffffff81000300 T _etext' > kallsyms
	local ip=0xffffffff81000100
	forge > kvmprof.data <<- END
		sample 1 gk 10 10 0 $ip gk $ip 0xffffffff81000210 $CUT
		sample 2 gk 10 10 0 $ip gk $ip 0xffffffff81000210 $LATER 7 $TASK 9
		sample 3 gk 10 10 0 $ip $NESTED
	END
	same "$(kvmprof report --guestkallsyms kallsyms --format folded | cut -d';' -f3- | sort)" '[cut];outer;inner 2' '[nested guest] 1'
}

@test "a word that is no marker, as frame pointers can lead to, cuts a stack and leaves the frames before it" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 u 10 10 0 $(at one_part) u $(at one_part) $(at work 9) 0xffffffffffffffff $(at main 9)
	END
	same "$(frames)" '[cut];work;one_part 1'
}

@test "a host's stack is cut where it reaches the kernel's limit, which the event may set" {
	local callers
	depth_and_root() {
		frames | awk -F';' '{ print NF, $1 }'
	}
	callers=$(yes "$(at work 9)" | head -n 125 | xargs)
	cat > script <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 u 10 10 0 $(at work) u $(at work) $callers
		sample 3 u 10 10 0 $(at work) u $(at work) $callers $(at main 9)
	END
	forge < script > kvmprof.data
	same "$(depth_and_root)" '128 [cut]' '126 work'
	forge max-stack=200 < script > kvmprof.data
	same "$(depth_and_root)" '127 main' '126 work'
}

@test "a file that is nowhere else comes from debuginfod, by its build id" {
	local id
	id=$(build_id_of "$SUBJECT")
	mkdir -p "server/buildid/$id"
	cp "$SUBJECT" gone
	forge > kvmprof.data <<- END
		$(map_line 1 10 gone "$BASE")
		sample 2 u 10 10 0 $(at work)
	END
	mv gone "server/buildid/$id/debuginfo"
	cp "$SUBJECT" "server/buildid/$id/executable"
	same "$(count symbol work)" 0
	same "$(DEBUGINFOD_URLS=file://$PWD/server count symbol work)" 1
}

@test "--max-stack, --ignore-callees and --hide-unresolved reshape stacks, in report and script" {
	forge_calls
	same "$(frames --max-stack 2)" 'work;one_part 3' 'work;three_parts 6' 'work;work 1'
	same "$(frames --ignore-callees '^wo')" 'main;work 10'
	same "$(rows symbol --ignore-callees '^wo')" 10,work
	same "$(kvmprof script --max-stack 1 -F ip,sym | grep -c .)" 10
	refused 2 'regular expression' report --ignore-callees '('
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 u 10 10 0 $(at work) u $(at work) 0x10 $(at main 9)
		sample 3 u 10 10 0 0x10 u 0x10 $(at main 9)
	END
	same "$(frames)" 'main;[unknown] 1' 'main;[unknown];work 1'
	same "$(frames -U)" 'main;work 1'
}

@test "--parent gives the innermost function that matches, and -x keeps only samples with one" {
	forge_calls
	same "$(rows symbol --parent 'main|one_')" 3,one_part,one_part 6,three_parts,main 1,work,main
	same "$(rows parent --parent one_)" 7,- 3,one_part
	same "$(rows symbol --parent one_ -x --children | cut -d, -f1-4)" 0,main,one_part,3 3,one_part,one_part,3 0,work,one_part,3
}

@test "every instruction's inlined functions and lines are those of addr2line, from gcc and from clang" {
	local compiler
	for compiler in g++ 'clang++ -gdwarf-4'; do
		$compiler -O2 -g -no-pie -Wl,--build-id "$ROOT/tests/tools/inlined.cc" -o program
		objdump -d program | awk '/>:$/ { ours = /shapes/ } ours && /:\t.*\t/ && !/nop|xchg|cs / { print "0x" substr($1, 1, length($1) - 1) }' > addresses
		{ map_line 1 10 program 0; sed 's/^/sample 2 u 10 10 0 /' addresses; } | forge > kvmprof.data
		addr2line -is -e program < addresses | sed 's/ (discriminator.*//; s/:?$/:0/' > expected
		holds "$(wc -l < expected) > 2 * $(wc -l < addresses)"
		kvmprof script --inline -F ip,srcline | awk '/^  / { print $1 }' | diff - expected
	done
	contains "$(frames --inline)" 'shapes::outer;shapes::middle;shapes::Box<int>::spin '
	contains "$(frames --inline -g srcline)" ";shapes::middle inlined.cc:$(grep -n 'Box<int>::spin' "$ROOT/tests/tools/inlined.cc" | cut -d: -f1);"
	same "$(count symbol shapes::middle)" 0
	same "$(count symbol 'shapes::.*' --inline -S shapes::outer)" "$(count symbol shapes::outer)"
}

@test "a stack that is taken during an exec ends in the old program, and none does after it" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		comm 2 10 10 next exec
		sample 3 k 10 10 0 0xffffffff81000000 k 0xffffffff81000000 u $(at work)
		sample 4 u 10 10 0 0x10
		sample 5 k 10 10 0 0xffffffff81000000 k 0xffffffff81000000 u $(at work)
	END
	same "$(frames)" '[unknown] 1' '[unknown];[unknown] 1' 'work;[unknown] 1'
}

@test "a DWARF stack is cut where its copy ends, and where a file has gone" {
	needs_recording
	cp "$ROOT/build/tools/inlined" program
	kvmprof record --call-graph dwarf,8 -o short.data -- ./program 200
	contains "$(frames -i short.data)" '[cut];main;shapes::outer '
	kvmprof record --call-graph dwarf -- ./program 200
	kvmprof buildid-cache --add program --buildid-dir kept
	rm program
	contains "$(frames)" '[cut];shapes::outer '
	contains "$(cat frames.err)" "stacks are cut in $PWD/program"
	contains "$(frames --buildid-dir kept)" ';main;shapes::outer '
}

# usage: run_arm64 CFLAGS...     Leaves in $WORDS what its leaf saw: 33 registers and then 64 words of its stack.
run_arm64() {
	cat > arm.c <<- 'END'
		static unsigned long state[33 + 64];
		#define KEEP __attribute__((noinline, disable_tail_calls))
		KEEP void leaf(void) {
			unsigned long *sp;
			asm volatile("mov %0, x29\n mov %1, x30\n mov %2, sp\n adr %3, ." : "=&r"(state[29]), "=&r"(state[30]), "=&r"(sp), "=&r"(state[32]));
			state[31] = (unsigned long)sp;
			for (int i = 0; i < 64; i++) state[33 + i] = sp[i];
		}
		KEEP void inner(void) { volatile char room[40]; leaf(); room[0] = 0; }
		KEEP void outer(void) { inner(); }
		KEEP void _start(void) {
			asm volatile(".cfi_undefined x30");
			outer();
			asm volatile("mov x0, 1\n mov x1, %0\n mov x2, %1\n mov x8, 64\n svc 0\n mov x0, 0\n mov x8, 93\n svc 0" :: "r"(state), "i"(sizeof(state)) : "x0", "x1", "x2", "x8", "memory");
		}
	END
	clang --target=aarch64-linux-gnu -O1 -ffreestanding -funwind-tables -nostdlib -static -fuse-ld=lld -Wl,--build-id "$@" arm.c -o arm
	mapfile -t WORDS < <(qemu-aarch64 arm | od -An -v -tx8 -w8 | sed 's/ /0x/')
}

@test "an arm64 stack is unwound on this host, also where return addresses are signed" {
	local flag
	for flag in -fomit-frame-pointer -fno-omit-frame-pointer -mbranch-protection=pac-ret; do
		run_arm64 $flag
		forge arch=aarch64 fields=0x3000 registers=0x1ffffffff > kvmprof.data <<- END
			$(map_line 1 10 arm 0)
			with registers 2 ${WORDS[*]:0:33}
			with stack 512 ${WORDS[*]:33} 512
			sample 2 u 10 10 0 ${WORDS[32]}
		END
		same "$(frames)" '_start;outer;inner;leaf 1'
	done
}

@test "an arm64 leaf's caller comes from the link register, and a function with a frame takes none from it" {
	run_arm64 -fno-omit-frame-pointer
	local frame=$((33 + (WORDS[29] - WORDS[31]) / 8))
	forge arch=aarch64 fields=0x1000 registers=$((1 << 30)) > kvmprof.data <<- END
		$(map_line 1 10 arm 0)
		with registers 2 ${WORDS[30]}
		sample 2 u 10 10 0 ${WORDS[32]} u ${WORDS[32]} ${WORDS[frame + 1]}
		with registers 2 ${WORDS[30]}
		sample 3 u 10 10 0 ${WORDS[30]} u ${WORDS[30]} ${WORDS[frame + 1]}
	END
	same "$(frames)" 'outer;inner 1' 'outer;inner;leaf 1'
}
