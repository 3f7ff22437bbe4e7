#!/usr/bin/env bats
# Workers, run again on the transcripts that the lab's tests have left in build/replay. Nothing here depends on
# the emulator's speed, so each claim is about every sample.
load ../helpers
load ../stacks

NAME='[A-Za-z0-9_.]+'

# usage: replayed NAME [EDIT]     Leaves kvmprof.data, its stacks in folded.txt, and the replay's counts in counts.txt.
replayed() {
	SAVED=$ROOT/build/replay/$1
	"$ROOT/$BUILD/replay" "$SAVED.transcript" kvmprof.data "${@:2}" > counts.txt
	kvmprof report --format folded > folded.txt
}

# usage: guest_stacks FILE     Its guest's frames and tasks, with their counts.
guest_stacks() {
	kvmprof script -i "$1" --guest -F time,tid,ip,sym,dso > script.txt
	cksum < script.txt
}

counted() {
	awk -v what="$1" '$1 == what { count = $2 } END { print count + 0 }' counts.txt
}

# usage: every_stack PART WHOLE     All stacks that match WHOLE, and there are many, match PART.
every_stack() {
	most 100 "[^;]*;$1" "[^;]*;$2"
}

# usage: workload_is_exact COMM     A sample in its own work has its whole stack. No other has a false one.
workload_is_exact() {
	every_stack "$1;$START;user_work;spin_(long|short)" "$1;.*;spin_(long|short)"
	every_stack "$1;$START;kernel_work;(__libc_)?read;$SYSCALL(;$NAME)*;vfs_read(;$NAME)*;chacha_permute" "$1;.*;chacha_permute"
	every_stack "$1;($START|\[cut\])(;.*)?" "$1;.*"
}

@test "a Linux guest's worker gives the same bytes again, and the recorder had stored just those" {
	local name
	for name in db web; do
		replayed $name
		same "$(guest_stacks kvmprof.data)" "$(guest_stacks "$SAVED.kvmprof.data")"
		workload_is_exact workload
	done
}

@test "every kernel address has the name that the guest's own kallsyms gives it" {
	replayed db
	names_match_kallsyms guest/100 "$SAVED.kallsyms"
}

@test "a sample whose capture is missing is cut, and takes no other sample's" {
	replayed db
	local unwound
	unwound=$(counted unwound)
	kvmprof script | awk -v RS= '{ gsub(/\n/, " "); print }' | sort > whole.txt
	replayed db without-captures=3
	holds "$(counted recorder-behind) * 3 >= $unwound - 3 && $(counted recorder-behind) * 3 <= $unwound + 100"
	kvmprof script | awk -v RS= '!/\[cut\]/ { gsub(/\n/, " "); print }' | sort > rest.txt
	holds "$(wc -l < rest.txt) > 1000"
	same "$(comm -13 whole.txt rest.txt)" ''
}

@test "a guest whose memory can no longer be read keeps its kernel stacks, and its programs get no false names" {
	replayed db without-memory
	every_stack "workload;.*;$SYSCALL(;$NAME)*;vfs_read(;$NAME)*;chacha_permute" "workload;.*;chacha_permute"
	same "$(count mode,dso 'guest-user,[^[].*')" 0
}

@test "a test program's worker gives the same bytes again, for its samples and its exits" {
	replayed testprog
	same "$(counted unwound)" "$(count machine 'guest/.*' --guest -i "$SAVED.kvmprof.data")"
}

# bats test_tags=matrix
@test "under page-table isolation, every sample in the workload's own work has its whole stack" {
	replayed isolated
	workload_is_exact workload
}

# bats test_tags=matrix
@test "without RSP, every stack in the workload's own work is whole" {
	replayed intel
	every_stack "workload;$START;kernel_work(;$NAME)*;vfs_(read|write)(;$NAME)+" 'workload;.*;vfs_(read|write);.*;(chacha_permute|wp512_process_buffer)'
	every_stack "workload;$START;user_work;spin_(long|short)" 'workload;.*;spin_(long|short)'
}

# bats test_tags=matrix
@test "without RSP, nine in ten stacks of a program with threads and no frame pointers are whole, and none is false" {
	replayed mix without-sp
	threads_are_followed guest/100 90
	holds "$(stacks '.*;thread_main;.*;churn') > 50 && $(stacks '.*;main;.*;churn') > 50"
}

# bats test_tags=matrix
@test "the recovery of kernel stacks without RSP gives the same verdicts again" {
	local name equal cut wrong
	for name in db web; do
		replayed compare-$name
		read -r _ equal cut wrong < <(grep '^compared ' counts.txt)
		same "$equal $cut $wrong" "$(cat "$SAVED.verdicts")"
	done
}

# bats test_tags=matrix
@test "every sample in a brief process's own function has its whole stack" {
	replayed brief
	every_stack "varied;$START;spin_briefly" 'varied;.*;spin_briefly'
}

# bats test_tags=matrix
@test "files that are only on a disk complete every stack that waited for them" {
	replayed disk
	workload_is_exact movable
	workload_is_exact contained
	same "$(guest_stacks kvmprof.data)" "$(guest_stacks "$SAVED.kvmprof.data")"
}

# bats test_tags=matrix
@test "a worker that follows hundreds of waiting threads gives the same bytes again" {
	replayed waits
	holds "$(counted waits) > 400"
}
