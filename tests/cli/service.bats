#!/usr/bin/env bats
# The systemd unit, run by systemd.
load ../helpers

setup_file() {
	needs_recording
	[ -x /lib/systemd/systemd ] || skip "there is no systemd"
	unshare -m mount -t cgroup -o none,name=systemd none "$BATS_FILE_TMPDIR" ||
		skip "this user cannot mount a cgroup hierarchy"
	[ ! -d /run/systemd/system ] || skip "the systemd that runs this machine may own that hierarchy"
}

teardown() {
	end_jobs
}

# A manager of root's own applies the unit's sandbox as process 1 would. It gets its own /run, and a cgroup with no
# controllers.
# shellcheck disable=SC2016 # The inner shell expands it.
run_unit() {
	XDG_RUNTIME_DIR=/run SYSTEMD_UNIT_PATH=$PWD/units unshare -m sh -ec '
		mount -t tmpfs tmpfs /run
		mkdir -p /run/systemd/system
		mount -t tmpfs tmpfs /sys/fs/cgroup
		mount -t cgroup -o none,name=systemd,X-mount.mkdir none /sys/fs/cgroup/systemd
		group=$(mktemp -d /sys/fs/cgroup/systemd/kvmprof-test.XXXXXX)
		trap "find $group -depth -type d -delete" EXIT
		(echo 0 > "$group/cgroup.procs"
			exec timeout 120 /lib/systemd/systemd --user --log-target=console --unit=kvmprof-record.service)'
}

@test "the unit records the host's stacks, and has no tunables, other files, sockets or process_vm_writev" {
	mkdir -p units/kvmprof-record.service.d
	cp "$ROOT/scripts/kvmprof-record.service" units/
	cat > attempts <<- 'END'
		for path in /proc/sys/kernel/core_pattern /sys/kernel/profiling /etc/passwd; do
			test ! -w $path || echo $path
		done
		perl -e 'require "syscall.ph"; print "socket\n" if socket(S, 1, 1, 0);
			print "process_vm_writev\n" if !syscall(&SYS_process_vm_writev, $$ + 0, 0, 0, 0, 0, 0)'
	END
	cat > units/kvmprof-record.service.d/test.conf <<- END
		[Unit]
		DefaultDependencies=no
		SuccessAction=exit-force
		FailureAction=exit-force
		[Service]
		Restart=no
		ExecStartPre=/bin/sh $PWD/attempts
		ExecStart=
		ExecStart=$(command -v kvmprof) record -o %S/kvmprof \$KVMPROF_FLAGS -a --duration 1
		Environment=TMPDIR=%C/kvmprof ASAN_OPTIONS=detect_leaks=0
		StandardOutput=append:$PWD/log
	END
	run -0 sh attempts
	same "${#lines[@]}" 5

	dd if=/dev/zero of=/dev/null 3>&- &
	run run_unit
	same "$status $(cat log)" '0 '
	contains "$(find . -name 'kvmprof-*.pb.gz' -exec gzip -dc {} + | strings)" vfs_read
}
