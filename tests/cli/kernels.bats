#!/usr/bin/env bats
# Naming kernels: the host's and several guests', from kallsyms, vmlinux and module files.
# bats file_tags=reading
load ../helpers
load ../bytes

# usage: kallsyms PREFIX TOP     A kernel at 0xffffffffTOP000000, and a module at 0xffffffffc0TOP0000.
kallsyms() {
	cat <<- END
		0000000000000000 A fixed_percpu_data
		ffffffff${2}000000 T $1_start
		ffffffff${2}000000 T _stext
		ffffffff${2}000000 T _text
		ffffffff${2}000100 t $1_read
		ffffffff${2}000200 T $1_write
		ffffffff${2}000300 T _etext
		ffffffff${2}100000 D $1_data
		ffffffffc0${2}0100 t $1_xmit	[virtio_net]
		ffffffffc0${2}0000 t $1_poll	[virtio_net]
		ffffffffc0${2}1000 d $1_table	[virtio_net]
	END
}

modules() {
	echo "virtio_net 8192 0 - Live 0xffffffffc0${1}0000 (E)"
}

# usage: guest_root DIR PREFIX TOP
guest_root() {
	mkdir -p "$1/proc"
	kallsyms "$2" "$3" > "$1/proc/kallsyms"
	modules "$3" > "$1/proc/modules"
}

two_guests() {
	forge > kvmprof.data <<- 'END'
		sample 1 gk 200 201 0 0xffffffff81000110
		sample 2 gu 200 201 0 0xffffffff81000210
		sample 3 gk 200 201 0 0xffffffffc0810104
		sample 4 gk 200 201 0 0x401000
		sample 5 gk 30 31 0 0xffffffff81000110
		sample 6 k 30 31 0 0xffffffff81000110
	END
}

@test "each guest is named from its own directory, whatever mode its samples claim" {
	two_guests
	guest_root gm/200 web 81
	guest_root gm/30 db 81
	kallsyms host 81 > host.kallsyms
	same "$(rows machine,mode,dso,symbol --guestmount gm --kallsyms host.kallsyms)" \
		'1,guest/200,guest-kernel,[guest.kernel.kallsyms],web_read' \
		'1,guest/200,guest-kernel,[guest.kernel.kallsyms],web_write' \
		'1,guest/200,guest-kernel,[virtio_net],web_xmit' \
		'1,guest/200,guest-user,[unknown],0x401000' \
		'1,guest/30,guest-kernel,[guest.kernel.kallsyms],db_read' \
		'1,host,host-kernel,[kernel.kallsyms],host_read'
}

@test "machines are listed in pid order, from the host" {
	two_guests
	same "$(kvmprof info --format json | jq -c '[.machines[].pid]')" '[-1,30,200]'
}

@test "the host's symbols never name a guest's addresses, nor a guest's the host's" {
	two_guests
	kallsyms some 81 > symbols
	same "$(count machine,symbol 'guest.*some.*' --kallsyms symbols)" 0
	contains "$(cat rows.err)" "guest/200: there are no symbols for its kernel"
	same "$(count machine,symbol 'host,some.*' --guestkallsyms symbols)" 0
}

@test "a guest without a directory falls back to the default guest, and keeps its row" {
	two_guests
	guest_root gm/200 web 81
	kallsyms default 81 > symbols
	same "$(rows machine,symbol --guestmount gm --guestkallsyms symbols --symbols web_read,default_read)" \
		1,guest/200,web_read 1,guest/30,default_read
}

@test "a broken directory costs only its own guest's names" {
	two_guests
	guest_root gm/200 web 81
	mkdir -p gm/30/proc
	mkfifo gm/30/proc/kallsyms
	kallsyms default 81 > symbols
	same "$(rows machine,symbol --guest --guestmount gm --guestkallsyms symbols | grep _read)" 1,guest/200,web_read
	contains "$(cat rows.err)" "gm/30/proc/kallsyms is not a regular file"
}

@test "a link in a guest's root does not lead out of it" {
	two_guests
	mkdir -p gm/30/proc
	kallsyms secret 81 > outside
	ln -s "$PWD/outside" gm/30/proc/kallsyms
	same "$(count symbol 'secret.*' --guestmount gm)" 0
	ln -sf ../../../outside gm/30/proc/kallsyms
	same "$(count symbol 'secret.*' --guestmount gm)" 0
}

