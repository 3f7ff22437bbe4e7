# Helpers for tests in the emulated arm64 host. Its recordings are reported here, on the other architecture.
# shellcheck disable=SC2034 # The tests use its variables.
load ../kvm/lab
load ../kvm/work
load ../selftests

SELFTESTS=$ROOT/build/arm64/lab/selftests
KERNELS=$ROOT/build/arm64/lab/kernels
SYSCALL='el0t_64_sync(;el0t_64_sync_handler(;.*)?)?|ret_to_user|tramp_exit[a-z_]*'
INTERRUPT='(el[01][th]_64_(irq|sync)|ret_to_(user|kernel)|tramp_exit[a-z_]*)'

# usage: boot_command NAME     Most are named after their kernels.
boot_command() {
	case $1 in
	kpti) echo "QEMU_FLAGS='-smp 2' KERNEL_FLAGS='mitigations=auto kpti=1' guest kpti 6.12" ;;
	*) echo "guest $1 $1" ;;
	esac
}

# The name of a guest whose kernel is not the host's.
other_guest() {
	case $LAB_KERNEL in
	*6.1) echo 6.12 ;;
	*newest) echo 6.1 ;;
	*) echo newest ;;
	esac
}

# usage: workload_is_whole NAME     By its source. Only the first instructions of an exception lack what they interrupted.
workload_is_whole() {
	local spin="user_work(;spin_long|;spin_short)?" calls="kernel_work(;(__libc_)?(read|write)(;($SYSCALL))?)?"
	kvmprof report --machine "$1" --guest --format folded > folded.txt
	local whole="$1;workload;$START(;$spin|;$calls)?(;$INTERRUPT(;.*)?)?"
	most 99 "$whole" "$1;workload;.*"
	most 100 "$whole|.*;\[cut\];.*" "$1;workload;.*"
	most 99 '.*;ksys_read;vfs_read;urandom_read_iter;get_random_bytes_user;(.*;)?chacha_block_generic;chacha_permute' '.*;ksys_read;.*;chacha_permute'
	holds "$(stacks '.*;ksys_write;vfs_write;.*;hash_sendmsg;.*;wp512_process_buffer') >= 10"
}

# usage: kallsyms_with_trampoline PID
# KPTI's trampoline runs near the top of the address space, where the highest sample lies in the page of its exit.
kallsyms_with_trampoline() {
	local top
	top=$(kvmprof script -G --guest | awk '$(NF - 2) ~ /^fffff[bf]f[df]f/ { print $(NF - 2) }' | sort | tail -n 1)
	TOP=$top perl -ne 'no warnings; print; $at{$2} = hex $1 if /^(\w+) [tT] (tramp_(vectors|exit\w*))$/;
		END {
			exit unless $ENV{TOP};
			$exit = $at{tramp_exit} || $at{tramp_exit_native};
			printf "%x t %s\n", (hex($ENV{TOP}) & ~0xfff) - (($exit & ~0xfff) - $at{tramp_vectors}) + ($at{$_} - $at{tramp_vectors}), $_ for keys %at;
			printf "%x t __entry_tramp_text_start\n", hex($ENV{TOP}) & ~0xfff unless %at;
		}' "$LAB/guestmount/$1/proc/kallsyms"
}

# usage: is_named_and_whole NAME     Leaves its pid in $PID.
is_named_and_whole() {
	PID=$(guest_pid "$1")
	while_running "$PID" "sleep 1; $TRANSCRIBED kvmprof record -p $PID --duration 8"
	keep_transcript ../arm64/replay/workload
	kallsyms_with_trampoline "$PID" > kallsyms
	UNNAMED_PER_MILLE=1 names_match_kallsyms "$1" kallsyms >&3
	workload_is_whole "$1"
	same "$(kvmprof info --format json | jq -c '.dropped + .warnings')" '[]'
}
