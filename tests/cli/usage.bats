#!/usr/bin/env bats
# Help, suggestions and completion. libvirt's test driver supplies domains without a daemon.
# bats file_tags=reading
load ../helpers
load ../commands

# usage: domains NAME...     The URI of a libvirt that has them.
domains() {
	printf "<node>%s</node>" "$(printf "<domain type='test'><name>%s</name><memory>1024</memory><os><type>hvm</type></os></domain>" "$@")" > node.xml
	echo "test://$PWD/node.xml"
}

# usage: completions LINE     What Tab offers at its end, sorted. Words break as readline breaks them.
completions() {
	# shellcheck disable=SC2016 # The inner shell expands it.
	bash -c '. /usr/share/bash-completion/bash_completion; . "$0"
		compopt() { :; }
		COMP_LINE=$1 COMP_POINT=${#1}
		read -ra COMP_WORDS <<< "$(sed "s/[=:]\+/ & /g" <<< "$1")"
		[[ $1 != *" " ]] || COMP_WORDS+=("")
		COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_kvmprof kvmprof
		printf "%s\n" "${COMPREPLY[@]}"' "$ROOT/scripts/completion.bash" "kvmprof $1" | sort -u
}

@test "--version is the Makefile's" {
	same "$(kvmprof --version)" "kvmprof $(sed -n 's/^VERSION := //p' "$ROOT/Makefile")"
}

@test "every command has help that fits 80 columns and ends with examples" {
	all_commands > commands
	grep -x 'stat report' commands
	while read -ra command; do
		kvmprof "${command[@]}" --help > help
		contains "$(head -n 1 help)" "usage: kvmprof ${command[*]}"
		holds "$(wc -L < help) <= 80"
		contains "$(sed -n '/^Examples:$/,$p' help)" "kvmprof ${command[*]}"
		same "$(kvmprof help "${command[@]}")" "$(cat help)"
	done < commands
}

# Flags are read in order, so a --help at the end is reached only if all before it are right.
@test "every example's flags parse" {
	while read -ra command; do
		kvmprof "${command[@]}" --help | sed -nE '/^Examples:$/,$s/^    (sudo )?kvmprof //p'
	done < <(all_commands) | sed -E 's/ (--|\||>) .*//' > examples
	holds "$(wc -l < examples) >= $(all_commands | wc -l)"
	while read -ra words; do
		echo "${words[*]}"
		kvmprof "${words[@]}" --help > help
		grep -q ^usage: help
	done < examples
	refused 2 "unknown key" report --sort nothing --help
}

@test "a mistyped command, flag, key, format or choice gets a suggestion" {
	refused 2 'unknown command "recrod" (did you mean "record"?)' recrod
	refused 2 'did you mean "report"?' stat reprot
	refused 2 'did you mean "doctor"?' help docter
	refused 2 'unknown flag --duraton=3; did you mean --duration?' record --duraton=3
	refused 2 'did you mean --percent-limit?' report --percent 3
	refused 2 'did you mean --last?' stat report --lats 3
	refused 2 'did you mean "symbol"?' report --sort vm,symbl
	refused 2 'did you mean "json"?' report --format jsno
	refused 2 'did you mean "json"?' list --format jsno
	refused 2 'did you mean "dwarf"?' record --call-graph dwraf
	refused 2 '--children takes no value' report --children=yes
}

@test "what is like nothing gets no suggestion" {
	refused 2 'unknown command "xyzzy"; kvmprof --help' xyzzy
	refused 2 'unknown flag --xyzzy (see' report --xyzzy
	refused 2 'unknown flag -Z (see' report -Z
}

@test "a mistyped domain gets a suggestion, also one beyond those that are listed" {
	refused 1 'no domain "databse" (did you mean "database"?); it has' \
		record --connect "$(domains web{1..30} database)" --domain databse
	refused 1 'no domain "xyzzy"; it has web' list --connect "$(domains web)" --domain xyzzy
}

@test "Tab completes every command, and every flag in its help" {
	same "$(completions '')" "$(all_commands | grep -vE '^$| ' | sort)"
	same "$(completions 'stat re')" record report
	while read -r command; do
		# shellcheck disable=SC2086 # It can be two words.
		same "$(completions "$command --" | grep -vx -- --help)" \
			"$(kvmprof $command --help | sed -nE 's/^  (-.,|   ) (--[^ ]+).*/\2/p' | sort -u)"
	done < <(all_commands | grep -vxE '|stat')
}

@test "Tab completes each command's own keys, formats and choices" {
	same "$(completions 'report --sort rea')" ''
	same "$(completions 'report -s ')" "$(kvmprof report --help | sed -n '/^Keys:/,/^$/p' | awk '/^  / { print $1 }' | sort)"
	same "$(completions 'report --fields sample,overhead_g')" sample,overhead_guest_sys sample,overhead_guest_us
	same "$(completions 'report --sort vm,guest-')" vm,guest-{cgroup,comm,container,exe,pid}
	same "$(completions 'report --sort=mod')" mode
	same "$(completions 'stat report -s rea')" reason
	same "$(completions 'report --format ')" "$(kvmprof report --format x 2>&1 | sed 's/.*formats are //; s/ (.*//; s/, /\n/g' | sort)"
	same "$(completions 'info --format ')" json text
	same "$(completions 'record -gF 99 --call-graph ')" dwarf fp lbr
	same "$(completions 'report -g --sor')" --sort
	same "$(completions 'script -F +sy')" +sym +symoff
	same "$(completions 'report --comms ')" ''
}

@test "Tab completes after perf kvm's leading flags" {
	touch one.data
	same "$(completions '--guest --guestmount=x rep')" report
	same "$(completions '--guest -i report stat rep')" report
	same "$(completions '--host report --sort mod')" mode
	same "$(completions '--guest -i on')" one.data
}

@test "Tab completes domains, quoted for the shell" {
	local uri
	uri=$(domains web1 web2 'db;x y')
	same "$(completions "record --connect $uri --domain w")" web1 web2
	same "$(completions "top --connect=$uri --domain d")" 'db\;x\ y'
	same "$(LIBVIRT_DEFAULT_URI=$uri completions 'list --domain=web')" web1 web2
	same "$(completions "list --connect test://$PWD/none.xml --domain ")" ''
}

@test "Tab completes files, directories, pids, and a recorded command" {
	mkdir one.dir
	touch one.data
	same "$(completions 'report -i on')" one.data one.dir
	same "$(completions 'report --guestmount=on')" one.dir
	same "$(completions 'diff one.data one.da')" one.data
	completions 'record -p ' | grep -x $$
	same "$(completions 'record -g -- forge-tr')" forge-traces
	same "$(completions 'record --duration=3 -- kvmprof report --sort=mod')" mode
}