@test "symbols from another boot follow the recorded anchor and module map" {
	forge > kvmprof.data <<- 'END'
		mmap 0 gk 30 0xffffffff9a000000 0x300 0xffffffff9a000000 [guest.kernel.kallsyms.30]_text
		mmap 0 gk 30 0xffffffffc0500000 0x2000 0 /lib/modules/x/virtio-net.ko.xz
		sample 1 gk 30 31 0 0xffffffff9a000000
		sample 2 gk 30 31 0 0xffffffff9a0002ff
		sample 3 gk 30 31 0 0xffffffff9a000300
		sample 4 gk 30 31 0 0xffffffffc0500010
		sample 5 gk 30 31 0 0xffffffffc0810010
	END
	guest_root gm/30 db 81
	same "$(rows dso,symbol --guestmount gm)" '1,[guest.kernel.kallsyms],db_start' '1,[guest.kernel.kallsyms],db_write' \
		'1,[unknown],0xffffffff9a000300' '1,[unknown],0xffffffffc0810010' '1,[virtio_net],db_poll'
}

@test "a map from 0 to 0 covers everything, and a later map replaces an earlier one" {
	forge > kvmprof.data <<- 'END'
		mmap 0 k -1 0 0 0 [kernel.kallsyms]_text
		sample 1 k 1 1 0 0xffffffff81000100
		mmap 2 k -1 0xffffffff85000000 0 0xffffffff85000000 [kernel.kallsyms]_stext
		sample 3 k 1 1 0 0xffffffff85000200
	END
	kallsyms host 81 | grep -v _etext > symbols
	same "$(rows dso,symbol --kallsyms symbols)" '1,[kernel.kallsyms],host_read' '1,[kernel.kallsyms],host_write'
}

@test "kallsyms of another boot, with no anchor to correct it, names nothing and says why" {
	forge > kvmprof.data <<- 'END'
		times 30
		sample 1 gk 30 31 0 0xffffffff81200110
		sample 2 gk 30 31 0 0xffffffff81000110
	END
	guest_root gm/30 db 81
	same "$(count symbol 'db.*' --guestmount gm)" 0
	contains "$(cat rows.err)" "is from another boot or kernel"
}

@test "this machine's kallsyms is not used for a recording of another kernel" {
	local address
	address=$(awk '$3 == "schedule" { print "0x" $1; exit }' /proc/kallsyms)
	((address)) || skip "/proc/kallsyms shows no addresses to this user"
	echo "sample 1 k 1 1 0 $address" | forge release="$(uname -r)" > kvmprof.data
	same "$(rows symbol)" 1,schedule
	echo "sample 1 k 1 1 0 $address" | forge release=1.2.3 > kvmprof.data
	same "$(rows symbol)" "1,$address"
}

build_vmlinux() {
	printf '%s\n' '.text' '.globl _text, _etext' '_text:' '.type boot, @function' 'boot: .fill 256' '.size boot, 256' \
		'.type idle, @function' 'idle: nop' '.fill 255' '.size idle, 256' '_etext:' > kernel.s
	gcc -g -nostdlib -static -Wl,-Ttext=0xffffffff81000000,-e,_text,--build-id kernel.s -o "$1"
}

@test "a vmlinux is found by its build id, slid, and refused for another build" {
	mkdir -p root/usr/lib/debug/boot
	build_vmlinux root/usr/lib/debug/boot/vmlinux-6.1.0-forged
	for id in "$(build_id_of root/usr/lib/debug/boot/vmlinux-*)" 1234; do
		forge > "$id.data" <<- END
			mmap 0 k -1 0xffffffff9a000000 0x200 0xffffffff9a000000 [kernel.kallsyms]_text $id
			sample 1 k 1 1 0 0xffffffff9a000100
		END
	done
	same "$(rows symbol,srcline -i "$(build_id_of root/usr/lib/debug/boot/vmlinux-*).data" --symfs root -v)" 1,idle,kernel.s:8
	contains "$(cat rows.err)" "looking for the kernel in root/boot/vmlinux"
	same "$(rows symbol -i 1234.data --vmlinux root/usr/lib/debug/boot/vmlinux-*)" 1,0xffffffff9a000100
	contains "$(cat rows.err)" "but 1234 was recorded"
}

