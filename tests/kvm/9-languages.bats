#!/usr/bin/env bats
# Debian's own stripped services, in a libvirt domain. The truth is what the guest's own profilers say, and the programs' source.
load lab
load work

ID=4f1b7c0a9d3e5f68718293a4b5c6d7e8f90123456789abcdef0123456789abcd
SOURCE=$ROOT/tests/lab/programs/services
HOT_LINE=$(grep -n 'total = (total' "$SOURCE/app.py" | cut -d: -f1)
NATIVE='(\[[^c;][^;]*\]|[A-Za-z_0-9.]+)'

# usage: start_and_record SET SECONDS     A guest that was stopped would charge all that time to one service.
start_and_record() {
	PID=$(guest_pid apps)
	set_work apps "/system/srv/start $1"
	while_running "$PID" "timeout 400 sh -c 'until grep -q \"the services\" /run/apps.log; do sleep 1; done'
		grep -q 'the services are ready' /run/apps.log || { cat /run/apps.log; false; }
		kvmprof record --domain apps --disk-time 600 --duration $2"
	lab 'rm -rf /out/truth; mkdir /out/truth; tar -C /out/truth -m --no-same-owner -xf /run/apps.disk'
}

# usage: stacks_of SERVICE [COMM]     Leaves its stacks in folded.txt, without the VM's and the task's names or interrupts.
stacks_of() {
	kvmprof report --guest --guest-cgroup "$1" ${2:+--guest-comm "$2"} --format folded |
		sed -E "s/^[^;]*;[^;]*;//; s/;$INTERRUPT(;.*)? ([0-9]+)\$/ \3/" > folded.txt
}

top_of_perf() {
	sed -nE '1s/^ *[0-9.]+% +\[\.\] (.*[^ ]) *$/\1/p' "$LAB/truth/$1" | sed 's/[][().*]/\\&/g'
}

# usage: python_stacks_are_right HOT_FUNCTION
python_stacks_are_right() {
	local hot=$1 main background
	# From 3.14 on, C code calls Thread.run, in a context.
	main="<module>;main;Server.handle(;Server.descend){0,3}" background="($NATIVE;)*Thread.run;($NATIVE;)*background;($NATIVE;)*batches"
	most 90 ".*;$hot(;.*)?" '.*'
	most 99 "_start;($NATIVE;)+$main;$hot(;.*)?|.*;Thread._bootstrap;Thread._bootstrap_inner;$background;($NATIVE;)+größe;$hot(;.*)?" ".*;$hot(;.*)?"
	holds "$(stacks ".*;Server.descend;$hot.*") > 20 && $(stacks ".*;größe;$hot.*") > 20 && $(stacks '.*warm_up.*') == 0"
}

# usage: python_is_followed SERVICE
python_is_followed() {
	local hot path
	read -r hot path < "$LAB/truth/${1%.service}"
	stacks_of "$1"
	python_stacks_are_right "$hot"
	same "$(rows srcline,dso --guest-cgroup "$1" --symbols "$hot" | sort -nr | head -n 1 | cut -d, -f2-)" "app.py:$HOT_LINE,${path##*/}"
	# Of its two threads, one at least waits for the GIL or a vCPU.
	lab "kvmprof ps --domain apps --guest-cgroup $1 --stacks --disk-time 600 --format csv" > ps.csv
	grep -E '(<module>;main;Server.handle|Thread._bootstrap;Thread._bootstrap_inner;.*Thread.run;.*background)' ps.csv
}

# usage: java_is_followed NAME
java_is_followed() {
	local hot
	hot=$(top_of_perf "$1")
	stacks_of "$1.service" java
	most 90 ".*;$hot" '.*'
	most 99 "(clone3|\[libc.so.6\]);.*;(Interpreter|void App.main[^;]*);void App.handle\(\);$hot" '.*App.(checksum|warmUp)[^;]*'
}

