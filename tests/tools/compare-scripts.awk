# The frames of perf's script, then of ours, and then any branches: see compare-scripts. objdump is the judge.

BEGIN { PERF = 1; OUR = 2 }
FNR == 1 { side++ }
side > OUR { has_no_branches[FNR] = NF == 1; next }
/^\t/ { add_frame($0); next }
NF { samples[side]++ }
NF > 1 { add_frame(gensub(/^\s*\S+/, "", 1)) }

# Zeros and -1 are no addresses, and [cut] is no frame. In a stack perf gives a file offset for an address.
function add_frame(text,    part, frame) {
	match(text, /^\s*([0-9a-f]+) (.*) \(([^()]*( \(deleted\))?[^()]*)\)$/, part)
	is_cut[side, samples[side]] += part[3] == "[cut]"
	if (depth[side, samples[side]] && part[1] ~ /^(0|f{16})$/ && part[3] ~ /^\[(unknown|cut)\]$/)
		return
	frame = side SUBSEP samples[side] SUBSEP (++depth[side, samples[side]])
	shown[frame] = text
	in_kernel[frame] = length(part[1]) == 16 && part[1] ~ /^ff/
	offset[frame] = match(part[2], /\+0x[0-9a-f]+$/) ? strtonum(substr(part[2], RSTART + 1)) : -1
	name[frame] = RSTART ? substr(part[2], 1, RSTART - 1) : part[2]
	place[frame] = match(part[3], /\+0x[0-9a-f]+$/) ? strtonum(substr(part[3], RSTART + 1)) : strtonum("0x" part[1])
	file[frame] = file_name(RSTART ? substr(part[3], 1, RSTART - 1) : part[3])
	is_return[frame] = depth[side, samples[side]] > 1 && in_kernel[frame] == in_kernel[previous]
	# perf has already stepped back from a return address that it unwound.
	place[frame] += side == PERF && unwound && is_return[frame] && !in_kernel[frame]
	previous = frame
}

# A kernel or a module goes by its name, where perf may give the path of its file.
function file_name(path) {
	if (path ~ /\/vmlinux$/)
		return "[kernel.kallsyms]"
	return path ~ /\.ko(\.[a-z]+)?$/ ? "[" gensub(/-/, "_", "g", gensub(/^.*\/|\.ko.*$/, "", "g", path)) "]" : path
}

# Notes, by file offset, what objdump calls each byte of code, and which instructions follow a call.
function disassemble(path,    command, line, word, label, bias, at, last, was_call) {
	if (path in disassembled)
		return
	disassembled[path]
	command = "objdump -dCF --no-show-raw-insn '" (path == "[vdso]" ? vdso : ENVIRON["FILES_ROOT"] path) "' 2> /dev/null"
	while ((command | getline line) > 0) {
		if (match(line, /^([0-9a-f]+) <(.*)> \(File Offset: (0x[0-9a-f]+)\):$/, word)) {
			label = word[2]
			bias = strtonum(word[3]) - strtonum("0x" word[1])
		} else if (match(line, /^ *([0-9a-f]+):\t(.*)/, word)) {
			at = strtonum("0x" word[1]) + bias
			labels[path, at] = label
			if (was_call)
				after_call[path, at] = last
			was_call = word[2] ~ /^(addr32 |notrack |bnd )?call/
			last = label
		}
	}
	close(command)
}

function label_of(frame) {
	disassemble(file[frame])
	return is_return[frame] ? after_call[file[frame], place[frame]] : labels[file[frame], place[frame]]
}