@test "--guestvmlinux takes its slide from --guestkallsyms" {
	build_vmlinux vmlinux
	kallsyms db 9a > symbols
	echo "sample 1 gk 30 31 0 0xffffffff9a000100" | forge > kvmprof.data
	same "$(rows symbol --guestvmlinux vmlinux --guestkallsyms symbols)" 1,idle
}

@test "a module is named from its file under lib/modules, however that is compressed" {
	printf '%s\n' '.text' '.type first, @function' 'first: .fill 20' '.size first, 20' \
		'.section .init.text,"ax"' '.type setup, @function' 'setup: .fill 64' '.size setup, 64' \
		'.section .text.unlikely,"ax"' '.balign 16' '.type cold, @function' 'cold: .fill 8' '.size cold, 8' > module.s
	gcc -c module.s -o module.o
	forge > kvmprof.data <<- 'END'
		mmap 0 gk 30 0xffffffffc0500000 0x2000 0 [my_mod]
		sample 1 gk 30 31 0 0xffffffffc0500004
		sample 2 gk 30 31 0 0xffffffffc0500024
	END
	guest_root gm/30 db 81
	echo "Linux version 5.0 (builder)" > gm/30/proc/version
	mkdir -p gm/30/lib/modules/5.0/{kernel,source}
	echo junk > gm/30/lib/modules/5.0/source/my_mod.ko
	for packer in cat: gzip:.gz xz:.xz zstd:.zst; do
		rm -f gm/30/lib/modules/5.0/kernel/*
		"${packer%:*}" < module.o > "gm/30/lib/modules/5.0/kernel/my-mod.ko${packer#*:}"
		same "$(rows dso,symbol --guestmount gm)" '1,[my_mod],cold' '1,[my_mod],first'
	done
}

@test "a module whose size reaches over its neighbour does not take the neighbour's samples" {
	{ kallsyms db 81; printf 'ffffffffc0812000 t other_work\t[other]\n'; } > symbols
	printf '%s\n' "other 4096 0 - Live 0xffffffffc0812000" "virtio_net 65536 0 - Live 0xffffffffc0810000" > list
	printf 'sample 1 gk 30 31 0 %s\n' 0xffffffffc0812010 0xffffffffc0810110 | forge > kvmprof.data
	same "$(rows dso,symbol --guestkallsyms symbols --guestmodules list)" '1,[other],other_work' '1,[virtio_net],db_xmit'
}

@test "kallsyms and modules that went through a terminal or an editor give the same rows" {
	printf 'sample 1 gk 30 31 0 %s\n' 0xffffffff81000010 0xffffffff81000210 0xffffffffc0810104 | forge > kvmprof.data
	kallsyms web 81 > symbols
	modules 81 > list
	local clean
	clean=$(rows dso,symbol --guestkallsyms symbols --guestmodules list)
	contains "$clean" '[virtio_net],web_xmit'
	for edit in 's/$/\r/' 's/$/\r\r/' 's/$/\n/' 's/^/  /; s/$/ /' 's/\t/    /' 's/ffffffff[0-9a-f]*/\U&/' '1s/^/\xef\xbb\xbf/'; do
		same "$(rows dso,symbol --guestkallsyms <(sed "$edit" symbols) --guestmodules <(sed "$edit" list))" "$clean"
	done
	same "$(rows dso,symbol --guestkallsyms <(tac symbols | head -c -1) --guestmodules <(head -c -1 list))" "$clean"
}

# usage: samples_at PID ADDRESS...
samples_at() {
	printf "sample 1 gk $1 $(($1 + 1)) 0 %s\n" "${@:2}"
}

@test "a prompt above a list and a closing line below it are skipped, with a warning" {
	samples_at 30 0xffffffff81000010 0xffffffffc0810104 | forge > kvmprof.data
	guest_root gm/30 web 81
	sed -i -e '1i [sudo] password for admin: ' -e '$a Connection to 192.0.2.7 closed.' gm/30/proc/{kallsyms,modules}
	for flags in '--guestmount gm' '--guestkallsyms gm/30/proc/kallsyms --guestmodules gm/30/proc/modules'; do
		# shellcheck disable=SC2086 # Several flags.
		same "$(rows dso,symbol $flags)" '1,[guest.kernel.kallsyms],web_start' '1,[virtio_net],web_xmit'
		contains "$(cat rows.err)" 'gm/30/proc/kallsyms: line 1 and 1 more are not part of the list'
		contains "$(cat rows.err)" 'gm/30/proc/modules: line 1 and 1 more are not part of the list'
	done
}

