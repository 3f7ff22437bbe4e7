#!/usr/bin/env bats
# What a recording holds, and what it must not. The VMs are QEMUs that run only their firmware, which prints to a
# port, and libvirt's test driver knows them as domains. CPU 2 is the recorded VM's, and CPU 0 the other tenant's.
# shellcheck disable=SC2016 # The lab expands them.
load lab

UUID=11111111-2222-3333-4444-555555555555

setup_file() {
	cat > "$LAB/node.xml" <<- END
		<node><domain type='kvm' xmlns:test='http://libvirt.org/schemas/domain/test/1.0'>
		  <name>ours</name><uuid>$UUID</uuid><memory>1024</memory><os><type>hvm</type></os><test:runstate>5</test:runstate>
		</domain></node>
	END
	# The other tenant is a clone with the same hardware UUID.
	cat > "$LAB/tenants.bash" <<- 'END'
		uuid=$1 ours=/sys/fs/cgroup/machine/qemu-1-ours.libvirt-qemu theirs=/sys/fs/cgroup/machine/qemu-2-secret.libvirt-qemu
		start() {
			(echo $BASHPID > "$1/cgroup.procs"; exec taskset -c "$2" "${@:3}")
		}
		boot() {
			rm -f "$3.text"
			start "$1" "$2" qemu-system-x86_64 -enable-kvm -m 32 -nodefaults -display none -name "guest=$3" -uuid "$uuid" \
				-daemonize -pidfile "$3.pid" -debugcon "file:$3.text" -global isa-debugcon.iobase=0x402
			until grep -q 'No bootable' "$3.text"; do sleep 0.2; done
		}
		clean_up() {
			echo 1 > $ours/cgroup.kill
			echo 1 > $theirs/cgroup.kill
		}
		mkdir -p $ours/emulator $theirs
		cp "$(command -v sha1sum)" secret-helper; cp secret-helper serves-ours; cp secret-helper rival-of-ours
		trap clean_up EXIT
		start $theirs 0 ./secret-helper /dev/zero &
		start $theirs 2 nice ./rival-of-ours /dev/zero &
		taskset -c 1 kvmprof record --connect test:///out/node.xml --domain ours --exits --all-cgroups --no-guest-memory \
			-o tenants.data 2> /out/tenants.log &
		recorder=$!
		until [ -e tenants.data ]; do kill -0 $recorder; sleep 0.1; done
		boot $theirs 0 secret-vm &
		other=$!
		boot $ours/emulator 2 ours
		wait $other
		head -c 50M /dev/zero | start $ours/emulator 1 ./serves-ours > /dev/null
		kill -INT $recorder
		wait $recorder
		cp tenants.data ours.pid secret-vm.pid /out/
		chmod a+r /out/*.pid
	END
	lab "rm -f tenants.data; bash -e /out/tenants.bash $UUID"
	export TENANTS=$LAB/tenants.data
}

@test "a recording of one domain has no other process's name, file or cgroup" {
	run -1 grep -a -c -E 'secret|/bin/grep|/bin/sleep' "$TENANTS"
	same "$(rows vm -i "$TENANTS" | cut -d, -f2)" ours
	same "$(rows cgroup --comms qemu-system-x86,serves-ours -i "$TENANTS" | cut -d, -f2)" /machine/qemu-1-ours.libvirt-qemu/emulator
	perf script -i "$TENANTS" --show-mmap-events -F pid > perf.txt
	grep -o 'PERF_RECORD_MMAP2 [0-9]*' perf.txt | cut -d' ' -f2 | sort -u > mapped
	same "$(cat mapped)" "$(rows pid -i "$TENANTS" | cut -d, -f2 | grep -x -f mapped)"
	grep -x "$(cat "$LAB/ours.pid")" mapped
}

@test "a VM that starts during the recording has its hypervisor's files, for perf too" {
	holds "$(count dso qemu-system-x86_64 -i "$TENANTS") > 5"
	same "$(count pid,mode,dso "$(cat "$LAB/ours.pid"),host-user,\[unknown\]" -i "$TENANTS")" 0
	perf report -i "$TENANTS" --stdio --sort dso > perf.txt 2> perf.err
	grep qemu-system-x86 perf.txt
	run -1 grep 'out of order' perf.err
}

@test "what a vCPU waited behind keeps its name, and no path" {
	kvmprof stat report -i "$TENANTS" --format json | jq -r '.vcpus[].behind[].name' > behind
	grep -x rival-of-ours behind
	run -1 grep -a -c /rival-of-ours "$TENANTS"
}

@test "a process in a VM's cgroup counts as that VM's" {
	holds "$(count vm,comm,dso ours,serves-ours,serves-ours -i "$TENANTS") > 10"
	same "$(count vm,comm '-,.*' -i "$TENANTS")" 0
}

@test "what a guest writes to a port is stored only on request, unless it is a test program" {
	perf script -i "$TENANTS" -F event,trace | grep 'pio_write at 0x402' > perf.txt
	same "$(grep -o 'val 0x[0-9a-f]*' perf.txt | sort -u)" 'val 0x0'
	kvmprof script -i "$TENANTS" --event kvm:kvm_pio > ours.txt
	same "$(grep -o ' val [^ ]*' ours.txt | sort -u)" ' val [withheld]'
	recorded 'kvmprof stat record --io-values -- sh -c "qemu-system-x86_64 -enable-kvm -m 32 -nodefaults -display none \
		-debugcon file:asked.text -global isa-debugcon.iobase=0x402 & until grep -sq SeaBIOS asked.text; do sleep 0.2; done; kill \$!"'
	contains "$(kvmprof script --event kvm:kvm_pio | sed -n 's/.*write at 0x402.* val 0x//p' | xxd -r -p)" SeaBIOS
	recorded 'kvmprof stat record -- exiter count 3'
	kvmprof script --event kvm:kvm_pio > ours.txt
	same "$(grep -c 'at 0x510 .* val 0x0' ours.txt)" 9
}

@test "a domain that never runs here fails the recording" {
	run -1 lab 'kvmprof record --connect test:///out/node.xml --domain ours --no-guest-memory --duration 0.2'
	contains "$output" "no KVM process on this host ran that domain"
}

@test ":u and :k apply to a guest's own modes" {
	local pid
	pid=$(guest_pid db)
	while_running "$pid" "kvmprof record -B -p $pid -e cpu-clock:u,cpu-clock:k --duration 2"
	same "$(rows event,mode --guest | cut -d, -f2-)" cpu-clock:k,guest-kernel cpu-clock:u,guest-user
	same "$(count event,mode 'cpu-clock:u,host-kernel|cpu-clock:k,host-user')" 0
}

@test "perf kvm names a guest's kernel and modules from our recording" {
	local pid
	pid=$(guest_pid db)
	while_running "$pid" "kvmprof record -B --no-stacks -p $pid --duration 2"
	perf kvm --guest --guestmount "$LAB/guestmount" report -i kvmprof.data --stdio > perf.txt
	grep chacha_permute perf.txt
	grep wp512_process_buffer perf.txt
}