@test "redis, PostgreSQL, Python, Node in a container, Java and Go have their services, whole stacks and their own functions" {
	local all right=0 pair hot
	start_and_record services 60
	all=$(count machine apps)
	for pair in redis:redis-check-rdb redis-benchmark:redis-benchmark postgresql:postgres pgbench:pgbench python:python3.11 java:java go:app; do
		hot=$(count guest-cgroup,guest-exe "/system.slice/${pair%:*}.service,.*/${pair#*:}" --guest)
		holds "$hot > 0 && $hot == $(count guest-exe ".*/${pair#*:}" --guest)"
		right=$((right + hot))
	done
	right=$((right + $(count guest-container,guest-exe "$ID,.*/node" --guest) + $(count guest-cgroup,guest-exe '/,-' --guest)))
	echo "# the right service: $right of $all" >&3
	holds "$right * 100 >= $all * 99"
	kvmprof report --guest --format folded > folded.txt
	echo "# cut: $(stacks '.*\[cut\].*') of $all" >&3
	holds "$(stacks '.*\[cut\].*') * 100 <= $all * 5"

	python_is_followed python.service

	hot=$(top_of_perf node)
	stacks_of "docker-$ID.scope" node
	# Its other threads run no JavaScript.
	sed -i '/DefaultJobWorker/d' folded.txt
	most 90 ".*;$hot" '.*'
	most 99 "_start;.*;uv_run;.*processImmediate [^;]*;(Builtin:[^;]*;)*[^;]*handle [^;]*;$hot" '.*(checksum|warmUp) [^;]*'

	java_is_followed java

	hot=$(go tool pprof -top -noinlines "$LAB/truth/go.pb.gz" | awk '$NF ~ /^main\./ { print $NF; exit }')
	stacks_of go.service app
	most 99 "runtime.goexit;runtime.main;main.main;main.handle;$hot(;runtime.asyncPreempt(;.*)?)?" ".*;$hot(;.*)?"
	most 90 'runtime.goexit;runtime.main;main.main;main.handle(;.*)?|runtime.goexit;runtime.(gcBgMarkWorker|bgsweep|bgscavenge|gcenable).*|runtime.(mstart|mcall|morestack)(;.*)?' '.*'
	most 90 'runtime.goexit;[^[]*' '.*;runtime.systemstack;.*'
	holds "$(count symbol,srcline "$hot,app.go:($(grep -nE '^func checksum|i < count|step\(total, i|return \(?total' "$SOURCE/app.go" | cut -d: -f1 | paste -sd'|'))") == $(count symbol "$hot")"
	kvmprof report --guest-cgroup go.service --format folded --inline > folded.txt
	most 100 '.*;main.main;main.serve[^;]*;main.handle(;.*)?' '.*;main.main;.*main.handle(;.*)?'
	same "$(kvmprof annotate --format json "$hot" | jq -r '.functions[0] | .code, (.instructions | any(.instruction | test("^imul")))')" recording true
}

@test "so have Python 3.12 to 3.15, Java 25, and a newer Node that writes a jitdump file" {
	local version
	start_and_record newest 60
	for version in 12 13 14 15; do python_is_followed "python3.$version.service"; done
	java_is_followed java25
	stacks_of node.service
	sed -i '/DefaultJobWorker/d' folded.txt
	most 90 '_start;.*;uv_run;.*handle [^;]*;[^;]*checksum [^;]*' '.*'
	holds "$(count dso,symbol 'jit-[0-9]+.dump,.*checksum .*') > 100"
}

# bats test_tags=every-host
@test "the host's own Python has its frames too, also with --call-graph dwarf" {
	local flags
	for flags in '' '--call-graph dwarf'; do
		recorded "python3 $SOURCE/app.py > /out/app.log & trap 'kill \$!' EXIT; sleep 1
			timeout 100 sh -c 'until grep -q warm /out/app.log; do sleep 1; done'
			kvmprof record -F 200 $flags -p \$! --duration 25"
		kvmprof report --format folded | sed -E 's/^[^;]*;[^;]*;//' > folded.txt
		python_stacks_are_right checksum
		same "$(rows srcline,dso --symbols checksum | sort -nr | head -n 1 | cut -d, -f2-)" "app.py:$HOT_LINE,app.py"
	done
}

# usage: run_from_disk     Leaves the domain's pid in $PID. Its program's symbols are on its disk alone.
run_from_disk() {
	PID=$(guest_pid new)
	set_work new 'exec chroot /system /bin/movable'
	lab 'rm -rf ~/.cache/kvmprof'
}

@test "top goes on while it fetches a program from a guest's disk, and then names it" {
	lab 'virsh -q destroy apps; rm -f /out/apps.pid'
	run_from_disk
	lab "kill -CONT $PID; trap 'kill -STOP $PID' EXIT
		kvmprof top --domain new --disk-time 600 -F 200 > /out/top.txt & top=\$!
		timeout 400 sh -c 'until grep -q spin_long /out/top.txt; do sleep 1; done'; kill \$top; wait \$top"
	holds "$(sed '/spin_long/q' "$LAB/top.txt" | grep -c 'movable.* 0x') > 5"
}

@test "a period fetches a program from a guest's disk, and later ones use that copy" {
	run_from_disk
	run -0 lab "kill -CONT $PID; trap 'kill -STOP $PID' EXIT; rm -rf /out/periods
		kvmprof record --domain new --disk-time 600 -F 200 --every 4s --duration 4 -o /out/periods 2>&1
		kvmprof record --domain new --disk-time 600 -F 200 --every 4s --duration 8 -o /out/periods 2>&1"
	same "$(grep -c 'starting libguestfs' <<< "$output")" 1
	local period periods=("$LAB"/periods/kvmprof-*.data)
	same "${#periods[@]}" 3
	for period in "${periods[@]}"; do holds "$(count symbol spin_long -i "$period") > 10"; done
}