function judge_frame(perfs, ours) {
	if (file[perfs] ~ /^\/tmp\/perf-[0-9]+\.map$/ && file[ours] !~ /^\/tmp/ && name[perfs] == "[unknown]")
		return "perf names a JIT map that it did not find"
	if (file[perfs] != file[ours] && is_return[ours] && place[ours] % 4096 == 0 && name[perfs] name[ours] == "[unknown][unknown]")
		return "perf takes a return address for the start of the next map"
	if (file[perfs] != file[ours])
		return "wrong file"
	if (name[perfs] == name[ours])
		return "same"
	if (offset[ours] >= 0 && offset[ours] == offset[perfs] + (unwound && is_return[ours] && !in_kernel[ours]))
		return "another name of the same address"
	if (is_return[perfs] && offset[perfs] == 0)
		return "perf takes a return address for the start of the next function"
	if (in_kernel[ours])
		return "wrong name"
	if (label_of(ours) == name[ours] || index(label_of(ours), name[ours] "@@") == 1)
		return "objdump has our name"
	if (label_of(ours) ~ /^\*ABS\*.*@plt$/ && name[ours] ~ /@plt$/)
		return "objdump has our name"
	return name[ours] == "[unknown]" && label_of(ours) ~ /^\.plt|@plt-0x10$/ ? "objdump has no function there" : "wrong name"
}

function is_same_place(perfs, ours) {
	return in_kernel[perfs] && in_kernel[ours] || file[perfs] == file[ours] && (place[perfs] - place[ours] ~ /^[01]$/ || file[ours] == "[unknown]")
}

function has_only_calls(side, sample,    n, frame) {
	for (n = 2; n <= depth[side, sample]; n++) {
		frame = side SUBSEP sample SUBSEP n
		if (!in_kernel[frame] && is_return[frame] && label_of(frame) == "")
			return 0
	}
	return 1
}

# For stacks that each tool has unwound itself. "" if they have the same frames.
function judge_unwinding(sample,    n, matched) {
	for (n = 1; n <= depth[OUR, sample]; n++)
		matched += matched < depth[PERF, sample] && is_same_place(PERF SUBSEP sample SUBSEP (matched + 1), OUR SUBSEP sample SUBSEP n)
	if (matched == depth[PERF, sample] && matched == depth[OUR, sample])
		return ""
	if (!has_only_calls(OUR, sample))
		return "wrong stack"
	if (matched == depth[PERF, sample])
		return "perf leaves out frames"
	return has_only_calls(PERF, sample) ? "wrong stack" : "perf has a return address that follows no call"
}

function count(verdict, sample, n) {
	if (verdicts[verdict]++ < 3 && verdict ~ /^wrong/) {
		print verdict, "in sample", sample (n ? ", frame " n : "")
		for (n = 1; n <= depth[PERF, sample] || n <= depth[OUR, sample]; n++)
			print shown[PERF, sample, n], "|", shown[OUR, sample, n]
	}
	failed += verdict ~ /^wrong/
}

# The chain of a precise event starts some instructions late. Both tools agree on the sample's own address.
function judge_sample(sample,    verdict, n) {
	if (unwound && (verdict = judge_unwinding(sample)))
		return count(verdict, sample)
	if (!depth[PERF, sample] && is_cut[OUR, sample])
		return count("perf drops a whole chain for one word that is no address", sample)
	if (depth[PERF, sample] != depth[OUR, sample])
		return count("wrong depth", sample)
	for (n = 1; n <= depth[OUR, sample]; n++) {
		verdict = judge_frame(PERF SUBSEP sample SUBSEP n, OUR SUBSEP sample SUBSEP n)
		if (n == 1 && verdict == "wrong file" && in_kernel[PERF, sample, 1] != in_kernel[OUR, sample, 1])
			verdict = "perf starts a stack elsewhere than at its sample"
		if (verdict == "wrong file" && has_no_branches[sample] && !is_return[OUR, sample, n])
			verdict = "perf takes a frame from a sample's branches, of which it has none"
		count(verdict, sample, n)
	}
}

END {
	if (samples[PERF] != samples[OUR] || !samples[OUR])
		count("wrong number of samples")
	for (sample = 1; sample <= samples[OUR]; sample++)
		judge_sample(sample)
	for (verdict in verdicts)
		print verdicts[verdict], verdict
	exit failed > 0
}
