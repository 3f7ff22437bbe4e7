#!/usr/bin/env bats
# kvmprof top, in a terminal of tmux's. One guest spins and one naps.
load lab

setup_file() {
	# shellcheck disable=SC2016 # The lab expands it.
	lab 'exiter spin &> /dev/null & echo $! > /out/spin.pid; exiter nap 1000000 &> /dev/null & echo $! > /out/nap.pid'
}

teardown_file() {
	lab "kill $(cat "$LAB"/{spin,nap}.pid | xargs); tmux -L top kill-server || true"
}

end_linux_guests() {
	# shellcheck disable=SC2016 # The lab expands it.
	lab 'for pid in $(cat /run/{web,db}.pid 2> /dev/null); do kill -KILL $pid; done; rm -f /{run,out}/{web,db}.pid'
}

# usage: press KEYS PATTERN     Waits until the screen, as one line, matches.
press() {
	lab "[ -z '$1' ] || tmux -L top send-keys $1
		for _ in {1..60}; do
			tmux -L top capture-pane -p > /out/screen
			[[ \$(tr -s ' \n' ' ' < /out/screen) =~ \$(cat <<< '$2') ]] && exit
			sleep 0.3
		done
		cat /out/screen; exit 1"
}

# bats test_tags=gate
@test "off a terminal, top prints plain text, with names from the first update on" {
	run -0 lab 'kvmprof top -n 2'
	same "$(grep -c "VMs; % of their vCPUs' time" <<< "$output")" 2
	same "$(grep -c 'exiter  *guest_spin' <<< "$output")" 2
	[[ $output != *$'\e'* ]]
}

@test "top lists, sorts, filters and opens VMs, pauses, helps, follows a resize and restores the terminal" {
	local spin nap
	spin=guest/$(cat "$LAB/spin.pid") nap=guest/$(cat "$LAB/nap.pid")
	end_linux_guests
	lab "tmux -L top new -d -x 100 -y 24 'kvmprof top; echo ended with \$?; stty -a; sleep 600'"
	press '' "Guest\* .*Exits/s $spin 1 [5-9][0-9]\..* $nap 1 "
	press Enter "$spin: \[functions\] .* exiter guest_spin"
	press Escape 'Enter open'
	press '\> \> \> \>' "Halted\* .*Exits/s $nap 1 "
	press r "Halted. .*$spin 1 .*$nap 1 "
	press "/ $nap Enter" "Exits/s $nap 1 [0-9. ]*($nap waited .*)?Filter: $nap"
	press e "$nap: .*\[exits\] .* msr write X2APIC_EOI on_timer .*idle [0-9.mus ]* hlt - guest_nap"
	press Tab '\[services\] .*Guest cgroup'
	press Tab '\[functions\]'
	press Tab '\[processes\] .*Guest PID'
	press Space '^PAUSED'
	cp "$LAB/screen" paused
	sleep 2.5
	press '' '^PAUSED'
	same "$(head -n 20 "$LAB/screen")" "$(head -n 20 paused)"
	press 'Space \?' '^[0-9].*this help; quit'
	press x 'Esc back'
	lab 'tmux -L top resize-window -x 40 -y 10'
	press '' 'Esc back < > sort / filte\.\.\. $'
	lab 'tmux -L top resize-window -x 100 -y 24'
	press q 'ended with 0 .* icanon iexten echo '
}

# The storm writes megabytes of records a second. top's first --renew falls in the second measurement.
@test "top's memory does not grow with the records that it reads, or when it starts afresh" {
	local early late
	end_linux_guests
	# shellcheck disable=SC2016 # The lab expands it.
	read -r early late < <(lab 'exiter storm 1000000000 & storm=$!
		kvmprof top -d 0.5 --renew 15 > frames & trap "kill $storm $!" EXIT
		usual_kib_until() {
			while (($(grep -c "vCPUs. time" frames) < $1)) && kill -0 $!; do
				echo $(($(awk "/RssAnon/ { print \$2 }" /proc/$!/status) + $(find -L /proc/$!/fd -maxdepth 1 -type f -links 0 -printf "%k+") 0))
				sleep 0.5
			done | sort -n | awk "{ all[NR] = \$1 } END { print all[int(NR / 2) + 1] }"
		}
		usual_kib_until 6 > /dev/null
		echo "$(usual_kib_until 16) $(usual_kib_until 40)"')
	echo "# $early KiB, then $late KiB" >&3
	holds "$early > 1000 && $late < $early * 3 / 2 && $late < 14000"
}
