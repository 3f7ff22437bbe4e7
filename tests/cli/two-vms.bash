# A recording of two VMs and their host, in which every figure is known.

# usage: kernel_file FILE BASE NAME...     A function every 256 bytes.
kernel_file() {
	local file=$1 address=$2 name
	shift 2
	mkdir -p "$(dirname "$file")"
	for name in _text "$@" _etext; do
		printf '%x T %s\n' "$address" "$name"
		address=$((address + 256))
	done > "$file"
}

# usage: two_vms FILE [WEB_PID [WEB_TEXT [COPIES [FORGE_OPTION...]]]]
# In its first second web spends 6 samples, or COPIES, in sys_read;copy and 2 in sys_read, and the host 1 for web. In its
# last second db's two vCPUs spend 4 and 3 in flush, and the host's subject 4.
two_vms() {
	local file=$1 web=${2:-10} text=${3:-0xffffffff81000000} copies=${4:-6}
	shift $(($# < 4 ? $# : 4))
	kernel_file "gm/$web/proc/kallsyms" "$text" sys_read copy
	kernel_file gm/20/proc/kallsyms 0xffffffff81000000 flush
	kernel_file host.kallsyms 0xffffffff81000000 vcpu_run
	forge "$@" > "$file" <<- END
		vm 1 $web web
		vm 1 20 db
		comm 1 $web $((web + 1)) CPU%200/KVM
		comm 1 20 21 CPU%200/KVM
		comm 1 20 22 CPU%201/KVM
		comm 1 60 60 subject
		$(map_line 1 60 "$SUBJECT" "$BASE")
		times $copies
		sample 1000000000 gk $web $((web + 1)) 0 $(printf '0x%x gk 0x%x 0x%x' $((text + 512)) $((text + 512)) $((text + 260)))
		times 2
		sample 1500000000 gk $web $((web + 1)) 0 $(printf 0x%x $((text + 256)))
		sample 2000000000 k $web $((web + 1)) 0 0xffffffff81000100
		times 4
		sample 10000000000 gk 20 21 1 0xffffffff81000100
		times 3
		sample 10500000000 gk 20 22 1 0xffffffff81000100
		times 4
		sample 11000000000 u 60 60 1 $(at one_part) u $(at one_part) $(at main 8)
		end
	END
}

# usage: named COMMAND [FLAG...]
named() {
	kvmprof "$@" --guestmount gm --kallsyms host.kallsyms
}

EVIL_VM='</script><img src=x onerror=alert(1)>'
EVIL_FUNCTION='=cmd|"<script>alert(1)</script>;\xff\x9b2J'

# usage: hostile FILE     One sample, under those names. kvmprof shows the last two bytes as they are spelt there.
hostile() {
	kernel_file gm/10/proc/kallsyms 0xffffffff81000000 "$(printf %b "$EVIL_FUNCTION")"
	kernel_file host.kallsyms 0xffffffff81000000
	printf '%s\n' "vm 1 10 ${EVIL_VM// /%20}" 'comm 1 10 11 CPU%200/KVM' 'sample 2 gk 10 11 0 0xffffffff81000100' end |
		forge 'host=<b>&amp;' > "$1"
}
