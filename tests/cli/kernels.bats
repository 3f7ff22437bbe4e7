#!/usr/bin/env bats
# Naming kernels: the host's and several guests', from kallsyms, vmlinux and module files.
load ../helpers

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

@test "A2, A4, A6: each guest is named from its own directory, whatever mode its samples claim" {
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

@test "A1: machines are listed in pid order, from the host" {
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

@test "A3: a guest without a directory falls back to the default guest, and keeps its row" {
	two_guests
	guest_root gm/200 web 81
	kallsyms default 81 > symbols
	same "$(rows machine,symbol --guestmount gm --guestkallsyms symbols --symbols web_read,default_read)" \
		1,guest/200,web_read 1,guest/30,default_read
}

@test "A4: a broken directory costs only its own guest's names" {
	two_guests
	guest_root gm/200 web 81
	mkdir -p gm/30/proc
	mkfifo gm/30/proc/kallsyms
	kallsyms default 81 > symbols
	same "$(rows machine,symbol --guest --guestmount gm --guestkallsyms symbols | grep _read)" 1,guest/200,web_read
	contains "$(cat rows.err)" "gm/30/proc/kallsyms is not a regular file"
}

@test "A4: a link in a guest's root does not lead out of it" {
	two_guests
	mkdir -p gm/30/proc
	kallsyms secret 81 > outside
	ln -s "$PWD/outside" gm/30/proc/kallsyms
	same "$(count symbol 'secret.*' --guestmount gm)" 0
	ln -sf ../../../outside gm/30/proc/kallsyms
	same "$(count symbol 'secret.*' --guestmount gm)" 0
}

@test "B1, B4: symbols from another boot follow the recorded anchor and module map" {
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

@test "B1: a map from 0 to 0 covers everything, and a later map replaces an earlier one" {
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

@test "B3: this machine's kallsyms is not used for a recording of another kernel" {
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

@test "B3: a vmlinux is found by its build id, slid, and refused for another build" {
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

@test "A3: --guestvmlinux takes its slide from --guestkallsyms" {
	build_vmlinux vmlinux
	kallsyms db 9a > symbols
	echo "sample 1 gk 30 31 0 0xffffffff9a000100" | forge > kvmprof.data
	same "$(rows symbol --guestvmlinux vmlinux --guestkallsyms symbols)" 1,idle
}

@test "B4: a module is named from its file under lib/modules, however that is compressed" {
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
	two_guests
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

@test "B2: a file that is not usable kallsyms is named for what it is" {
	two_guests
	kallsyms web 81 | sed 's/^[0-9a-f]*/0000000000000000/' > zeros
	{ echo "root@web:~# cat /proc/kallsyms"; kallsyms web 81; } > prompt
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
