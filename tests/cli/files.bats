#!/usr/bin/env bats
# Where a program's names come from when they are not in its own symbol table.
# shellcheck disable=SC2016 # The recorded shells expand their own variables.
load ../helpers

teardown() {
	end_jobs
}

# usage: sample_of PROGRAM [BUILD_ID]     A recording with one sample in its function work.
sample_of() {
	{ map_line 1 10 "$1" "$BASE" "${@:2}"; echo "sample 2 u 10 10 0 $((BASE + $(address_of "$1" work)))"; } | forge > kvmprof.data
}

@test "executable memory of every kind is named from its own process's map" {
	local path at=0x10000
	mkdir -p root/tmp
	printf '%s\n' '10000 1000 old' '11000 10 JS:*with blanks (a, b) x.js:1' '0x12000 0x1000 long' '13000 10 inner' '14000 2000 long' '16000 10 old' > root/tmp/perf-10.map
	echo '10000 100 other' > root/tmp/perf-20.map
	{
		for path in //anon '/dev/zero%20(deleted)' /anon_hugepage '[heap]' '[stack]' /SYSV00000000 /memfd:jit //anon; do
			echo "mmap 1 u 10 $at 0x1000 0x999000 $path"
			echo "sample 2 u 10 10 0 $((at + 4))"
			at=$((at + 0x1000))
		done
		printf '%s\n' 'mmap 1 u 20 0x10000 0x1000 0 //anon' 'sample 3 u 20 20 0 0x10004'
	} | forge > kvmprof.data
	same "$(kvmprof script --symfs root -G -F ip,sym,dso 2> errors | tr -s ' ')" \
		' 10004 old (/tmp/perf-10.map)' ' 11004 JS:*with blanks (a, b) x.js:1 (/tmp/perf-10.map)' ' 12004 long (/tmp/perf-10.map)' \
		' 13004 inner (/tmp/perf-10.map)' ' 14004 long (/tmp/perf-10.map)' ' 15004 long (/tmp/perf-10.map)' \
		' 16004 old (/tmp/perf-10.map)' ' 17004 [unknown] (/tmp/perf-10.map)' ' 10004 other (/tmp/perf-20.map)'
	contains "$(cat errors)" "/tmp/perf-10.map does not list all"
}

@test "an address that a JIT's map gives to two functions has neither's name" {
	mkdir -p root/tmp
	printf '%s\n' '1000 100 first' '1080 100 second' '1200 100 outer' '1240 10 inner' '1400 10 again' '1400 20 again' > root/tmp/perf-10.map
	{ echo 'mmap 1 u 10 0x1000 0x1000 0 //anon'; printf 'sample 2 u 10 10 0 %s\n' 0x107f 0x1080 0x10ff 0x1100 0x1244 0x1250 0x1404; } | forge > kvmprof.data
	same "$(rows symbol --symfs root)" 1,0x1080 1,0x10ff 1,0x1244 1,again 1,first 1,outer 1,second
	contains "$(cat rows.err)" "lists several functions at one address"
}

@test "a JIT's code is named from its jitdump file" {
	needs_recording
	kvmprof record -- node --perf-prof -e 'function hot(n) { let s = 0; while (n--) s = (s * 31 + n) | 0; return s }
		for (const end = Date.now() + 500; Date.now() < end;) hot(1e5)'
	rm jit-*.dump
	holds "$(count symbol '.*hot .*') > 50"
}

@test "a map that went through an editor gives the same rows, and one that cannot be used says why" {
	mkdir -p root/tmp
	printf '%s\n' 'mmap 1 u 10 0x1000 0x1000 0 //anon' 'sample 2 u 10 10 0 0x10a4' 'sample 2 u 10 10 0 0x1f00' | forge > kvmprof.data
	printf '\xef\xbb\xbf\r\n  0X10A0\t10  my function \r\n\r\n1f00 1 last' > root/tmp/perf-10.map
	same "$(rows symbol --symfs root)" 1,last '1,my function'
	printf '10a0 10 first\nthe rest of a name\n' > root/tmp/perf-10.map
	same "$(rows symbol --symfs root)" 1,0x1f00 1,first
	contains "$(cat rows.err)" "line 2 is not START SIZE NAME"
	iconv -t UTF-16 <<< '10a0 10 first' > root/tmp/perf-10.map
	same "$(count symbol first --symfs root)" 0
	contains "$(cat rows.err)" UTF-16
	rm root/tmp/perf-10.map
	same "$(rows dso --symfs root)" 2,//anon
	contains "$(cat rows.err)" "there is no root/tmp/perf-10.map"
}

