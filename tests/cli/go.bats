#!/usr/bin/env bats
# Stripped Go programs. The truth is LLVM's reading of the DWARF that stripping took away, and the program's source.
# bats file_tags=reading
load ../helpers
load ../stacks

# usage: build FLAG...     ./whole, and ./program, which is that stripped.
build() {
	(cd "$ROOT/tests/lab/programs/spinner" && GOCACHE=$ROOT/build/go-cache GOFLAGS=-buildvcs=false "${GO:-go}" build -o "$OLDPWD/whole" "$@")
	strip whole -o program
}

# A sample at every seventh instruction of the runtime and at each of the program's own, where DWARF has a line.
tables_match_dwarf() {
	local origin=0
	readelf -h program | grep -q EXEC || origin=$BASE
	objdump -d --no-show-raw-insn whole | awk '/>:$/ { own = /<main\./; of_go = /<(main|runtime|syscall|strconv)\./ && !/\[|abi0/ }
		of_go && /^ / && !/int3|nop|xchg/ && (own || ++count % 7 == 0) { print "0x" substr($1, 1, length($1) - 1) }' |
		llvm-symbolizer -e whole --output-style=JSON | jq -c 'select(.Symbol[0].Line > 0)' > symbolized
	jq -r .Address symbolized > addresses
	{
		map_line 1 10 program "$origin"
		while read -r address; do echo "sample 2 u 10 10 0 $((origin + address))"; done < addresses
	} | forge > kvmprof.data
	same "$(rows srcline | sort)" "$(jq -r '.Symbol[0] | "\(.FileName | sub(".*/"; "")):\(.Line)"' symbolized | sort | uniq -c | awk '{ print $1 "," $2 }' | sort)"
	kvmprof report --inline --format folded | cut -d';' -f3- | grep '^main\.' | sort > stacks
	same "$(cat stacks)" "$(jq -r '[.Symbol | reverse[].FunctionName] | join(";")' symbolized | grep '^main\.' | sort | uniq -c | awk '{ print $2, $1 }' | sort)"
	grep -q '^main.spin;main.stir;main.mix ' stacks
}

stacks_are_whole() {
	local start='host;program;runtime.goexit;main.main.(func|gowrap)1;main.work'
	kvmprof record -q --call-graph dwarf -F 2000 -- ./program 600
	kvmprof report --comm program --format folded > folded.txt
	most 100 "$start(;main.descend){3};main.spin" '.*;main.spin'
	most 100 "$start;main.askKernel;.*;do_syscall_64;.*" '.*;__(do|x64)_sys_getppid'
	most 100 'host;program;runtime.(mcall|morestack;runtime.newstack)(;runtime.go[a-z]+_m)?;runtime.goschedImpl(;.*)?' '.*;runtime.goschedImpl(;.*)?'
}

@test "a stripped Go program has its names, lines and inlined functions" {
	build
	tables_match_dwarf
}

@test "so has one that is position-independent, and one that the system's linker has made" {
	build -buildmode=pie
	tables_match_dwarf
	build -buildmode=pie -ldflags=-linkmode=external
	tables_match_dwarf
}

@test "its stacks are whole: in a function with no frame, through system calls, and on the scheduler's stack" {
	build
	stacks_are_whole
}

@test "a table with damaged bytes costs names, and no more" {
	local seed start size
	build
	tables_match_dwarf
	read -r start size < <(objdump -h program | awk '$2 == ".gopclntab" { print "0x" $6, "0x" $3 }')
	for seed in 1 2 3; do
		perl -0777 -i -pe "srand $seed; for \$n (1 .. 3000) { substr(\$_, $start + 72 + rand($size - 72), 1) = chr rand 256 }" program
		same "$(kvmprof report --inline --sort symbol,srcline --format json | jq .samples)" "$(wc -l < addresses)"
	done
}

# bats test_tags=newest
@test "all of that holds for the newest Go" {
	"$ROOT/tests/lab/prepare" go-newest
	GO=$(echo "$ROOT"/build/lab/go-newest/usr/lib/go-*/bin/go)
	build
	tables_match_dwarf
	stacks_are_whole
	build -buildmode=pie -ldflags=-linkmode=external
	tables_match_dwarf
}
