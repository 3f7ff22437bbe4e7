# Helpers for tests in the emulated host, which setup_suite.bash boots. $LAB is its /out.
load ../helpers
load ../stacks

# usage: lab SCRIPT     Its kvmprof is the build under test. A sanitizer's reports go to /out.
lab() {
	local options=halt_on_error=1:exitcode=99:log_path=/out/report prelude=''
	[ "${BUILD:-build}" = build ] || prelude="export PATH=${ROOT@Q}/$BUILD:\$PATH {A,UB,T}SAN_OPTIONS=$options; "
	# GLib's own allocator passes blocks between threads in a way that TSan cannot see.
	[ "${BUILD:-}" != build/tsan ] || prelude+='export G_SLICE=always-malloc; '
	"$ROOT/tests/lab/lab" run "$LAB" "$prelude$1"
}

# A failed test gets a second try only if the emulator has crashed a guest, which is then booted anew.
retry_after_crash() {
	local crashed
	[ -z "${BATS_TEST_COMPLETED:-}" ] || return 0
	# shellcheck disable=SC2016 # The lab expands it.
	crashed=$(lab 'for log in /run/*.log; do guest "$(basename "$log" .log)" discard-if-crashed; done')
	[ -n "$crashed" ] || return 0
	echo "# the emulator crashed the guest $crashed" >&3
	export BATS_TEST_RETRIES=1
}

teardown() {
	retry_after_crash
}

# Linux uses only the first two, which are large enough. virtio-mem's are plugged in once its driver is loaded.
many_dimms() {
	local i flags='-m 256M,slots=140,maxmem=8G -monitor pipe:/run/monitor'
	for i in {1..130}; do
		flags+=" -object memory-backend-ram,id=m$i,size=$((i > 2 ? 2 : 128))M -device pc-dimm,memdev=m$i"
	done
	echo "$flags -object memory-backend-ram,id=more,size=256M -device virtio-mem-pci,memdev=more,requested-size=128M"
}

# usage: boot_command NAME
boot_command() {
	local node='-object memory-backend-ram,size=2G,id'
	case $1 in
	web) echo guest web 6.12 ;;
	db) echo guest db 6.1-cloud ;;
	doomed) echo guest doomed 6.1-cloud ;;
	pair) echo "QEMU_FLAGS='-smp 2' guest pair 6.12-cloud" ;;
	swapped) echo "(echo 0 > /sys/fs/cgroup/small/cgroup.procs; guest swapped 6.12-cloud)" ;;
	tiny) echo guest tiny 6.1-cloud tinyvmm ;;
	firecracker | crosvm) echo "TINYVMM_FLAGS='--layout $1 --id $1' guest $1 6.1-cloud tinyvmm" ;;
	dimms) echo "mkfifo /run/monitor.{in,out}; QEMU_FLAGS='$(many_dimms)' KERNEL_FLAGS=memhp_default_state=online guest dimms 6.1-cloud" ;;
	huge) echo "echo 160 > /proc/sys/vm/nr_hugepages; QEMU_FLAGS='-smbios type=1,uuid=0A1B2C3D-0000-4000-8000-000000000100 -M memory-backend=ram -m 320" \
		"-object memory-backend-memfd,id=ram,size=320M,hugetlb=on' guest huge 6.12-cloud" ;;
	untyped) echo "TINYVMM_FLAGS='--layout crosvm --id untyped' KERNEL_FLAGS=nokaslr guest untyped 6.1-cloud tinyvmm" ;;
	ubuntu) echo "TINYVMM_FLAGS='--id ubuntu' KERNEL_FLAGS=mitigations=auto guest ubuntu 6.1-fp tinyvmm" ;;
	microvm) echo "TINYVMM_FLAGS='--layout firecracker --id microvm' guest microvm 6.1-bare tinyvmm" ;;
	# QEMU 7.2 aborts at OVMF's writes to CR8, unless they exit, as they do without KVM's interrupt controller.
	uefi) echo "QEMU_FLAGS='-M q35,smm=off,kernel-irqchip=off -cpu host,kvm-asyncpf-int=off -bios /usr/share/ovmf/OVMF.fd' guest uefi 6.12-cloud" ;;
	terabyte) echo "QEMU_FLAGS='-M q35,max-ram-below-4g=256M -m 768M,slots=1,maxmem=1100G -cpu host,host-phys-bits=on' guest terabyte 6.1-cloud" ;;
	oldest) echo guest oldest 5.10 ;;
	newest) echo guest newest newest ;;
	new) echo guest new 6.12 libvirt ;;
	apps) echo SYSTEM_DISK=services MEMORY_MIB=1400 guest apps 6.12 libvirt ;;
	old) echo guest old 6.1-cloud libvirt ;;
	realtime) echo guest realtime 6.12-rt ;;
	big) echo "QEMU_FLAGS='-M q35 -m 5G -smp 2 -cpu host,la57=off' KERNEL_FLAGS='pti=on mitigations=auto' guest big 6.1" ;;
	shared) echo "QEMU_FLAGS='-object memory-backend-memfd,id=ram,size=512M,share=on -M memory-backend=ram'" \
		KERNEL_FLAGS=restrict-kallsyms guest shared 6.1-rt ;;
	numa) echo "QEMU_FLAGS='-m 4G -smp 2 $node=a $node=b -numa node,memdev=a,cpus=0 -numa node,memdev=b,cpus=1'" \
		guest numa 6.12-cloud ;;
	esac
}

# usage: guest_pid NAME [NEXT]     Boots the guest if no test has yet, and beside it one that is needed next.
# They are left stopped.
guest_pid() {
	local name script=''
	for name; do
		[ -s "$LAB/$name.pid" ] || script+="$(boot_command "$name") > /out/$name.pid & "
	done
	[ -z "$script" ] || lab "$script wait"
	grep . "$LAB/$1.pid"
}

# usage: while_running PIDS SCRIPT     Lets those guests run for the script, which must leave kvmprof.data.
while_running() {
	lab "trap 'kill -STOP $1' EXIT; rm -f kvmprof.data; kill -CONT $1; $2; cp kvmprof.data /out/"
	mv "$LAB/kvmprof.data" .
}

# usage: recorded SCRIPT
recorded() {
	lab "rm -f kvmprof.data; $1; cp kvmprof.data /out/"
	mv "$LAB/kvmprof.data" .
}

# usage: names_match_addr2line PROGRAM
# At least 99% of the guest samples must be named, each with the outermost function that addr2line gives.
names_match_addr2line() {
	kvmprof script -G --guest | awk '{ sub(/\+0x.*/, "", $(NF - 1)); print "0x" $(NF - 2), $(NF - 1) }' > samples.txt
	cut -d' ' -f1 samples.txt | addr2line -a -f -i -e "$1" |
		awk '/^0x/ { if (NR > 1) print name; line = 0; next } line++ % 2 == 0 { name = $0 } END { print name }' |
		paste -d' ' samples.txt - | awk '
			$2 != "[unknown]" { named++; sub(/\..*/, "", $2); if ($2 != $3 && wrong++ < 10) print "wrong:", $0 }
			END { print named + 0, "named and", wrong + 0, "wrong of", NR; exit wrong || NR < 200 || named < 0.99 * NR }'
}

# usage: is_named_and_followed NAME PID     For a guest that runs the workload.
is_named_and_followed() {
	while_running "$2" "kvmprof record -p $2 --duration 4"
	names_match_kallsyms "$1" "$LAB/guestmount/$2/proc/kallsyms"
	workload_is_followed "$1" workload
	same "$(kvmprof info --format json | jq -c '.dropped + .warnings')" '[]'
}