@test "a function whose line is damaged has no name, and not that of the function before it" {
	samples_at 30 0xffffffff81000010 0xffffffff81000110 0xffffffff81000210 | forge > kvmprof.data
	for damage in 's/ web_read//' '/web_read/s/^/[  9.1] eth0: link up/' '/web_read/s/ t /\x00\x00/'; do
		same "$(rows symbol --guestkallsyms <(kallsyms web 81 | sed "$damage"))" 1,0xffffffff81000110 1,web_start 1,web_write
	done
}

@test "a name in kallsyms may have blanks and control bytes, and an assembler's label is no function" {
	samples_at 30 0xffffffff81000110 0xffffffff81000210 0xffffffffc0810090 0xffffffffc0810104 | forge > kvmprof.data
	{
		kallsyms web 81 | sed 's/web_read/<Heap as Alloc>::alloc/; s/web_write/write [clone .cold]/; s/web_xmit/x\x02 mit/'
		printf 'ffffffffc08100%s\t[virtio_net]\n' $'40 t .L14472\x021' $'80 t L0\x01' '88 t '
	} > symbols
	same "$(rows dso,symbol --guestkallsyms symbols)" '1,[guest.kernel.kallsyms],<Heap as Alloc>::alloc' \
		'1,[guest.kernel.kallsyms],write [clone .cold]' '1,[virtio_net],web_poll' '1,[virtio_net],x\x02 mit'
}

@test "a module's last function ends with its page, though the module's size counts data that lies elsewhere" {
	samples_at 30 0xffffffffc0810104 0xffffffffc0811010 0xffffffffc0822000 | forge > kvmprof.data
	echo 'virtio_net 131072 0 - Live 0xffffffffc0810000' > list
	for data in c0200000 c0828000; do
		same "$(rows dso,symbol --guestkallsyms <(kallsyms db 81 | sed "s/c0811000/$data/") --guestmodules list)" \
			'1,[unknown],0xffffffffc0811010' '1,[unknown],0xffffffffc0822000' '1,[virtio_net],db_xmit'
	done
}

# usage: mapped_kernel SIZE [LINE...]     The host and a guest at 0xffffffff9a000000, each with a sample.
mapped_kernel() {
	forge > kvmprof.data <<- END
		mmap 0 k -1 0xffffffff9a000000 $1 0xffffffff9a000000 [kernel.kallsyms]_text
		mmap 0 gk 30 0xffffffff9a000000 $1 0xffffffff9a000000 [guest.kernel.kallsyms.30]_text
		$(printf '%s\n' "${@:2}" 'sample 1 k 1 1 0 0xffffffff9a000110')
		sample 2 gk 30 31 0 0xffffffff9a000110
	END
}

@test "kallsyms is refused unless the recorded map ends at its _etext or _edata, or at a module as older perf has it" {
	{ kallsyms db 81; echo 'ffffffff81200000 D _edata'; } > symbols
	local size flags=(--kallsyms symbols --guestkallsyms symbols)
	for size in 0x300 0x200000 0x65ffffff; do
		mapped_kernel $size
		same "$(rows symbol "${flags[@]}")" 2,db_read
	done
	mapped_kernel 0x6000000 'mmap 0 k -1 0xffffffffa0000000 0x1000 0 [kvm]' 'mmap 0 gk 30 0xffffffffa0000000 0x1000 0 [xfs]'
	same "$(rows symbol "${flags[@]}")" 2,db_read
	for size in 0x2f0 0x310 0x200010; do
		mapped_kernel $size
		same "$(rows symbol "${flags[@]}")" 2,0xffffffff9a000110
		contains "$(cat rows.err)" "host: symbols is from another kernel: its code is 0x300 bytes long, and the recorded kernel's map $size."
		contains "$(cat rows.err)" "guest/30: symbols is from another kernel"
	done
}

