#!/usr/bin/env bats
# Shapes of recordings that make a careless reader quadratic. Each needs about a second and 100 MB; the caps are far above
# that, and far below what the square would take.
# The sanitizers cannot run under a cap on memory.
# bats file_tags=capped,reading
load ../helpers

capped() {
	(ulimit -t 30 -v 1000000; "$@")
}

@test "a process with 100,000 maps, which then forks 100,000 times" {
	{
		echo 'comm 1 10 10 parent'
		awk 'BEGIN { for (i = 0; i < 1e5; i++) printf "mmap 2 u 10 %.0f 4096 0 /lib/%s\n", 2 ^ 32 + 8192 * (i * 7919 % 1e5), i % 2 ? "odd" : "even"
			for (pid = 1000; pid < 101000; pid++) {
				print "fork", pid, pid, 10, pid, 10
				printf "mmap %d u %d %.0f 4096 0 /lib/own\n", pid, pid, 2 ^ 32 + 8192 * 5e4
				printf "sample %d u %d %d 0 %.0f\n", pid, pid, pid, 2 ^ 32 + 8192 * (pid - 1000)
			} }'
	} | forge > kvmprof.data
	same "$(capped rows dso)" 49999,even 50000,odd 1,own
}

@test "100,000 distinct files, and a line of 100,000 forks and execs that all live on" {
	awk 'BEGIN { for (pid = 1000; pid < 101000; pid++) {
		print "fork", pid, pid, pid - 1, pid, pid - 1
		print "comm", pid, pid, pid, "heir", "exec"
		print "mmap", pid, "u", pid, 4096, 4096, 0, "/gone/" pid
		print "sample", pid, "u", pid, pid, 0, 4100
	} }' | forge > kvmprof.data
	same "$(capped rows comm)" 100000,heir
	same "$(capped kvmprof script -q -F dso,ip | sort -u | grep -c gone)" 100000
}

@test "400,000 records with no round markers, backwards or in many runs that all overlap, come out in order" {
	local order
	for order in '4e5 - i' 'i % 200 * 2000 + int(i / 200) + 1' 'i % 2 * 2e5 + int(i / 2) + 1'; do
		awk "BEGIN { for (i = 0; i < 4e5; i++) printf \"sample %.0f u 10 10 0 16\n\", 1000 * ($order) }" | forge > kvmprof.data
		capped kvmprof script -q -F time | tr -d '.:' | awk '$1 != NR { exit 1 } END { exit NR != 4e5 }'
	done
}

@test "1,000 guests with one kernel hold its symbols once, wherever each boot has put it" {
	for slide in 1 2 3 4; do
		awk -v slide=$slide 'BEGIN { for (i = 0; i <= 6000; i++)
			printf "ffffffff8%d%06x T %s\n", slide, i * 64, !i ? "_text" : i == 6000 ? "_etext" : "a_function_whose_name_is_as_long_as_this_" i }' > "kallsyms$slide"
	done
	mkdir -p gm/{1000..1999}/proc
	for pid in {1000..1999}; do
		ln "kallsyms$((pid % 4 + 1))" "gm/$pid/proc/kallsyms"
		echo "sample 1 gk $pid $pid 0 0xffffffff8$((pid % 4 + 1))000040"
	done | forge > kvmprof.data
	(ulimit -Sn 512; command time -f %M -o kibibytes kvmprof report --sort symbol --format csv --guestmount gm > rows.csv)
	same "$(tail -n +2 rows.csv | cut -d, -f1,4)" 1000,a_function_whose_name_is_as_long_as_this_1
	holds "$(cat kibibytes) < 60000" # A copy for each would take 370 MB.
}
