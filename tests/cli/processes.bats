#!/usr/bin/env bats
# Threads, maps, files, stacks and test-program guests.
# bats file_tags=reading
load ../helpers

@test "a rename holds from its time on, an exec drops the maps, and tid 0 is swapper" {
	forge > kvmprof.data <<- END
		comm 1 10 10 first
		$(map_line 2 10 "$SUBJECT" "$BASE")
		sample 3 u 10 10 0 $(at work)
		comm 4 10 10 second
		sample 5 u 10 10 0 $(at work)
		comm 6 10 10 third exec
		sample 7 u 10 10 0 $(at work)
		sample 8 k 0 0 1 0xffffffff81000000
	END
	same "$(rows comm,dso)" 1,first,subject 1,second,subject '1,swapper,[unknown]' '1,third,[unknown]'
}

@test "threads share maps, a child gets a copy, and a described process gets none" {
	forge > kvmprof.data <<- END
		comm 1 10 10 parent
		$(map_line 2 10 "$SUBJECT" "$BASE")
		fork 3 10 10 11 10
		fork 3 20 10 20 10
		fork 3 30 10 30 10 running
		mmap 4 u 10 $BASE 0x100000 0 //anon
		$(for task in '10 11' '20 20' '30 30'; do echo "sample 5 u $task 0 $(at work)"; done)
	END
	same "$(rows tid,comm,dso)" 1,11,parent,//anon 1,20,parent,subject '1,30,:30,[unknown]'
}

@test "a late sample keeps its thread, and a reused pid starts afresh" {
	forge > kvmprof.data <<- END
		comm 1 1 1 init
		comm 1 10 10 old
		$(map_line 2 10 "$SUBJECT" "$BASE")
		exit 3 10 10
		sample 4 u 10 10 0 $(at work)
		fork 5 10 1 10 1
		sample 6 u 10 10 0 $(at work)
		fork 7 40 99 40 1
		sample 8 u 40 40 0 $(at work)
	END
	same "$(rows comm,dso)" '1,:40,[unknown]' '1,init,[unknown]' 1,old,subject
}

@test "a thread whose pid was unknown joins its process" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		comm 2 -1 11 helper
		sample 3 u 10 11 0 $(at work)
	END
	same "$(rows pid,comm,symbol)" 1,10,helper,work
}

@test "the piece of a map behind a hole keeps its file offset" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		mmap 2 u 10 $(at one_part) 4 0 //anon
		sample 3 u 10 10 0 $(at one_part)
		sample 3 u 10 10 0 $(at one_part 4)
		sample 3 u 10 10 0 $(at main)
	END
	same "$(rows dso,symbol)" "1,//anon,$(printf 0x%x "$(at one_part)")" 1,subject,main 1,subject,one_part
}

@test "functions, PLT stubs and lines agree with binutils, whichever linker laid them out" {
	for flags in '-pie' '-no-pie' '-pie -fuse-ld=lld' '-pie -fcf-protection -Wl,-z,ibtplt,-z,now'; do
		read -ra words <<< "$flags"
		gcc -g -O1 -Wl,--build-id "${words[@]}" "$ROOT/tests/tools/subject.c" -o program
		local start=$BASE work stub
		[ "$flags" != -no-pie ] || start=0
		work=$(address_of program work)
		stub=0x$(objdump -d program | awk '/<clock@plt>:/ { print $1 }')
		{ map_line 1 10 program "$start"; printf 'sample 2 u 10 10 0 %s\n' $((start + work)) $((start + stub)); } | forge > kvmprof.data
		same "$(rows symbol,srcline)" '1,clock@plt,??:0' "1,work,$(addr2line -s -e program "$work")"
	done
}

@test "C++ and Rust names are demangled, and a stripped library still has its exports" {
	cat > library.c <<- 'END'
		int cxx(int x) __asm__("_ZN2ns3BoxIiE3getEi");
		int cxx(int x) { return x + 1; }
		int rust(int x) __asm__("_ZN4core3fmt5write17h0123456789abcdefE");
		int rust(int x) { return x + 2; }
		static __attribute__((used)) int hidden(int x) { return x + 3; }
	END
	gcc -shared -fPIC library.c -o library.so
	{
		map_line 1 10 library.so "$BASE"
		nm library.so | awk '/_ZN|hidden/ { print $1 }' | while read -r address; do echo "sample 2 u 10 10 0 $((BASE + 0x$address))"; done
	} | forge > kvmprof.data
	local hidden
	hidden=$(printf 0x%x "$(address_of library.so hidden)")
	strip library.so
	same "$(rows symbol)" "1,$hidden" 1,core::fmt::write '1,ns::Box<int>::get'
	contains "$(cat rows.err)" "library.so is stripped"
}

