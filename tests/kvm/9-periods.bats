#!/usr/bin/env bats
# record --every, with a real guest.
load lab

# The lab's /out has no O_TMPFILE, so unfinished periods have names there, as on NFS.
# bats test_tags=gate
@test "each period has the guest's names, stacks and processes, with only the unit's capabilities" {
	local pid file capabilities
	pid=$(guest_pid db)
	capabilities=$(sed -n 's/^CapabilityBoundingSet=//p' "$ROOT/scripts/kvmprof-record.service" | sed 's/ *CAP_/,+/g')
	lab "trap 'kill -STOP $pid' EXIT; kill -CONT $pid
		setpriv --bounding-set=-all${capabilities,,} kvmprof record -g -F 499 --every 4s --duration 8 -o /out/periods"
	mv "$LAB/periods" .
	same "$(find periods -type f ! -name '.*-order' | wc -l)" 2
	for file in periods/kvmprof-lab-*Z.data; do
		names_match_kallsyms db "$LAB/guestmount/$pid/proc/kallsyms" -i "$file"
		kvmprof report -i "$file" --format folded > folded.txt
		grep -qE '^db;workload;.*;main;kernel_work;.*;vfs_read;.*chacha_permute' folded.txt
		holds "$(count dso,symbol '\[kvm(_amd)?\],[a-z_].*' -i "$file") > 0"
	done
}
