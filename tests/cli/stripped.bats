#!/usr/bin/env bats
# Code with no symbols. The truth is the symbol table that stripping took away.
load ../helpers

# ./program is stripped, and has a sample at each instruction of two functions.
setup() {
	enter_own_directory
	cat > program.c <<- 'END'
		volatile long sink;
		__attribute__((noinline)) static void first(int n) { while (n--) sink += n; }
		__attribute__((noinline)) static void second(int n) { while (n--) sink ^= n * sink; }
		int main(int count, char **words) { first(count); second(count); for (long i = 0; i < 2000; i++) first(50000 + count); }
	END
	gcc -O1 -Wl,--build-id -o whole program.c
	strip whole -o program
	objdump -d --no-show-raw-insn whole | awk '/>:$/ { start = /<(first|second)>/ ? $1 : "" }
		start && /^ / { sub(/^0*/, "0x", start); sub(/^0xx/, "0x", start); print start, "0x" substr($1, 1, length($1) - 1) }' > addresses
	{
		map_line 1 10 program "$BASE"
		while read -r _ address; do echo "sample 2 u 10 10 0 $((BASE + address))"; done < addresses
	} | forge > kvmprof.data
}

@test "unnamed code is grouped by function, and shown as its start, in report and in diff" {
	local expected
	expected=$(cut -d' ' -f1 addresses | uniq -c | awk '{ print $1 "," $2 }' | sort)
	same "$(wc -l <<< "$expected")" 2
	same "$(rows symbol | sort)" "$expected"
	same "$(kvmprof diff --sort symbol --format json kvmprof.data kvmprof.data | jq -r '.rows[].symbol' | sort)" "$(cut -d, -f2 <<< "$expected" | sort)"
}

@test "a recording keeps those functions without the file, and a debug file names them later" {
	local start
	start=$(head -n 1 addresses | cut -d' ' -f1)
	kvmprof record -q -- ./program
	mv program aside
	same "$(kvmprof report --dso program --sort symbol --format json | jq -r '.rows[0] | .symbol, .percent > 95')" "$start" true
	mv aside program
	kvmprof buildid-cache --add whole
	same "$(kvmprof report --dso program --sort symbol --format json | jq -r '.rows[0].symbol')" first
}