# usage: large_kallsyms SEED SLIDE     16 MiB of functions of uneven sizes, SLIDE steps of 2 MiB above 0xffffffff81000000.
large_kallsyms() {
	awk -v state="$1" -v base=$((0x1000000 + $2 * 0x200000)) 'BEGIN {
		printf "ffffffff8%07x T _text\n", base
		for (at = 0; at < 2 ^ 24; at += 16 * (2 + state % 40)) {
			printf "ffffffff8%07x T function_%d\n", base + at, n++
			state = state * 16807 % 2147483647
		}
		printf "ffffffff8%07x T _etext\n", base + at
	}'
}

# usage: busy_guest PID KALLSYMS FUNCTIONS     Two samples in each of so many functions near its middle, one in the prologue.
busy_guest() {
	awk -v pid="$1" -v most="$3" 'NR > 20000 && NR % 7 == 0 && n++ < most {
		for (i = split("5 d", offsets); i; i--)
			print "sample 1 gk", pid, pid + 1, 0, "0x" substr($1, 1, 15) offsets[i]
	}' "$2"
}

@test "kallsyms of a boot 2 MiB away, or of another kernel at the same address, is refused though it covers every sample" {
	large_kallsyms 1 0 > right
	large_kallsyms 1 1 > shifted
	large_kallsyms 2 0 > other
	busy_guest 30 right 20 | forge > kvmprof.data
	same "$(count symbol 'function_.*' --guestkallsyms right)" 40
	same "$(count symbol 'function_.*' --guestkallsyms shifted)" 0
	contains "$(cat rows.err)" 'shifted is from another boot: the samples fit its functions -2 MiB from there'
	busy_guest 30 right 1000 | forge > kvmprof.data
	same "$(count symbol 'function_.*' --guestkallsyms right)" 2000
	same "$(count symbol 'function_.*' --guestkallsyms other)" 0
	contains "$(cat rows.err)" 'other is from another kernel'
}

@test "one kallsyms names several guests only where their samples show it to be theirs" {
	large_kallsyms 1 0 > symbols
	{ busy_guest 30 symbols 20; busy_guest 40 symbols 20; samples_at 50 0xffffffff81500009; } | forge > kvmprof.data
	same "$(count machine,symbol 'guest/[34]0,function_.*' --guestkallsyms symbols)" 80
	same "$(count machine,symbol 'guest/50,0x.*' --guestkallsyms symbols)" 1
	contains "$(cat rows.err)" 'guest/50: symbols is from one boot of one kernel, and may be guest/'
	samples_at 30 0xffffffff81500009 > script
	samples_at 50 0xffffffff81600009 | cat script - | forge > kvmprof.data
	same "$(count symbol 'function_.*' --guestkallsyms symbols)" 0
	samples_at 50 0xffffffff9a600009 | cat script - | forge > kvmprof.data
	same "$(count machine,symbol 'guest/30,function_.*' --guestkallsyms symbols)" 1
}

# usage: guest_note KIND < PAYLOAD     A note about guest 30.
guest_note() {
	cat > payload
	local size
	size=$(stat -c %s payload)
	little 6 65; little 2 $((40 + size))
	printf 'KVMPROF\0'; little 2 1; little 2 "$1"; little 4 30; little 8 0; little 4 "$size"; little 4 0
	cat payload
}

# usage: stored_kernel SOURCE RELEASE < SCRIPT     Guest 30's kernel is 0x300 bytes at 0xffffffff81000000, all in "stored".
stored_kernel() {
	forge pipe
	printf '\0\x80\x06stored\0' > table
	{ little 4 1; zstd -c table; } | guest_note 5
	{
		printf '%s\0' "$1" "$2"; little 8 0xffffffff81000000; little 8 0
		printf '\0'; little 8 0xffffffff81000000; little 8 0x300; little 2 0; little 4 1; little 4 0
	} | guest_note 6
}

@test "unmarked samples of a nested guest do not cost the outer guest the symbols that were read from it" {
	{ samples_at 30 0xffffffff81000110; echo times 30; samples_at 30 0xffffffff9a000110; } > script
	stored_kernel memory:/proc/kallsyms 6.1 < script > kvmprof.data
	same "$(rows symbol)" 30,0xffffffff9a000110 1,stored
	contains "$(cat rows.err)" '30 of 31 kernel samples lie outside its kernel, as those of a nested guest do'
	stored_kernel gm/30/proc/kallsyms 6.1 < script > kvmprof.data
	same "$(count symbol stored)" 0
}

