#!/usr/bin/env bats
# Each limit of docs/limits.md that a file can reach: what lies past it is refused in little memory and time.
# bats file_tags=ulimit,reading
load ../helpers
load ../bytes

# ASan reserves terabytes of address space, so there only the time is capped. It is long, as it only catches hangs.
kvmprof() (
	[[ ${BUILD:-} == *sanitized ]] || ulimit -v $((${MEMORY_MIB:-300} << 10))
	ulimit -f $((200 << 10))
	exec timeout 120 kvmprof "$@"
)

# usage: note KIND [BYTES_TO_FOLLOW] < PAYLOAD     A note about the host, in one record.
note() {
	cat > payload
	local size
	size=$(stat -c %s payload)
	little 6 65; little 2 $((40 + size))
	printf 'KVMPROF\0'; little 2 1; little 2 "$1"; little 4 -1; little 8 0; little 4 "$size"; little 4 "${2:-0}"
	cat payload
}

# usage: compressed_records < ZSTD_STREAM
compressed_records() {
	local piece
	split -b 60000 - piece.
	for piece in piece.*; do
		little 6 81; little 2 $((8 + $(stat -c %s "$piece")))
		cat "$piece"
	done
}

one_sample() {
	echo 'sample 1 k 1 1 0 0xffffffff81000000' | forge "$@"
}

@test "a record of the greatest size is read, and its stack is whole in every format" {
	local format
	echo "sample 1 u 1 1 0 1 u $(seq -s ' ' 8183)" | forge > kvmprof.data
	contains "$(kvmprof script -D)" '[0xfff8]'
	same "$(frames | tr ';' '\n' | wc -l)" 8183
	for format in text json html pprof firefox; do kvmprof report -g --format $format -o out; done
}

@test "a stack that is deeper than the limit is cut, and marked" {
	local piece left=$((8 * 12000 + 3))
	echo 'sample 1 gu 10 11 0 1 gu 1 -3842 1' | forge pipe > kvmprof.data
	{ printf '\x01\xe0\x5d'; head -c $((left - 3)) /dev/zero | tr '\0' '\1'; } | split -b 60000 - piece.
	for piece in piece.*; do
		left=$((left - $(stat -c %s "$piece")))
		note 13 $left < "$piece" >> kvmprof.data
	done
	frames | tr ';' '\n' > stack
	same "$(head -1 stack)" '[cut]'
	same "$(wc -l < stack)" 9208
}

@test "a note or a section that claims more than 256 MiB is refused unread" {
	{ one_sample pipe; note 3 $((256 << 20)) <<< name; } > kvmprof.data
	refused 1 'a kvmprof note is larger than the limit of 256 MiB' report
	one_sample > kvmprof.data
	little 8 $((300 << 20)) | dd of=kvmprof.data bs=1 seek=32 conv=notrunc status=none
	truncate -s 400M kvmprof.data
	refused 1 'the list of events at offset 104 is larger than the limit of 256 MiB' report
}

@test "a zstd bomb in a recording is refused before it has written much" {
	head -c 100M /dev/zero | zstd > frame
	{ one_sample pipe; for _ in {1..100}; do cat frame; done | compressed_records; } > kvmprof.data
	refused 1 'the compressed data grows more than the limit of 2000 times' report
}

@test "unpacking leaves room in a small TMPDIR" {
	mkdir small
	unshare -rm mount -t tmpfs none small 2> /dev/null || skip "this user may not mount a tmpfs"
	{ one_sample pipe; head -c 20M /dev/zero | zstd | compressed_records; } > kvmprof.data
	TMPDIR=$PWD/small run -1 unshare -rm sh -c 'mount -t tmpfs -o size=8M none small && exec timeout 120 kvmprof report'
	contains "$output" 'small is nearly full: set TMPDIR'
}

@test "a bomb in the place of a kernel is refused, and damage is told from that" {
	local tool
	one_sample > kvmprof.data
	head -c 200M /dev/zero > zeros
	for tool in 'gzip -2' 'xz -0' zstd 'lz4 -l'; do
		$tool -c < zeros > bomb
		refused 1 "its ${tool% *} data grows more than the limit of 100 times" report --vmlinux bomb
		$tool -c < "$SUBJECT" | head -c 1000 > short
		refused 1 "its ${tool% *} data is damaged" report --vmlinux short
	done
}

