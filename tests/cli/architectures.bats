#!/usr/bin/env bats
# A recording's architecture means the same to every command, under each of its names.
load ../helpers

# usage: first_instruction ARCH     The size of the instruction 48 ff c0 c3, in a recording from ARCH.
first_instruction() {
	{
		map_line 0 1 program "$BASE"
		echo "sample 1 u 1 1 0 $((BASE + $(address_of program f)))"
	} | forge "arch=$1" > kvmprof.data
	kvmprof script -F insnlen | tr -dc 0-9
}

@test "script decodes instructions under each name of an architecture" {
	gcc -shared -nostdlib -Wl,--build-id -x assembler -o program - <<< '.type f, @function; f: .byte 0x48, 0xff, 0xc0, 0xc3; .size f, 4'
	for case in {x86_64,amd64}:3 {i386,i586,i686}:1 {aarch64,arm64}:4; do
		same "${case%:*}:$(first_instruction "${case%:*}")" "$case"
	done
}