@test "this machine's maps never name another host's code, nor a guest's" {
	local pid=$((4194304 + $$))
	mkdir -p gm/30/tmp
	echo '1000 100 in_guest' > "gm/30/tmp/perf-$pid.map"
	echo '1000 100 here' > "/tmp/perf-$pid.map"
	printf '%s\n' "mmap 1 u $pid 0x1000 0x1000 0 //anon" "sample 2 u $pid $pid 0 0x1004" > script
	forge < script > here.data
	forge host=elsewhere < script > there.data
	{ echo inside 0; cat script; } | forge guest=30 > guest.data
	{ rows symbol -i here.data; rows symbol -i there.data; rows symbol -i guest.data; rows symbol -i guest.data --guestmount gm; } > all
	rm "/tmp/perf-$pid.map"
	same "$(cat all)" 1,here 1,0x1004 1,0x1004 1,in_guest
}

@test "a container's programs and JIT map are named after it has gone, under its inner pid" {
	needs_recording
	kvmprof record -- unshare -mpf --mount-proc sh -c 'exec < "$0"; mount -t tmpfs none /tmp; cd /tmp
		cat > inside; chmod +x inside; ./inside 400; exec node --perf-basic-prof -e "$1"' "$SUBJECT" \
		'function hot(n) { let s = 0; while (n--) s = (s * 31 + n) | 0; return s }
		for (const end = Date.now() + 500; Date.now() < end;) hot(1e5)'
	holds "$(count dso,symbol inside,three_parts) > 100 && $(count dso,symbol 'perf-[0-9]+.map,.*hot .*') > 50"
	same "$(count dso,symbol 'inside,0x.*')" 0
}

@test "a file is found through another process in its recorded namespace, and only in that namespace" {
	needs_recording
	mkdir box
	unshare -m sh -c 'mount -t tmpfs none box; cp "$0" box/inside; touch ready; exec sleep 60' "$SUBJECT" 3>&- &
	await test -e ready
	await grep -qx sleep "/proc/$!/comm"
	local inode pid
	for inode in "$(stat -Lc %i "/proc/$!/ns/mnt")" 1; do
		{
			echo "comm 1 $! $! sleep"
			for pid in $! 4194305; do echo "record 1 $pid 16 0 4:$pid 4:$pid 8:6 $(printf '8:0 %.0s' {1..11}) 8:$inode"; done
			map_line 2 4194305 "$SUBJECT" "$BASE" | sed "s|$SUBJECT|$PWD/box/inside|"
			echo "sample 3 u 4194305 4194305 0 $(at work)"
		} | forge > kvmprof.data
		count symbol work >> counts
	done
	same "$(cat counts)" 1 0
}

@test "the vdso is named in 64-bit and 32-bit processes, whatever offset its map claims" {
	needs_recording
	local start end
	IFS='- ' read -r start end _ < <(grep -F '[vdso]' /proc/$$/maps)
	dd if=/proc/$$/mem of=vdso bs=4096 skip=$((0x$start / 4096)) count=$(((0x$end - 0x$start) / 4096))
	printf '%s\n' 'mmap 1 u 10 0x7f0000000000 0x4000 0x7f0000000000 [vdso]' \
		"sample 2 u 10 10 0 $((0x7f0000000000 + 0x$(nm -D vdso | awk '/__vdso_getcpu/ { print $1 }')))" | forge release="$(uname -r)" > kvmprof.data
	same "$(rows dso,symbol)" '1,[vdso],__vdso_getcpu'

	# The program finds the vdso's entry for system calls in its auxiliary vector, and calls getpid through it.
	gcc -m32 -nostdlib -static -x assembler -o narrow - <<- 'END'
		.globl _start
		_start: pop %eax; cmp $32, %eax; jne _start; pop %edi; mov $2000000, %esi
		again: mov $20, %eax; call *%edi; dec %esi; jnz again
		mov $1, %eax; xor %ebx, %ebx; call *%edi
	END
	./narrow || skip "this kernel runs no 32-bit programs"
	kvmprof record -g -- ./narrow
	frames | awk '{ all += $NF; named += /(^|;)__kernel_vsyscall[; ]/ * $NF } END { print named, "of", all; exit named < 100 }'
}

