#!/usr/bin/env bats
# Domains of a real libvirtd, which run from a real disk image, through each source of symbols.
load lab

setup() {
	enter_own_directory
	NEW=$(guest_pid new old) OLD=$(guest_pid old)
	export NEW OLD TRUTH=$LAB/guestmount
	export LIBGUESTFS_PATH=$ROOT/build/lab/appliance LIBGUESTFS_BACKEND_SETTINGS=force_tcg
}

taints() {
	lab "cat /run/libvirt/qemu/$1.xml" > status.xml || abort_test /dev/null
	grep -c "taint flag='custom" status.xml || true
}

# bats test_tags=gate
@test "--domain names a 6.1 and a 6.12 guest from memory with no taint, and takes no other VM" {
	local web
	web=$(guest_pid web)
	while_running "$NEW $OLD $web" "kvmprof record --domain new --domain \$(virsh -r domuuid old) --duration 5 --disk-time 0"
	names_match_kallsyms new "$TRUTH/$NEW/proc/kallsyms"
	names_match_kallsyms old "$TRUTH/$OLD/proc/kallsyms"
	same "$(rows vm | cut -d, -f2)" new old
	same "$(taints new) $(taints old)" '0 0'
}

@test "a domain is found by its id, and a wrong name lists the right ones" {
	same "$(lab "kvmprof list --connect qemu:///system --domain \$(virsh -r domid new) --format json" | jq -c '.[] | [.name, .memory_mib, .uuid != null]')" '["new",512,true]'
	run -1 lab 'kvmprof record --domain nwe'
	contains "$output" 'has no domain "nwe" (did you mean "new"?); it has'
	contains "$output" new
	run -1 lab 'kvmprof record --connect "qemu:///system?socket=/run/work/none" --domain new'
	contains "$output" "cannot connect to libvirt"
}

@test "list names a disk that cannot be read, and does not wait for each guest on a libvirt that hangs" {
	local uuid
	uuid=$(lab 'virsh -r domuuid new')
	cat > "$LAB/network.xml" <<- END
		<node><domain type='test'><name>new</name><uuid>$uuid</uuid><memory>8192</memory><os><type>hvm</type></os>
		<devices><disk type='network'><source protocol='rbd' name='vms/new'/><target dev='vda'/></disk>
		<disk type='file'><source file='/swap'/><target dev='vdb'/></disk></devices></domain></node>
	END
	run -0 lab 'kvmprof list --no-guest-memory --connect test:///out/network.xml --format json'
	same "$(jq -r '.[] | select(.name == "new") | .symbols, .skipped_disks' <<< "$output")" none \
		'its disk vda is not read, since it is on the network (rbd vms/new)'
	run -0 lab 'rm -f hung.xml; mkfifo hung.xml; kvmprof list --no-guest-memory --connect test:///run/work/hung.xml'
	same "$(grep -c 'libvirt did not answer' <<< "$output") $(grep -cE '^(new|old) ' <<< "$output")" '1 2'
}

@test "a hung agent costs one warning, and not the recording" {
	# The guest is stopped, so its agent is connected and does not answer.
	run -0 recorded "kvmprof record --domain old --no-guest-memory --guest-agent --duration 1"
	same "$(kvmprof info --format json | jq .complete)" true
	run -1 lab "kvmprof guestmount hung --domain old --no-guest-memory --guest-agent"
	same "$(grep -c "old: --no-guest-memory was given; and its agent failed" <<< "$output")" 1
}

@test "the agent alone gives the names, and only when it is asked for" {
	contains "$(lab 'kvmprof list --domain new --no-guest-memory')" "Try --guest-agent"
	same "$(taints new)" 0
	while_running "$NEW" 'kvmprof record --domain new --no-guest-memory --guest-agent --duration 3'
	names_match_kallsyms new "$TRUTH/$NEW/proc/kallsyms"
	same "$(taints new)" 1
}

# A disk does not say where modules were loaded, so that comes from the guest's list of them.
# bats test_tags=gate
@test "the disk alone gives the names, under KASLR, and a second run does not start libguestfs" {
	local flags=(--guest-disk "$ROOT/build/lab/system.qcow2" --disk-time 600) before
	before=$(sha256sum < "$ROOT/build/lab/system.qcow2")
	for pid in "$NEW" "$OLD"; do
		while_running "$pid" "perf record -q -N -B -e cpu-clock -F 999 -p $pid -o kvmprof.data sleep 2"
		holds "$(count symbol chacha_permute "${flags[@]}" --guestmodules "$TRUTH/$pid/proc/modules") > 10"
		cat rows.err >> first.err
		LIBGUESTFS_PATH=/nowhere names_match_kallsyms "guest/$pid" "$TRUTH/$pid/proc/kallsyms" "${flags[@]}" \
			--guestmodules "$TRUTH/$pid/proc/modules" 2> second.err
		same "$(grep -c libguestfs second.err)" 0
	done
	contains "$(cat first.err)" "starting libguestfs"
	same "$(sha256sum < "$ROOT/build/lab/system.qcow2")" "$before"
}

@test "a disk that cannot be read costs its guest's names and nothing else" {
	while_running "$OLD" "kvmprof record -B -p $OLD --no-guest-memory --duration 2"
	head -c 8M /dev/urandom > encrypted.raw
	same "$(count symbol '[^0].*' --guest --guest-disk encrypted.raw --disk-time 600)" 0
	contains "$(cat rows.err)" "they may be encrypted"
	holds "$(count dso,symbol '\[kvm\],kvm_.*' --guest-disk encrypted.raw --host --disk-time 1) > 0"
}

