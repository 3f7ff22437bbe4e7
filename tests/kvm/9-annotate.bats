#!/usr/bin/env bats
# The code of real guests and of their host. The truth is objdump, on the test program and on the kernels' own images.
load lab

# usage: unpack_kernel NAME     Leaves its ELF image, which has no symbols, in vmlinux.
unpack_kernel() {
	local image sectors offset size
	image=$ROOT/build/lab/kernels/boot/vmlinuz-$(cat "$ROOT/build/lab/kernels/$1")
	sectors=$(od -An -tu1 -j 0x1f1 -N1 "$image")
	read -r offset size < <(od -An -tu4 -j 0x248 -N8 "$image")
	tail -c +$(((sectors + 1) * 512 + offset + 1)) "$image" | head -c $((size - 4)) > packed
	xz -dc packed > vmlinux 2> /dev/null || zstd -qdc packed > vmlinux
}

# usage: bytes_in_image KALLSYMS SYMBOL SIZE     Of each instruction, as the kernel was built.
bytes_in_image() {
	local start
	start=$((0x$(awk -v name="$2" '$3 == name { print $1 }' "$1") - 0x$(awk '$3 == "_text" { print $1 }' "$1") + 0xffffffff81000000))
	objdump -dw --start-address="$(printf 0x%x $start)" --stop-address="$(printf 0x%x $((start + $3)))" vmlinux |
		awk -F' *\t' '/^ffff.*:\t/ { print $2 }'
}

# usage: annotated JQ_FILTER FLAG...     Of the first function.
annotated() {
	local filter=$1
	shift
	kvmprof annotate --format json "$@" | jq -r ".functions[0] | $filter"
}

# Whether the function has samples, and each of them is at the start of an instruction.
FITS='.samples > 0 and all(.instructions[]; .bytes != null)'

# bats test_tags=every-host
@test "a test program's exits are counted at the instructions that caused them, and the host's code is kept" {
	local exiter=$ROOT/build/lab/programs/exiter function mnemonic exits address
	recorded 'kvmprof record --exits -- exiter count 250'
	for function in 'write_port out 750 io write 0x510' 'read_port in 250 io read 0x511' 'read_msr rdmsr 1000 msr read TSC_ADJUST' 'halt hlt 250 hlt -'; do
		read -r function mnemonic exits <<< "$function"
		address=0x$(objdump -dw --disassemble="$function" "$exiter" | awk -F':? *\t' -v name="$mnemonic" '$3 ~ "^" name "( |$)" { print $1 }' | tr -d ' ')
		# shellcheck disable=SC2016
		same "$(annotated '.instructions[] | . as $row | .reasons[] | select(.reason != "npf") |
			"\($row.address) \($row.file):\($row.line) \(.exits) \(.reason) \(.detail // "-")"' --guest "$function")" \
			"$address $(addr2line -e "$exiter" "$address") $exits"
	done
	contains "$(kvmprof annotate write_device)" '^ npf write 0x2000000: 500 exits'
	same "$(annotated "[.code, $FITS] | @tsv" --host --dso '[kvm]')" $'recording\ttrue'
	same "$(annotated "[.code, $FITS] | @tsv" --host --dso '[kernel.kallsyms]')" $'recording\ttrue'
}

@test "where the host's code was not kept it comes from kcore, but only on that host" {
	recorded 'kvmprof record -B -- exiter count 250; kvmprof annotate --host --dso [kvm] --format json > /out/module.json'
	same "$(jq -r ".functions[0] | [.code, $FITS] | @tsv" "$LAB/module.json")" $'kcore\ttrue'
	contains "$(kvmprof annotate --host --dso '[kvm]')" "No instructions: the recording has no copy of this module's code"
}

@test "a Linux guest's kernel and modules need no set-up, and its image serves where its memory was not read" {
	local pid kallsyms size image
	pid=$(guest_pid web)
	kallsyms=$LAB/guestmount/$pid/proc/kallsyms image=$ROOT/build/lab/kernels/boot/vmlinuz-$(cat "$ROOT/build/lab/kernels/6.12")
	while_running "$pid" "kvmprof record -p $pid --duration 2 --no-guest-memory --guestkallsyms /out/guestmount/$pid/proc/kallsyms -o /out/unread.data
		kvmprof record -p $pid --duration 3"
	unpack_kernel 6.12
	# The kernel has patched the function's ends: its call of the tracer, and its return.
	size=$(annotated '.instructions | map(select(.instruction == "retq"))[0].offset' chacha_permute)
	holds "$size > 300"
	bytes_in_image "$kallsyms" chacha_permute "$size" > expected
	diff <(sed '1c 0f 1f 44 00 00' expected) <(annotated ".instructions[] | select(.offset < $size) | .bytes" chacha_permute)
	same "$(annotated "[.machine, .code, .samples, $FITS] | @tsv" chacha_permute)" "web	recording	$(count symbol chacha_permute)	true"
	same "$(annotated "[.dso, .code, $FITS] | @tsv" wp512_process_buffer)" $'[wp512]\trecording\ttrue'
	same "$(kvmprof annotate --guest --top 1000 --format json | jq '[.functions[] | select(.dso != "workload") | .instructions[] | select(.bytes == null)] | length')" 0
	contains "$(kvmprof annotate chacha_block_generic)" 'callq <chacha_permute>'
	same "$(annotated .code wp512_process_buffer --guestvmlinux "$image")" recording

	contains "$(kvmprof annotate -i "$LAB/unread.data" chacha_permute)" 'No instructions: the recording has no copy of this code'
	kvmprof annotate -i "$LAB/unread.data" --guestvmlinux "$image" --format json chacha_permute > image.json
	same "$(jq -r '.functions[0].code' image.json)" image
	diff expected <(jq -r ".functions[0].instructions[] | select(.offset < $size) | .bytes" image.json)
}