@test "a guest's directory from another kernel gives way to the symbols in the recording" {
	samples_at 30 0xffffffff81000110 | stored_kernel memory:/proc/kallsyms 6.1 > kvmprof.data
	guest_root gm/30 db 9a
	same "$(rows symbol --guestmount gm)" 1,db_read
	echo 'Linux version 6.2 (builder)' > gm/30/proc/version
	same "$(rows symbol --guestmount gm)" 1,stored
	contains "$(cat rows.err)" 'is from the kernel 6.2, but 6.1 was recorded'
	rm gm/30/proc/version
	sed -i s/000300/000400/ gm/30/proc/kallsyms
	same "$(rows symbol --guestmount gm)" 1,stored
	contains "$(cat rows.err)" 'is from another kernel: its code is 0x400 bytes long'
}

# usage: boot_image VMLINUX VMLINUZ     An x86 vmlinuz, as far as its boot header says where the kernel is.
boot_image() {
	gzip < "$1" > payload
	printf '%s\n' '.org 0x1f1' '.byte 1' '.org 0x202' '.ascii "HdrS"' '.org 0x248' '.long 0, 2f - 1f' '.org 0x400' \
		'1: .incbin "payload"' '2:' | as -o image.o
	objcopy -O binary -j .text image.o "$2"
}

@test "a guest's kernel image is found where OSTree keeps it, and inside a unified kernel image" {
	build_vmlinux vmlinux
	boot_image vmlinux vmlinuz
	echo nop | as -o stub.o
	ld -m i386pep --subsystem 10 -e 0 stub.o -o stub.efi
	objcopy --add-section .linux=vmlinuz --change-section-vma .linux=0x142000000 stub.efi unified
	forge > kvmprof.data <<- END
		mmap 0 gk 30 0xffffffff9a000000 0x200 0xffffffff9a000000 [guest.kernel.kallsyms.30]_text $(build_id_of vmlinux)
		sample 1 gk 30 31 0 0xffffffff9a000100
	END
	for place in vmlinuz:boot/vmlinuz-6.1 vmlinuz:boot/ostree/fedora-1a2b/vmlinuz-6.1 vmlinuz:usr/lib/modules/6.1/vmlinuz \
		unified:usr/lib/modules/6.1/vmlinuz-virt.efi unified:boot/efi/EFI/Linux/1a2b-6.1.efi unified:efi/EFI/Linux/arch.efi; do
		rm -rf gm
		install -D "${place%:*}" "gm/30/${place#*:}"
		same "$(rows symbol --guestmount gm)" 1,idle
	done
	same "$(rows symbol --guestvmlinux unified)" 1,idle
	refused 1 'stub.efi: not an ELF file' report --guestvmlinux stub.efi
}

@test "a file that is not usable kallsyms is named for what it is" {
	two_guests
	kallsyms web 81 | sed 's/^[0-9a-f]*/0000000000000000/' > zeros
	printf '%s\n' "root@web:~# cat /proc/kallsyms" "cat: /proc/kallsyms: No such file or directory" > prompt
	kallsyms web 81 | iconv -t UTF-16 > wide
	modules 81 > list
	refused 1 "kernel.kptr_restrict" report --guestkallsyms zeros
	refused 1 "/bin/sh: this is an ELF file" report --kallsyms /bin/sh
	refused 1 "prompt: line 1 is not from /proc/kallsyms" report --guestkallsyms prompt
	refused 1 "UTF-16" report --guestkallsyms wide
	refused 1 "list: line 1 is not from /proc/kallsyms" report --guestkallsyms list
	refused 1 "zeros: line 1 is not from /proc/modules" report --guestmodules zeros
	refused 1 "larger than the limit" report --guestkallsyms /dev/zero
	refused 1 "list: not an ELF file" report --guestvmlinux list
	refused 1 "cannot open the directory nowhere" report --guestmount nowhere
}

@test "a disk's format is never guessed from its contents" {
	two_guests
	printf 'QFI\xfb' > disk.img
	refused 2 "add ,format=qcow2 or ,format=raw" report --guest-disk disk.img
	refused 2 "cannot open missing.qcow2" report --guest-disk missing.qcow2
}
