# Builds recordings of exits. Their formats put fields where no kernel does.

# usage: format SYSTEM/EVENT 'FIELD:SIZE...' [PRINT]
format() {
	local field offset=8
	mkdir -p "events/$1"
	{
		printf 'name: %s\nID: %s\nformat:\n' "${1#*/}" $((++LAST_ID))
		printf '\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n'
		for field in $2; do
			printf '\tfield:u%s %s;\toffset:%s;\tsize:%s;\tsigned:0;\n' $((${field#*:} * 8)) "${field%:*}" $offset "${field#*:}"
			offset=$((offset + 8))
		done
		printf '\nprint fmt: %s\n' "${3:-\"\"}"
	} > "events/$1/format"
}

x86_formats() {
	format kvm/kvm_exit 'vcpu_id:4 info1:8 isa:4 error_code:4 guest_rip:8 intr_info:4 exit_reason:4 info2:8' \
		'"reason %s rip 0x%lx", REC->isa == 1 ? __print_symbolic(REC->exit_reason, { 0, "EXCEPTION_NMI" }, '\
'{ 1, "EXTERNAL_INTERRUPT" }, { 10, "CPUID" }, { 12, "HLT" }, { 30, "IO_INSTRUCTION" }, { 32, "MSR_WRITE" }, '\
'{ 24, "VMRESUME" }, { 49, "EPT_MISCONFIG" }) : __print_symbolic(REC->exit_reason, { 10, "read_cr10" }), REC->guest_rip'
	format kvm/kvm_entry vcpu_id:4
	format kvm/kvm_pio 'port:4 rw:4'
	format kvm/kvm_mmio 'gpa:8 type:4'
	format kvm/kvm_msr 'ecx:4 write:4'
	format kvm/kvm_userspace_exit errno:4
	format kvm/kvm_fpu load:4
	format kvm/kvm_vcpu_wakeup 'waited:1 ns:8'
	format sched/sched_wakeup 'target_cpu:4 pid:4'
}

# usage: traces [ARCH] < SCRIPT     Times are in microseconds, and "v" stands for the vCPU's thread on CPU 0.
traces() {
	[ -d events ] || x86_formats
	{
		echo '0 v comm CPU 0/KVM'
		cat
	} | awk 'NF { $1 = sprintf("%.0f", 1e9 + $1 * 1000); sub(/ v /, " 100 101 0 "); print }' |
		forge-traces "${1:-x86_64}" events/*/*/format > kvmprof.data
}

# usage: vmx_exit TIME MICROSECONDS REASON [FIELD=VALUE...]
vmx_exit() {
	echo "$1 v kvm_exit isa=1 exit_reason=$3 ${*:4}"
	echo "$(($1 + $2)) v kvm_entry"
}

# usage: exit_rows KEYS [FLAG...]
exit_rows() {
	kvmprof stat report --format csv --sort "$@" > exits.csv 2> exits.err || abort_test exits.err
	tail -n +2 exits.csv
}

# usage: stat_json JQ_ARGUMENT...
stat_json() {
	kvmprof stat report --format json > stat.json 2> stat.err || abort_test stat.err
	jq "$@" stat.json
}

# "PART MICROSECONDS" for each part of the first vCPU's time that is not 0.
vcpu_times() {
	stat_json -r '.vcpus[0] | to_entries[] | select((.key | endswith("_ns")) and .value > 0) | "\(.key[:-3]) \(.value / 1000)"'
}
