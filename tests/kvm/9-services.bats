#!/usr/bin/env bats
# Guests' services, containers and Go programs. The truth is where the test has put each process, and their source.
load lab
load work

ID=4f1b7c0a9d3e5f68718293a4b5c6d7e8f90123456789abcdef0123456789abcd

# usage: start_services GUEST MOUNT_FLAGS     Two services with one program, and a stripped Go program in a container.
start_services() {
	lab "tar -C \$LAB_PROGRAMS -c spinner | dd of=/run/$1.disk conv=notrunc status=none"
	set_work "$1" "tar -C /bin -xf /dev/vda; mkdir -p /cg; mount $2 none /cg; \
		serve() { mkdir -p /cg/\$1; sh -c \"echo 0 > /cg/\$1/cgroup.procs; exec \$2\" & }; \
		serve system.slice/web.service workload; serve system.slice/batch.service workload; \
		serve system.slice/docker-$ID.scope spinner; sleep 1; umount /cg; wait"
}

# usage: services_are_told_apart GUEST MOUNT_FLAGS
services_are_told_apart() {
	local pid
	pid=$(guest_pid "$1")
	start_services "$1" "$2"
	while_running "$pid" "sleep 3; kvmprof record -p $pid --duration 5"
	same "$(rows guest-cgroup,guest-exe,guest-container --guest-exe workload,/bin/spinner | cut -d, -f2- | sort)" \
		/system.slice/batch.service,/bin/workload,- "/system.slice/docker-$ID.scope,/bin/spinner,$ID" /system.slice/web.service,/bin/workload,-
	same "$(rows guest-pid --guest-cgroup web.service --guest-exe workload | wc -l)" 1
	same "$(rows guest-pid --guest-cgroup /system.slice/batch.service,web.service --guest-exe workload | wc -l)" 2
	same "$(rows guest-exe --guest-container "${ID:0:12}" --guest-comm spinner | cut -d, -f2)" /bin/spinner
}

@test "a guest's services and containers are told apart, in reports, pprof and top" {
	local pid
	services_are_told_apart web '-t cgroup2'
	kvmprof report --format pprof -o profile.pb.gz
	contains "$(go tool pprof -tags -focus main.spin profile.pb.gz)" "( 100%): $ID"
	contains "$(go tool pprof -tags -focus main.spin profile.pb.gz)" '( 100%): /bin/spinner'
	contains "$(go tool pprof -top -tagfocus guest_cgroup=web.service profile.pb.gz)" spin_long
	pid=$(guest_pid web)
	lab "kill -CONT $pid; tmux -L top new -d -x 200 -y 24 'kvmprof top -p $pid'; trap 'tmux -L top kill-server; kill -STOP $pid' EXIT
		timeout 100 sh -c 'until tmux -L top capture-pane -p > /out/screen; grep -q web.service /out/screen; do tmux -L top send-keys s; sleep 1; done'"
	contains "$(cat "$LAB/screen")" '/system.slice/web.service /bin/workload -'
}

@test "so they are under version 1 of cgroups, and a stripped Go program has its stacks, also without RSP" {
	local pid start='db;spinner;runtime.goexit;main.main.func1;main.work'
	services_are_told_apart db '-t cgroup -o none,name=systemd'
	pid=$(guest_pid db)
	set_work db 'exec spinner'
	while_running "$pid" "sleep 1; kvmprof record -p $pid --duration 5"
	kvmprof report --guest-comm spinner --format folded > folded.txt
	most 99 "$start(;main.descend){3};main.spin" '.*;main.spin'
	most 95 "db;spinner;runtime.(goexit|mcall|morestack|mstart);[^[]*" '.*'
	while_running "$pid" "kvmprof record -p $pid --duration 5 --sampler intel"
	kvmprof report --guest-comm spinner --format folded > folded.txt
	most 90 "db;spinner;runtime.(goexit|mcall|morestack|mstart);[^[]*" '.*'
	most 100 "$start(;main.descend){3};main.spin|.*\[cut\].*" '.*;main.spin'
}

@test "so they are in a 5.10 guest, and in one with Debian's newest kernel" {
	guest_pid oldest newest
	services_are_told_apart oldest '-t cgroup2'
	lab "guest oldest run ''"
	services_are_told_apart newest '-t cgroup2'
}