@test "a bomb in the place of stored symbols costs only those" {
	yes $'\x01\x01a' | tr '\n' '\0' | head -c 200M > symbols
	{ one_sample pipe; { little 4 1; zstd -c symbols; } | note 5; } > kvmprof.data
	same "$(rows mode)" 1,host-kernel
	contains "$(cat rows.err)" 'a symbol table grows more than the limit of 1000 times'
	{ head -c 16M symbols; seq -f %.9g 1 7 200000 | gzip -1 | head -c 30000; } > many
	{ one_sample pipe; { little 4 1; zstd -c many; } | note 5; } > kvmprof.data
	same "$(rows mode)" 1,host-kernel
	contains "$(cat rows.err)" 'a symbol table has more than the limit of 4000000 symbols'
}

@test "a text of symbols may have 4 million lines, and 128 MiB" {
	printf '%s\n' 'mmap 1 u 10 0x1000 0x1000 0 //anon' 'sample 2 u 10 10 0 0x1000' | forge > kvmprof.data
	yes '1 t a' | head -n 4000000 > kallsyms
	kvmprof report --kallsyms kallsyms > /dev/null
	echo '1 t a' >> kallsyms
	refused 1 'it has more than the limit of 4000000 lines' report --kallsyms kallsyms
	mkdir -p root/tmp
	yes '1000 1 a' | head -n 4000001 > root/tmp/perf-10.map
	contains "$(kvmprof report --symfs root)" 'it has more than the limit of 4000000 lines'
	MEMORY_MIB=400 refused 1 'larger than the limit of 128 MiB' report --kallsyms /dev/zero
}

@test "a kernel may have 16,384 modules" {
	one_sample > kvmprof.data
	seq -f 'm%g 4096 0 - Live 0xffffffffc0000000' 16385 > modules
	refused 1 'it has more than the limit of 16384 modules' report --guestmodules modules
	kvmprof report --guestmodules <(head -n -1 modules) > /dev/null
}

@test "a kernel that keeps changing loses its later names, not the machine's memory" {
	awk 'BEGIN {
		for (i = 0; i < 4000; i++) print "mmap 1 k -1", 4096 * i, 4096, 0, "/m" i ".ko"
		for (i = 2; i < 20000; i++) print "sample", i, "k 1 1 0 8\nmmap", i, "k -1 0 4096 0 /" i % 2 ".ko"
	}' | forge > kvmprof.data
	same "$(MEMORY_MIB=1500 rows mode)" 19998,host-kernel
	contains "$(cat rows.err)" 'kernels together have more than the limit of 4000000 modules'
}

# A location has 19 bits for its kernel. This guest's would be number 2^19, and so pass for the host's first.
@test "a recording with more than 500,000 kernels is refused" {
	awk 'BEGIN {
		for (i = 0; i < 524287; i++)
			print "mmap 1 k -1", 4096 * (1 + i % 2), 4096, 0, "[kernel.kallsyms]_text\nsample 1 k 1 1 0 8"
		print "sample 2 gk 7 7 0 0xffffffff81000000"
	}' | forge > kvmprof.data
	MEMORY_MIB=600 refused 1 'more than the limit of 500000 kernels' report
}

@test "a recording may have 10,000 events" {
	forge pipe < /dev/null > start
	tail -c +17 start > event
	{ one_sample pipe; seq 9999 | sed 's/.*/event/' | xargs cat; } > kvmprof.data
	same "$(rows mode)" 1,host-kernel
	cat event >> kvmprof.data
	refused 1 'more than the limit of 10000 events' report
}

# Each guest has one vCPU, with the highest index that is allowed.
guests() {
	seq "$1" | awk '{ print "comm 1", $1, $1, "CPU%204095/KVM\nsample 2 gk", $1, $1, 0, "0xffffffff81000000" }' | forge > kvmprof.data
}

@test "a recording may have 100,000 guests" {
	guests 100000
	same "$(MEMORY_MIB=1000 rows machine | wc -l)" 100000
	guests 100001
	MEMORY_MIB=1000 refused 1 'more than the limit of 100000 guests' report
}