@test "a vmlinuz names the kernel that it booted, and no other" {
	local boot=$ROOT/build/lab/kernels
	while_running "$OLD" "perf record -q -N -B -e cpu-clock -F 999 -p $OLD -o kvmprof.data sleep 2"
	holds "$(count symbol chacha_permute --guestvmlinux "$boot/boot/vmlinuz-$(cat "$boot/6.1-cloud")") > 10"
	same "$(count symbol '[^0].*' --guest --guestvmlinux "$boot/boot/vmlinuz-$(cat "$boot/6.1")")" 0
	contains "$(cat rows.err)" "is another build"
}

@test "record finds a domain's disks by itself and stores their names, and the appliance is no VM and not root's" {
	recorded "rm -rf ~/.cache/kvmprof/guests; kill -CONT $NEW
		kvmprof record --domain new --no-guest-memory --duration 2 --disk-time 600 2> log & recorder=\$!
		until grep -q libguestfs log; do sleep 0.5; done
		kill -STOP $NEW
		until qemu=\$(pgrep -f 'org.libguestfs.channe[l]'); do sleep 0.5; done
		until ls -l /proc/\$qemu/fd | grep kvm-vm > /dev/null; do sleep 0.5; done
		cat /proc/\$qemu/status > /out/appliance.status
		kvmprof list --format csv > /out/list; kvmprof record -a -B -o /out/beside.data --duration 2
		kill -0 \$recorder; wait \$recorder; test ! -e /proc/\$qemu"
	same "$(awk '/^(Uid|CapEff|Seccomp):/ { print $2 + 0 }' "$LAB/appliance.status")" 65529 0 2
	holds "$(count machine,symbol new,chacha_permute) > 10"
	same "$(grep -c ^guest/ "$LAB/list")" 0
	same "$(count machine 'guest/.*' -i "$LAB/beside.data")" 0
}

@test "Ctrl-C ends record's appliance, and the host's names are stored" {
	run -0 recorded "rm -rf ~/.cache/kvmprof/guests; kill -CONT $NEW
		kvmprof record -a --no-guest-memory --duration 2 --disk-time 600 & recorder=\$!
		until qemu=\$(pgrep -f 'org.libguestfs.channe[l]'); do sleep 0.5; done
		kill -STOP $NEW; kill -INT \$recorder; wait \$recorder; test ! -e /proc/\$qemu"
	contains "$output" 'reading disks was interrupted'
	mkdir empty
	holds "$(count dso,symbol 'kvmprof,[a-z].*' --host --symfs empty) > 0"
}

# The recorder is stopped across the reset, so its next check finds that the old kernel's clock has changed.
@test "a rebooted guest is named from its new kernel's place, from memory and from the agent" {
	cp "$TRUTH/$OLD/proc/kallsyms" first
	while_running "$OLD" "rm -f /out/agent.data
		kvmprof record --domain old --no-guest-memory --guest-agent --disk-time 0 -o /out/agent.data & agent=\$!
		until kvmprof script -i /out/agent.data 2> /dev/null | grep chacha_permute > /dev/null; do sleep 1; done
		kvmprof record --domain old --disk-time 0 &
		until kvmprof script 2> /dev/null | grep chacha_permute > /dev/null; do sleep 1; done
		sleep 3; kill -STOP \$!; sleep 1
		cut -d' ' -f1 /proc/uptime > /out/reset; virsh -q reset old
		{ sleep 0.2; cut -d' ' -f1 /proc/uptime; sleep 1; cut -d' ' -f1 /proc/uptime; } | paste -sd, > /out/firmware; kill -CONT \$!
		guest old again; cut -d' ' -f1 /proc/uptime > /out/back
		kill -CONT $OLD; sleep 5; kill -INT \$! \$agent; wait \$!; wait \$agent"
	names_match_kallsyms old first --time ",$(cat "$LAB/reset")" -i "$LAB/agent.data"
	names_match_kallsyms old "$TRUTH/$OLD/proc/kallsyms" --time "$(cat "$LAB/back")," -i "$LAB/agent.data"
	names_match_kallsyms old first --time ",$(cat "$LAB/reset")"
	names_match_kallsyms old "$TRUTH/$OLD/proc/kallsyms" --time "$(cat "$LAB/back"),"
	same "$(count guest-comm workload --time "$(cat "$LAB/firmware")")" 0
	holds "$(count symbol 'load_module|__do_sys_init_module|do_syscall_64' --guest --time "$(cat "$LAB/reset"),$(cat "$LAB/back")") > 0"
}

@test "a domain may start after the recording has, which then ends when the domain does" {
	run -0 recorded "kill -CONT $OLD; virsh -q destroy old; kvmprof record --domain old --disk-time 0 & sleep 1
		virsh -q start old; pid=\$(guest old again); echo \$pid > /out/old.pid
		kill -CONT \$pid; cut -d' ' -f1 /proc/uptime > /out/back; sleep 3; virsh -q destroy old; wait \$!"
	contains "$output" "the domain old is not running yet"
	names_match_kallsyms old "$TRUTH/$(cat "$LAB/old.pid")/proc/kallsyms" --time "$(cat "$LAB/back"),"
}
