#!/usr/bin/env bats
# doctor's verdicts, held against what then works. tests/kvm/9-doctor.bats has those that need guests.
load ../helpers

# usage: examine [WRAPPER...]
examine() {
	"$@" "$(command -v kvmprof)" doctor --connect test:///default --format json > doctor.json || true
}

# usage: field CHECK FIELD
field() {
	jq -r --arg check "$1" ".[] | select(.check == \$check) | .$2" doctor.json
}

# usage: agrees CHECK COMMAND...     The check is ok exactly if the command succeeds.
agrees() {
	local check=$1 works=true
	shift
	"$@" > /dev/null || works=false
	same "$check $(field "$check" 'verdict == "ok"')" "$check $works"
}

# usage: hiding PATH... -- COMMAND...     In a mount namespace where those directories are empty, and those files too.
hiding() {
	# shellcheck disable=SC2016 # The inner shell expands it.
	unshare -m bash -ec 'for path; do
			shift
			[ "$path" != -- ] || exec "$@"
			if [ -d "$path" ]; then mount -t tmpfs none "$path"; else mount --bind /dev/null "$path"; fi
		done' - "$@"
}

needs_namespaces() {
	unshare -m true 2> /dev/null || skip "this user may not make a mount namespace"
}

@test "doctor's verdicts are perf's" {
	local record=(perf record -q -N -B -o /dev/null)
	examine
	agrees sampling "${record[@]}" -e cpu-clock:k true
	agrees whole-host "${record[@]}" -a -e cpu-clock true
	agrees pmu "${record[@]}" -e instructions:u true # For cycles, perf falls back to a clock.
	agrees kallsyms grep -m1 -E '^0*[1-9a-f][0-9a-f]* T ' /proc/kallsyms
	same "$(field libvirt seen)" 'test:///default has 1 domain'
	same "$(field libguestfs verdict) $(field capstone verdict)" 'ok ok'
}

@test "without capabilities, the verdicts are what record then does" {
	local bare=(setpriv --bounding-set -all --inh-caps -all)
	"${bare[@]}" true 2> /dev/null || skip "this user has no capabilities to drop"
	examine "${bare[@]}"
	agrees sampling "${bare[@]}" kvmprof record -B -o /dev/null -- true
	agrees whole-host "${bare[@]}" kvmprof record -B -a -o /dev/null -- true
	same "$(field other-users verdict) $(field bpf verdict)" 'missing missing'
	contains "$(field other-users seen)" "for lack of CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
}

@test "with no KVM doctor fails, and the text gives each gap's cost and remedy within 80 columns" {
	needs_namespaces
	run -1 hiding /dev /sys/class/misc -- kvmprof doctor --connect test:///default
	contains "$output" "missing kvm there is no /dev/kvm cost: There are no guests to record."
	contains "$output" "modprobe kvm_intel"
	contains "$output" "no guest can be recorded"
	same "$(grep -c '^ *cost:' <<< "$output")" "$(grep -c ^missing <<< "$output")"
	same "$(grep -c '^ *remedy:' <<< "$output")" "$(grep -cE '^(missing|unknown)' <<< "$output")"
	holds "$(wc -L <<< "$output") <= 80"
}

@test "a missing library or BTF is found, with what to install" {
	needs_namespaces
	examine hiding "/usr/lib/$(gcc -dumpmachine)"/lib{virt.so.0,guestfs.so.0,capstone.so.4} /sys/kernel --
	same "$(jq -r '.[] | select(.check | test("^lib|capstone|btf")) | .verdict' doctor.json | uniq -c | xargs)" '4 missing'
	contains "$(field libvirt remedy)" "Install libvirt0"
	contains "$(field libguestfs remedy)" "Install libguestfs0"
	contains "$(field btf remedy)" CONFIG_DEBUG_INFO_BTF
	same "$(field tracepoints seen)" "tracefs is not mounted"
}

@test "where KVM mediates the PMU, a hardware event that counts guests is refused before it is opened" {
	needs_namespaces
	# shellcheck disable=SC2016 # The inner shell expands it.
	run -1 hiding /sys/module -- bash -c 'mkdir -p $0; echo Y > $0/enable_mediated_pmu; kvmprof record -e cycles -- true' /sys/module/kvm_intel/parameters
	contains "$output" 'no VM could start while it counts guests'
}

@test "a libvirt that does not answer is a gap, with libvirt's reason" {
	kvmprof doctor --connect "test://$PWD/none.xml" --format json > doctor.json || true
	same "$(field libvirt verdict)" missing
	contains "$(field libvirt seen)" "cannot connect to libvirt"
}
