# The stacks that the lab's workload has, by its source and Linux's. For the lab's tests and for their replays.
# shellcheck disable=SC2034 # The tests use them.
START='_start;__libc_start_main(_impl)?;(__libc_start_call_main|\[libc.so.6\]);main'
SYSCALL='entry_SYSCALL_64(_after_hwframe)?;do_syscall_64'
INTERRUPT='(asm_[a-z0-9_]+|error_entry)'
# The share of interrupts and entry code depends on the emulator's speed. The stacks of these functions do not.
WORK='.*;(spin_long|spin_short|chacha_permute|wp512_process_buffer)'

# usage: stacks PATTERN [FILE]     The samples in folded.txt whose line, up to its count, matches.
stacks() {
	{ grep -E "^($1) [0-9]+\$" "${2:-folded.txt}" || true; } | awk '{ sum += $NF } END { print sum + 0 }'
}

# usage: most PERCENT PART WHOLE     Of the stacks that match WHOLE, those that match PART. Shows the others.
most() {
	local part whole
	part=$(stacks "$2" <(grep -E "^($3) [0-9]+\$" folded.txt)) whole=$(stacks "$3")
	grep -E "^($3) [0-9]+\$" folded.txt | grep -vE "^($2) [0-9]+\$" | sort -t' ' -k2 -nr | head -n 10
	echo "# $part of $whole" >&3
	holds "$whole >= 100 && $part * 100 >= $whole * $1"
}

# usage: workload_is_followed MACHINE COMM [FLAG...]
# The workload only spins in two functions, reads /dev/urandom and writes to a hash, and may be interrupted in any.
workload_is_followed() {
	local machine=$1 comm=$2
	shift 2
	kvmprof report --machine "$machine" --format folded "$@" | grep -E "^$machine;$comm;" > folded.txt
	local spin="user_work(;spin_long|;spin_short)?(;$INTERRUPT(;.*)?)?"
	local either='x64_sys_call|syscall_(enter_from|exit_to)_user_mode'
	local reading="(__libc_)?read(;$SYSCALL(;($either|__x64_sys_read|ksys_read)(;.*)?)?)?"
	local writing="(__libc_)?write(;$SYSCALL(;($either|__x64_sys_write|ksys_write)(;.*)?)?)?"
	local whole="$machine;$comm;$START;($spin|kernel_work(;$reading|;$writing)?)"
	most "${FLOOR:-95}" "$whole" '.*'
	most "${WORK_FLOOR:-99}" "$whole" "$WORK"
	holds "$(stacks '.*;ksys_read;vfs_read;(.*;)?get_random_bytes_user;.*chacha_permute') >= 10"
	holds "$(stacks '.*;ksys_write;vfs_write;.*;hash_sendmsg;.*;wp512_update;wp512_process_buffer') >= 10"
}

# usage: threads_are_followed MACHINE PERCENT     Of its samples in user code. No stack may be false.
threads_are_followed() {
	kvmprof report --machine "$1" --guest-comm threads --format folded > all.txt
	grep -E ';(main|thread_main|round_of_work|[a-z]+_caller|churn|by_pointer|sort_numbers|compare|copy_bytes|\[libc.so.6\]|[a-z_]*(sort|memmove)[a-z0-9_.]*) [0-9]+$' all.txt > folded.txt
	local libc='(\[libc.so.6\]|[a-z_]*(qsort|msort|memcpy|memmove)[a-z0-9_.@]*|\[threads\])'
	local start="($START|(\[libc.so.6\]|_*clone3);(\[libc.so.6\]|start_thread);thread_main)"
	local work="(;near_caller(;churn)?|;far_caller(;near_caller)?(;churn)?|;tail_caller|;churn|;by_pointer|;(sort_numbers|copy_bytes)(;$libc)*(;compare)?)?"
	local whole="$1;threads;$start(;round_of_work$work)?"
	most "$2" "$whole" '.*'
	most 100 "$whole|.*;\[cut\];.*" '.*'
	holds "$(stacks '.*;round_of_work;far_caller;near_caller;churn') > 5"
}

# usage: names_match_kallsyms MACHINE KALLSYMS [FLAG...]
# Each sample in the upper half must have a name that the file gives to the last symbol at or below its address.
# A thunk that the kernel has made must lie in the upper half of a cache line, in a page where the file has no symbol.
# Some must lie in the kernel proper, and some in the workload's module.
names_match_kallsyms() {
	local machine=$1 kallsyms=$2
	shift 2
	kvmprof script -G --machine "$machine" "$@" > samples.txt
	{
		awk '{ print $1, "a", $3, $4 }' "$kallsyms"
		awk '$(NF - 2) ~ /^ffff/ { sub(/\+0x.*/, "", $(NF - 1)); print $(NF - 2), "b", $(NF - 1), $NF }' samples.txt
	} | sort | awk -v in_module="${IN_MODULE:-20}" -v may_lack="${UNNAMED_PER_MILLE:-0}" '
		$2 == "a" && $1 "" != address { delete names; address = $1 "" }
		$2 == "a" { names[$3] = "(" ($4 ? $4 : "[guest.kernel.kallsyms]") ")" }
		$2 == "b" && $3 == "[unknown]" { unnamed++ }
		$2 == "b" && $3 == "__x86_indirect_its_thunk" && $1 ~ /[2367abef].$/ && substr($1, 1, 13) != substr(address, 1, 13) {
			thunks++; total++; next
		}
		$2 == "b" && $3 != "[unknown]" && names[$3] != $4 { if (wrong++ < 10) print "wrong:", $0 }
		$2 == "b" { files[$4]++; total++ }
		END {
			print wrong + 0, "wrong and", unnamed + 0, "unnamed of", total + 0 (thunks ? ", with " thunks " in thunks" : "")
			exit wrong || unnamed * 1000 > total * may_lack || files["([wp512])"] < in_module || files["([guest.kernel.kallsyms])"] < 100
		}'
}