@test "a file that is missing, deleted or rebuilt gets one warning and no names" {
	cp "$SUBJECT" rebuilt
	forge > kvmprof.data <<- END
		$(map_line 1 10 rebuilt "$BASE" 00112233)
		mmap 1 u 20 $BASE 0x100000 0 /no/such/file
		mmap 1 u 30 $BASE 0x100000 0 $PWD/rebuilt%20(deleted)
		$(for pid in 10 10 20 30; do echo "sample 2 u $pid $pid 0 $(at work $pid)"; done)
	END
	same "$(count symbol '0x.*')" 4
	same "$(wc -l < rows.err)" 3
	contains "$(cat rows.err)" "rebuilt has another build id than the recorded 00112233"
	contains "$(cat rows.err)" "/no/such/file is missing"
	contains "$(cat rows.err)" "rebuilt was deleted"
}

@test "--symfs supplies the files of another machine" {
	mkdir -p root/opt
	cp "$SUBJECT" root/opt/app
	{ map_line 1 10 root/opt/app "$BASE" | sed "s|$PWD/root||"; echo "sample 2 u 10 10 0 $(at work)"; } | forge > kvmprof.data
	same "$(rows dso,symbol --symfs root)" 1,app,work
}

@test "markers switch the address space, and a return address counts for the call before it" {
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T handler' 'ffffffff81000200 T _etext' > host.syms
	sed s/handler/guest_fn/ host.syms > guest.syms
	forge > kvmprof.data <<- END
		comm 1 10 10 vmm
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 k 10 10 0 0xffffffff81000110 k 0xffffffff81000110 u $(at one_part) $(at main)
		sample 3 gk 10 10 0 0xffffffff81000110 k u
		sample 4 gk 10 10 0 0xffffffff81000110 gk 0xffffffff81000110 0xffffffff81000120 k 0xffffffff81000120
		sample 5 u 10 10 0 $(at work) $(at work) $(at main 1)
		sample 6 u 10 10 0 $(at main) u $(at main) $(at work 1) 0xfffffffffffff123 $(at work 1)
	END
	same "$(kvmprof report --format folded --kallsyms host.syms --guestkallsyms guest.syms)" \
		'host;vmm;work;one_part;handler 1' 'guest/10;[guest/10];guest_fn 1' \
		'guest/10;[guest/10];handler;guest_fn;guest_fn 1' 'host;vmm;main;work 1' 'host;vmm;[cut];work;main 1'
}

@test "a test program is named in either mode, sees later maps, and starts afresh at an exec" {
	forge release=6.12.0 > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 gk 10 11 0 $(at work)
		sample 3 gu 10 11 0 $(at main)
		$(map_line 4 10 "$SUBJECT" 0x7f0000000000)
		sample 5 gk 10 11 0 $((0x7f0000000000 + $(address_of "$SUBJECT" one_part)))
		comm 6 10 10 next exec
		sample 7 gk 10 10 0 $(at work)
	END
	same "$(rows machine,mode,symbol)" "1,guest/10,guest-kernel,$(printf 0x%x "$(at work)")" \
		1,guest/10,guest-kernel,one_part 1,guest/10,guest-kernel,work 1,guest/10,guest-user,main
}

@test "one sample in a kernel shows that a guest is not a test program, even with --guest-code" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		times 500
		sample 2 gu 10 11 0 $(at work)
		sample 3 gu 10 11 0 0xffffffff81000000
	END
	same "$(rows dso)" '501,[unknown]'
	same "$(rows dso --guest-code)" '501,[unknown]'
}

@test "a guest that mostly runs other code needs --guest-code, and data maps are not code" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		mmap 1 u 10 0x1000 0x2000 0x1000 $SUBJECT data
		sample 2 gk 10 11 0 $(at work)
		sample 3 gk 10 11 0 0x1100
	END
	same "$(rows dso)" '2,[unknown]'
	same "$(rows symbol --guest-code)" 1,0x1100 1,work
}

@test "the time of a hypervisor and its helpers is the host's, and is spent for its VM" {
	forge > kvmprof.data <<- 'END'
		comm 1 10 10 qemu
		comm 1 10 11 CPU%203/KVM
		comm 1 50 50 vhost-11
		comm 1 60 60 sshd
		sample 2 u 10 10 0 0x10
		sample 3 gk 10 11 0 0xffffffff81000000
		sample 4 k 10 11 0 0xffffffff81000000
		sample 5 k 50 50 0 0xffffffff81000000
		sample 6 u 60 60 0 0x10
	END
	same "$(rows comm,machine,vm,vcpu)" '1,CPU 3/KVM,guest/10,guest/10,3' '1,CPU 3/KVM,host,guest/10,3' \
		1,qemu,host,guest/10,- 1,sshd,host,-,- 1,vhost-11,host,guest/10,-
}

@test "buildid-list gives each machine's build ids, or only the sampled ones" {
	forge > kvmprof.data <<- END
		$(map_line 1 10 "$SUBJECT" "$BASE")
		mmap 1 u 10 0x1000 0x1000 0 /idle aabb
		mmap 1 gk 30 0xffffffff81000000 0x1000 0 [guest.kernel.kallsyms.30]_text ccdd
		sample 2 u 10 10 0 $(at work)
	END
	same "$(kvmprof buildid-list)" 'ccdd [guest/30] [guest.kernel.kallsyms]' "$(build_id_of "$SUBJECT") $SUBJECT" 'aabb /idle'
	same "$(kvmprof buildid-list --with-hits)" "$(build_id_of "$SUBJECT") $SUBJECT"
}
