#!/usr/bin/env bats
# Records that were made inside a guest, and merged into the host's by perf inject.
load ../helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$BATS_TEST_TMPDIR
	install -D "$SUBJECT" gm/30/bin/app
	mkdir gm/30/proc
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T in_guest' 'ffffffff81000200 T _etext' > gm/30/proc/kallsyms
	sed s/in_guest/in_host/ gm/30/proc/kallsyms > host.kallsyms
}

# The host and the guest each have a process 10. The guest's kernel has moved.
both_machines() {
	cat <<- END
		comm 1 10 10 on-host
		comm 1 30 31 CPU%200/KVM
		comm 1 30 32 CPU%201/KVM
		inside 0
		mmap 1 gk -1 0xffffffff9a000000 0x200 0xffffffff9a000000 [kernel.kallsyms]_text
		comm 1 10 10 in-guest
		comm 1 20 20 second
		$(map_line 1 10 "$SUBJECT" "$BASE" | sed "s| u | gu |; s|$SUBJECT|/bin/app|")
	END
}

@test "the id index gives records to a guest and a vCPU, whatever their pids and spelling" {
	local order
	for order in little-endian big-endian; do
		forge guest=30 $order > kvmprof.data <<- END
			$(both_machines)
			sample 2 gu 10 10 0 $(at work) u $(at work) $(at main 9)
			inside 1
			sample 3 k 10 10 0 0xffffffff9a000100 k 0xffffffff9a000100 u $(at work)
			inside -
			sample 4 u 10 10 0 $(at work)
			sample 5 k 10 10 0 0xffffffff81000100
		END
		local flags=(--guestmount gm --kallsyms host.kallsyms)
		same "$(rows machine,tid,vcpu,guest-comm,dso "${flags[@]}")" 1,guest/30,31,0,in-guest,app \
			'1,guest/30,32,1,in-guest,[guest.kernel.kallsyms]' '1,host,10,-,-,[kernel.kallsyms]' '1,host,10,-,-,[unknown]'
		same "$(kvmprof report --format folded "${flags[@]}")" 'guest/30;in-guest;main;work 1' 'guest/30;in-guest;work;in_guest 1' \
			'host;on-host;[unknown] 1' 'host;on-host;in_host 1'
	done
	diff <(kvmprof script --guest -F machine_pid,vcpu) <(perf script -i kvmprof.data -F machine_pid,vcpu | grep VM:)
}

@test "the host's sample of a guest goes to the thread that is current on its vCPU, or else to [guest/PID]" {
	forge guest=30 > kvmprof.data <<- END
		$(both_machines)
		record 3 10 15 0 4:0 4:0
		record 5 10 15 0x2000 4:20 4:20
		record 7 20 15 0x2000 4:0 4:0
		inside -
		$(for time in 2 4 6 8; do echo "sample $time gu 30 31 0 $(at work)"; done)
		sample 4 gu 30 32 0 $(at work)
	END
	same "$(rows vcpu,guest-comm,dso --guestmount gm)" '1,0,[guest/30],[unknown]' '1,0,[idle],[unknown]' 1,0,in-guest,app \
		'1,0,second,[unknown]' '1,1,[guest/30],[unknown]'
}

@test "the guest's records that perf inject itself writes go to that guest" {
	needs_recording
	perf record -q -N -a -e cpu-clock --sample-identifier --switch-events -o guest.data -- subject 50
	cp "$SUBJECT" qemu
	# shellcheck disable=SC2016 # The recorded shell expands them.
	perf record -q -N -a -e cpu-clock --sample-identifier --switch-events -o host.data -- bash -c 'echo $$ > vm.pid
		for cpu in $(seq 0 $(($(getconf _NPROCESSORS_CONF) - 1))); do printf "CPU %s/KVM" $cpu > /proc/$$/comm; done; sleep 0.1'
	perf inject -i host.data -o kvmprof.data --guest-data="guest.data,$(cat vm.pid),0,1"
	kvmprof info --maps --format json > maps.json
	same "$(jq --arg path "$SUBJECT" '.machines[] | select(any(.files[]; .path == $path)) | .pid' maps.json)" "$(cat vm.pid)"
}