@test "a stripped file is named from a debug file by build id or by its link, but not from another build's" {
	local id place
	for id in sha1 none; do
		gcc -g -Wl,--build-id=$id "$ROOT/tests/tools/subject.c" -o program
		gcc -g -O1 -Wl,--build-id=$id "$ROOT/tests/tools/subject.c" -o other
		sample_of program
		objcopy --only-keep-debug program program.dbg
		objcopy --strip-all --add-gnu-debuglink=program.dbg program
		id=$(build_id_of program)
		for place in "$PWD/program.dbg" "$PWD/.debug/program.dbg" "/usr/lib/debug$PWD/program.dbg" \
			${id:+"/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"}; do
			rm -rf root
			install -D program "root$PWD/program"
			install -D other "root$place"
			same "$(count symbol '0x.*' --symfs root)" 1
			install program.dbg "root$place"
			same "$(rows symbol,srcline --symfs root)" "1,work,$(addr2line -s -e program.dbg "$(address_of program.dbg work)")"
		done
	done
}

@test "a function keeps its exported name, without a version, when its debug file is found" {
	cat > library.c <<- 'END'
		static int __inner_alias(int x) { return x + 1; }
		extern int plain(int) __attribute__((weak, alias("__inner_alias")));
		int newest(int x) { return x + 2; }
		__asm__(".symver newest, versioned@@V2");
	END
	echo 'V2 { global: plain; versioned; local: *; };' > versions
	gcc -g -shared -fpic -Wl,--build-id,--version-script=versions -o library.so library.c
	forge > kvmprof.data <<- END
		$(map_line 1 10 library.so "$BASE")
		sample 2 u 10 10 0 $((BASE + $(address_of library.so plain)))
		sample 2 u 10 10 0 $((BASE + $(address_of library.so newest)))
	END
	same "$(rows symbol)" 1,plain 1,versioned
	strip library.so
	same "$(rows symbol)" 1,plain 1,versioned
}

@test "MiniDebugInfo names the local functions, beside those that the file exports" {
	cp "$ROOT/build/tools/first.so" library.so
	{
		map_line 1 10 library.so "$BASE"
		for name in run in_first; do echo "sample 2 u 10 10 0 $((BASE + $(address_of library.so $name)))"; done
	} | forge > kvmprof.data
	objcopy --only-keep-debug library.so mini
	objcopy -S -K in_first mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz library.so
	same "$(rows symbol)" 1,in_first 1,run
}

@test "DWARF that dwz has shared between files is used if the shared file is there" {
	mkdir shared
	cp "$ROOT/build/tools/inlined" one
	cp one two
	dwz -m "$PWD/shared/common" one two
	{ map_line 1 10 one "$BASE"; echo "sample 2 u 10 10 0 $((BASE + $(address_of one _ZN6shapes5outerEi) + 16))"; } | forge > kvmprof.data
	same "$(frames --inline)" 'shapes::outer;shapes::middle;shapes::Box<int>::spin 1'
	rm shared/common
	mkfifo shared/common
	same "$(frames --inline)" 'shapes::outer 1'
}

# usage: start_copy     Runs ./program, a copy of the subject, with a copy of the C library.
start_copy() {
	cp "$SUBJECT" program
	cp "$(gcc -print-file-name=libc.so.6)" .
	LD_LIBRARY_PATH=$PWD ./program 60000 3>&- &
	await grep -q "$PWD/libc.so.6" "/proc/$!/maps"
}

# usage: update FILE     Puts another file in its place, as a package manager does.
update() {
	cp "$ROOT/build/tools/toucher" new
	mv new "$1"
}

@test "a program and a library that an update has replaced are named from the process that still maps them" {
	needs_recording
	start_copy
	local pid=$! name
	{
		echo "comm 1 $pid $pid program"
		map_line 1 $pid program "$BASE"
		map_line 1 $pid libc.so.6 $((2 * BASE)) | sed 's/libc.so.6/&%20(deleted)/'
		echo "sample 2 u $pid $pid 0 $(at work)"
		echo "sample 2 u $pid $pid 0 $((2 * BASE + 0x$(nm -D libc.so.6 | awk '$3 ~ /^abort@/ { print $1 }')))"
	} | forge > kvmprof.data
	for name in program libc.so.6; do update $name; done
	same "$(rows symbol)" 1,abort 1,work
	kill $pid
	wait $pid || true
	same "$(count symbol '0x.*')" 2
	contains "$(cat rows.err)" "libc.so.6 was deleted or replaced while it ran"
}

