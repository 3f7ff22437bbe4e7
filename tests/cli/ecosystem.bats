#!/usr/bin/env bats
# Other tools' formats, each read by the tool itself.
# bats file_tags=reading
load ../helpers
load two-vms

FLAMEGRAPH=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

teardown() {
	[ ! -d sessions ] || firefox stop --all
	[ ! -L sessions ] || rm -r "$(readlink sessions)"
}

# usage: pprof_top [FLAG...]     "FLAT CUMULATIVE FUNCTION"
pprof_top() {
	go tool pprof -top -nodefraction 0 "$@" profile.pb.gz > top.txt 2> top.err || abort_test top.err
	awk 'on { print $1, $4, $6 ($7 ? " " $7 : "") } $1 == "flat" { on = 1 }' top.txt
}

firefox() {
	PROFILER_CLI_SESSION_DIR=$(readlink sessions) PROFILER_CLI_NO_SYMBOLICATE=1 \
		"$ROOT/build/web/node_modules/.bin/profiler-cli" "$@" 3>&-
}

# usage: firefox_load FILE
# profiler-cli's own "load" gives the daemon only half a second to start. The daemon's socket needs a short path.
firefox_load() {
	ln -s "$(mktemp -d)" sessions
	firefox --daemon "$PWD/$1" --session test 3>&- &
	await firefox thread list
}

@test "pprof reads the stacks, their time and their labels" {
	two_vms kvmprof.data 10 0xffffffff81000000 6 host=rack1
	named report --format pprof -o profile.pb.gz
	same "$(pprof_top -sample_index samples)" '7 7 flush [db]' '6 6 copy [web]' '4 4 one_part' '2 8 sys_read [web]' \
		'1 1 vcpu_run' '0 7 db' '0 5 host' '0 4 main' '0 8 web'
	same "$(pprof_top -tagfocus vm=web)" '6us 6us copy [web]' '2us 8us sys_read [web]' '1us 1us vcpu_run' '0 1us host' '0 8us web'
	same "$(pprof_top -tagfocus machine=db -tagignore vcpu=^0)" '3us 3us flush [db]' '0 3us db'
	same "$(pprof_top -tagfocus mode=host-kernel)" '1us 1us vcpu_run' '0 1us host'
	contains "$(go tool pprof -tags profile.pb.gz)" 'host: Total 20.0us 20.0us ( 100%): rack1'
	contains "$(go tool pprof -raw profile.pb.gz)" 'PeriodType: cpu nanoseconds Period: 1000'
}

@test "pprof never adds up a function of one name in the host and in guests" {
	local file
	for file in gm/{10,20}/proc/kallsyms host.kallsyms; do kernel_file "$file" 0xffffffff81000000 schedule; done
	printf '%s\n' 'vm 1 10 web' 'vm 1 20 db' 'times 27' 'sample 2 gk 10 10 0 0xffffffff81000100' 'times 5' \
		'sample 2 gk 20 20 0 0xffffffff81000100' 'times 2' 'sample 2 k 10 10 0 0xffffffff81000100' end | forge > kvmprof.data
	named report --format pprof -o profile.pb.gz
	same "$(pprof_top -sample_index samples)" '27 27 schedule [web]' '5 5 schedule [db]' '2 2 schedule' '0 5 db' '0 2 host' '0 27 web'
}

@test "pprof and the Firefox format have the recording's time of day, or none, and never the file's" {
	two_vms kvmprof.data 10 0xffffffff81000000 6 clock=1700000000000000000,500000000
	named report --format pprof -o profile.pb.gz
	contains "$(TZ=UTC go tool pprof -raw profile.pb.gz)" 'Time: 2023-11-14 22:13:20.5 +0000 UTC Duration: 10s'
	named report --format pprof -o profile.pb.gz --time +2,+5
	contains "$(TZ=UTC go tool pprof -raw profile.pb.gz)" 'Time: 2023-11-14 22:13:22.5 +0000 UTC Duration: 3s'
	same "$(named report --format firefox -o - | jq .meta.startTime)" 1700000000500
	two_vms kvmprof.data
	named report --format pprof -o profile.pb.gz
	contains "$(go tool pprof -raw profile.pb.gz)" 'Period: 1000 Duration: 10s'
	same "$(named report --format firefox -o - | jq .meta.startTime)" 0
}

@test "pprof's sample types have no dash or colon, which Pyroscope cannot take" {
	echo 'sample 2 k 10 10 0 0x10' | forge config=2 name=page-faults:k > kvmprof.data
	kvmprof report --format pprof -o profile.pb.gz
	contains "$(go tool pprof -raw profile.pb.gz)" 'samples/count page_faults_k/count'
}

@test "pprof reads source lines, a recording with no samples, and hostile names" {
	two_vms kvmprof.data
	named report --format pprof -g caller,srcline -o profile.pb.gz
	contains "$(go tool pprof -top -lines profile.pb.gz)" "one_part $(addr2line -s -e "$SUBJECT" "$(address_of "$SUBJECT" one_part)")"
	named report --format pprof --machine none -o profile.pb.gz
	contains "$(go tool pprof -raw profile.pb.gz)" 'samples/count cpu/nanoseconds'
	hostile kvmprof.data
	named report --format pprof -o profile.pb.gz
	go tool pprof -raw profile.pb.gz > raw
	contains "$(cat raw)" "vm:[$EVIL_VM]"
	contains "$(cat raw)" "$EVIL_FUNCTION"
}

@test "the Firefox Profiler has a track for each vCPU, with its stacks at their times" {
	two_vms kvmprof.data
	named report --format firefox -o profile.json
	firefox_load profile.json
	same "$(firefox thread list --json | jq -r '.threads[] | "\(.threadHandle) \(.processName): \(.name)"')" \
		't-0 web: web vCPU 0' 't-1 db: db vCPU 0' 't-2 db: db vCPU 1' 't-3 subject: subject'
	local listing='.functions[] | "\(.selfSamples) \(.totalSamples) \(.name)"'
	same "$(firefox thread functions --thread t-0 --json | jq -r "$listing")" '6 6 copy' '2 8 sys_read' '1 1 vcpu_run' '0 8 [guest/10]'
	firefox zoom push 0.4,0.6
	same "$(firefox thread functions --thread t-0 --json | jq -r "$listing")" '2 2 sys_read' '0 2 [guest/10]'
}

@test "the Firefox Profiler reads hostile names, and two hosts with the same pids" {
	hostile hostile.data
	cp hostile.data again.data
	named report -i hostile.data -i again.data --format firefox -o profile.json
	firefox_load profile.json
	same "$(firefox thread list --json | jq -r '.threads[] | "\(.pid) \(.name)"')" "10.0 $EVIL_VM vCPU 0" "10.1 $EVIL_VM vCPU 0"
	same "$(firefox thread functions --thread t-1 --json | jq -r '.functions[0].name')" "$EVIL_FUNCTION"
}

@test "flamegraph.pl draws folded stacks, and a diff of them" {
	two_vms kvmprof.data
	named report --format folded | perl "$FLAMEGRAPH" > flames.svg
	contains "$(cat flames.svg)" '<title>sys_read (8 samples, 40.00%)</title>'
	two_vms after.data 30 0xffffffff9a000000 26
	named diff kvmprof.data after.data --format folded | perl "$FLAMEGRAPH" > flames.svg
	contains "$(cat flames.svg)" '<title>copy (26 samples, 65.00%; +50.00%)</title>'
}
