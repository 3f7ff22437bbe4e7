#!/usr/bin/env bats
# Guests that are one ELF file, named at report time. The truth is the file's own symbols and lines.
load ../helpers

# usage: guest ADDRESS     Builds guest.elf there, and records two samples in its function spin at 0x100000 and on.
guest() {
	cat > guest.c <<- 'END'
		volatile long sink;
		void spin(void) { for (;;) sink++; }
		void _start(void) { spin(); }
	END
	cc -g -O0 -static -nostdlib -fno-pie -Wl,-Ttext-segment="$1" -o guest.elf guest.c
	local spin=$((0x$(nm guest.elf | awk '$3 == "spin" { print $1 }') - $1 + 0x100000))
	forge > kvmprof.data <<- END
		sample 1 gk 200 201 0 $((spin + 4))
		sample 2 gk 200 201 0 $((spin + 4))
		sample 3 gk 200 201 0 0x9000000
	END
}

@test "--guest-elf gives names and lines, and so does --guestvmlinux with a file that is no kernel" {
	local flag
	guest 0x100000
	for flag in --guest-elf --guestvmlinux; do
		same "$(rows dso,symbol,srcline $flag guest.elf | tail -n 1)" 2,guest.elf,spin,guest.c:2
		same "$(rows symbol $flag guest.elf)" 1,0x9000000 2,spin
	done
}

@test "@ADDRESS places the file's lowest segment, and without it the samples lie outside the file" {
	guest 0x400000
	same "$(rows symbol --guest-elf guest.elf@0x100000 | tail -n 1)" 2,spin
	same "$(rows symbol --guest-elf guest.elf@100000 | tail -n 1)" 2,spin
	same "$(rows symbol --guest-elf guest.elf | grep -c '^[12],0x')" 2
	mv guest.elf guest@home
	same "$(rows symbol --guest-elf guest@home@0x100000 | tail -n 1)" 2,spin
}

@test "--guest-elf says what is wrong with its file or its address" {
	guest 0x100000
	cc -c guest.c
	run -1 kvmprof report --guest-elf guest.o
	contains "$output" 'guest.o has no segment to be loaded'
	run -1 kvmprof report --guest-elf guest.c
	contains "$output" '--guest-elf: guest.c'
	run -1 kvmprof report --guest-elf guest.elf@high
	contains "$output" '"high" is no address in hexadecimal'
	run -1 kvmprof report --guest-elf absent
	contains "$output" 'cannot open absent'
}