@test "a recording keeps the names of a replaced program, even one that ends before the recording does" {
	needs_recording
	start_copy
	local pid=$!
	update program
	kvmprof record -q -a -- sh -c 'until ls -l /proc/$PPID/fd | grep -q "program (deleted)"; do
		[ $((i += 1)) -lt 100 ] || break; sleep 0.1; done; sleep 0.3; kill $0' $pid
	holds "$(count dso,symbol 'program.*,(one_part|three_parts)') > 0"
	same "$(count dso,symbol 'program.*,0x.*')" 0
}

@test "debuginfod hears of a guest's build ids only with --guest-debuginfod" {
	local id
	id=$(build_id_of "$SUBJECT")
	install -D "$SUBJECT" "server/buildid/$id/executable"
	{
		echo inside 0
		map_line 1 10 "$SUBJECT" "$BASE" | sed "s|$SUBJECT|/opt/tenant|"
		echo "sample 2 u 10 10 0 $(at work)"
	} | forge guest=30 > kvmprof.data
	export DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/asked
	same "$(count symbol work)" 0
	[ ! -e "asked/$id" ]
	same "$(count symbol work --guest-debuginfod)" 1
	[ -e "asked/$id" ]
}

@test "Android's libraries are looked for in the app's build and in the NDK" {
	install -D "$SUBJECT" libs/x86_64/libapp.so
	install -D "$SUBJECT" apk/libs/armeabi-v7a/libapp.so
	install -D "$SUBJECT" ndk/platforms/android-21/arch-arm/usr/lib/libc.so
	{
		map_line 1 10 "$SUBJECT" "$BASE" '' | sed "s|$SUBJECT|/data/app-lib/org.example-1/libapp.so|"
		map_line 1 20 "$SUBJECT" "$BASE" '' | sed "s|$SUBJECT|/system/lib/libc.so|"
		printf "sample 2 u %s 0 $(at work)\n" '10 10' '20 20'
	} | forge host=phone > kvmprof.data
	export NDK_ROOT=$PWD/ndk APP_PLATFORM=android-21
	same "$(count symbol work)" 0
	same "$(APP_ABI=x86_64 rows dso,symbol | grep work)" 1,libapp.so,work
	same "$(APP_ABI=armeabi-v7a APK_PATH=apk rows dso,symbol)" 1,libapp.so,work 1,libc.so,work
}

@test "buildid-cache keeps a program for reports after it has changed, where perf finds it too" {
	cp "$SUBJECT" program
	sample_of program
	local entry
	entry="$(build_id_of program) $PWD/program"
	same "$(kvmprof buildid-cache --missing kvmprof.data)" "$entry"
	kvmprof buildid-cache --add program
	same "$(kvmprof buildid-cache --list --missing kvmprof.data)" "$entry"
	same "$(perf buildid-cache --list)" "$entry"
	cat "$ROOT/build/tools/toucher" > program
	same "$(rows symbol)" 1,work
	contains "$(perf script -G -i kvmprof.data)" work+0x0
	refused 1 "is not in the cache" buildid-cache --remove program
	kvmprof buildid-cache --add program --buildid-dir elsewhere
	kvmprof buildid-cache --purge program
	same "$(count symbol work)" 0
	same "$(PERF_BUILDID_DIR=elsewhere kvmprof buildid-cache -l)" "$(build_id_of program) $PWD/program"
}

@test "perf's cache is read and emptied, with a debug file, and in its old form" {
	local id
	cp "$SUBJECT" program
	id=$(build_id_of program)
	sample_of program
	objcopy --only-keep-debug program program.dbg
	strip program
	perf buildid-cache --add program
	same "$(count symbol work)" 0
	kvmprof buildid-cache --add program.dbg
	rm program
	same "$(rows symbol)" 1,work
	kvmprof buildid-cache --purge-all
	same "$(find .debug ! -type d)" ''
	install -D "$SUBJECT" ".debug/old/$id"
	ln -s "../../old/$id" ".debug/.build-id/${id:0:2}/${id:2}"
	same "$(rows symbol)" 1,work
}

@test "buildid-cache says what is wrong with a file, and goes on with the others" {
	gcc -Wl,--build-id=none "$ROOT/tests/tools/subject.c" -o bare
	echo text > notes
	run -1 kvmprof buildid-cache --add "bare,notes,missing,$SUBJECT" --list
	contains "$output" "bare has no build id"
	contains "$output" "notes: not an ELF file"
	contains "$output" "missing: No such file"
	contains "$output" "$(build_id_of "$SUBJECT") $SUBJECT"
	refused 2 "say what to do" buildid-cache
}
