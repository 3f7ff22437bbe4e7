#!/usr/bin/env bats
# Lines and inlined functions from DWARF in each form that compilers write, held against plain DWARF.
# bats file_tags=reading
load ../helpers

setup() {
	enter_own_directory
	for name in one two; do
		cat > $name.c <<- END
			static volatile long sink;
			static inline __attribute__((always_inline)) void ${name}_leaf(int n)
			{
				for (int i = 0; i < n; i++)
					if (sink & 1) sink = sink * 3 + 1; else sink /= 2;
			}
			static inline __attribute__((always_inline)) void ${name}_middle(int n)
			{
				if (n > sink) ${name}_leaf(n);
				if (__builtin_expect(sink == 7, 0)) ${name}_leaf(n + 9);
			}
			void ${name}_first(int n) { ${name}_middle(n); sink = 1; }
			void ${name}_second(int n) { sink = 2; ${name}_middle(n * n); }
		END
	done
	echo 'int main(void) { return 0; }' >> two.c
}

# usage: build COMPILER FLAG...     ./program, and a recording with a sample at each instruction of its functions.
build() {
	rm -f ./*.dwo ./*.dwp
	"$@" -O2 -g -c one.c two.c
	gcc -Wl,--build-id one.o two.o -o program
	objdump -d --no-show-raw-insn program |
		awk '/>:$/ { ours = /<(one|two)_/ } ours && /^ / && !/nop|xchg/ { print "0x" substr($1, 1, length($1) - 1) }' > addresses
	{
		map_line 1 10 program "$BASE"
		while read -r address; do echo "sample 2 u 10 10 0 $((BASE + address))"; done < addresses
	} | forge > kvmprof.data
}

# usage: expect_of COMPILER FLAG...     The stacks and lines that LLVM reads from the plain form of that build.
expect_of() {
	build "$@"
	llvm-symbolizer -e program --output-style=JSON < addresses > symbolized
	jq -r '[.Symbol | reverse[].FunctionName] | join(";")' symbolized | sort | uniq -c | awk '{ print $2, $1 }' | sort > stacks
	jq -r '.Symbol[0] | "\(.FileName | sub(".*/"; "")):\(.Line)"' symbolized | sort | uniq -c | awk '{ print $1 "," $2 }' | sort > lines
	grep -q 'two_second;two_middle;two_leaf' stacks
}

# DWARF has no name for the cold part that gcc moves out of a function.
join_cold_parts() {
	sed 's/\.cold//' | awk '{ sum[$1] += $2 } END { for (stack in sum) print stack, sum[stack] }' | sort
}

is_as_expected() {
	same "$(frames --inline | join_cold_parts)" "$(join_cold_parts < stacks)"
	same "$(rows srcline | sort)" "$(cat lines)"
}

@test "debug sections may be compressed with zlib or zstd, in a program and in its debug file" {
	expect_of gcc
	mv program plain
	for form in zlib zlib-gnu zstd; do
		objcopy --compress-debug-sections=$form plain program
		is_as_expected
	done
	objcopy --only-keep-debug --compress-debug-sections=zstd plain program.dbg
	objcopy --strip-all --add-gnu-debuglink=program.dbg plain program
	is_as_expected
}

@test "a compressed debug section that is damaged costs the lines, with a warning" {
	build gcc
	objcopy --compress-debug-sections=zstd program
	local offset
	offset=$(objdump -h program | awk '$2 == ".debug_info" { print "0x" $6 }')
	printf junk | dd of=program bs=1 seek=$((offset + 24)) conv=notrunc status=none
	same "$(rows srcline)" "$(wc -l < addresses),??:0"
	contains "$(cat rows.err)" "program has no source lines: its section .debug_info is damaged"
}

@test "split DWARF 4 and 5 of gcc and clang is read from .dwo files, and from a .dwp package" {
	for compiler in 'gcc -gdwarf-4' 'gcc -gdwarf-5' 'clang -gdwarf-4' 'clang -gdwarf-5' 'clang -gdwarf-5 -ffunction-sections'; do
		read -ra command <<< "$compiler"
		echo "$compiler"
		expect_of "${command[@]}"
		build "${command[@]}" -gsplit-dwarf
		is_as_expected
		# GNU dwp knows no DWARF 5, and LLVM 14's can loop for ever on gcc's.
		case $compiler in
		gcc*4) dwp one.dwo two.dwo -o program.dwp ;;
		clang*) llvm-dwp one.dwo two.dwo -o program.dwp ;;
		*) continue ;;
		esac
		rm ./*.dwo
		is_as_expected
	done
}

@test "a .dwo file may be compressed, hold type units, or have moved with its program" {
	echo 'struct used { int member; } used;' >> one.c
	expect_of gcc
	build gcc -gsplit-dwarf -fdebug-types-section -fdebug-prefix-map="$PWD=/gone"
	objcopy --compress-debug-sections=zstd one.dwo
	objcopy --compress-debug-sections=zlib two.dwo
	is_as_expected
}

@test "a .dwo file of another build, or one outside the root, gives no inlined functions, and a warning" {
	build gcc -gsplit-dwarf
	install -D program "root$PWD/program"
	same "$(frames --inline --symfs root | grep -c ';')" 0
	contains "$(cat frames.err)" "program lacks inlined functions: its one.dwo is missing, or from another build"
	cp two.dwo one.dwo
	frames --inline > found
	same "$(grep -c 'one_.*;' found)" 0
	grep -q 'two_second;two_middle;two_leaf' found
}
