#!/usr/bin/env bats
# A directory of periods, merged by the time of day.
# bats file_tags=reading
load ../helpers

MIDNIGHT=1769817600 # 2026-01-31 in UTC.
export TZ=UTC

# usage: period MINUTE [HOST]     It has a sample of "early" at its second 1, and two of "late" at its second 40.
period() {
	local start=$((MIDNIGHT + $1 * 60)) name
	printf -v name 'day/kvmprof-%s-%(%Y%m%dT%H%M%SZ)T.data' "${2:-rack}" $start
	printf '%s\n' 'comm 1 10 10 early' 'comm 1 11 11 late' 'sample 1000000000 u 10 10 0 0x10 u 0x10 0x20' 'times 2' \
		'sample 40000000000 u 11 11 0 0x10 u 0x10 0x20' | forge host="${2:-rack}" clock=${start}000000000,0 > "$name"
}

setup() {
	enter_own_directory
	mkdir day
	for minute in {0..11}; do period "$minute"; done
}

@test "a directory gives what its files give, in every format, and other files in it are left alone" {
	local format files=()
	for file in day/*; do files+=(-i "$file"); done
	touch day/{notes.txt,.kvmprof-rack-order,kvmprof-rack-20260131T000000Z.pb.gz}
	same "$(rows comm -i day)" 12,early 24,late
	for format in text csv json folded pprof html firefox; do
		kvmprof report -i day -g --format $format -o one
		kvmprof report "${files[@]}" -g --format $format -o other
		cmp one other
	done
	same "$(jq -c '[.threads[].samples.data | length] | add' one)" 36
	kvmprof report -i day --format pprof -o day.pb.gz
	contains "$(go tool pprof -top -sample_index samples day.pb.gz)" 'of 36 total'
	same "$(kvmprof report -i day -F sample,comm -t , --header | grep -cE '^(# hostname.*|24,late)$')" 13
	contains "$(kvmprof report -i day)" '12 recordings from 2026-01-31 00:00:01 UTC to 2026-01-31 00:11:40 UTC: 36 samples in 468.00 s on rack'
}

@test "--since and --until cut within periods, as users type them" {
	same "$(rows comm -i day --since '2026-01-31 00:02:30' --until 2026-01-31T00:05:30Z)" 3,early 6,late
	same "$(rows comm -i day --since ' 2026-01-31 0:10 ')" 2,early 4,late
	same "$(rows comm -i day --until '2026-01-31 00:00:40 UTC')" 1,early
	same "$(TZ=CET-1 rows comm -i day --since '2026-01-31 01:11')" 1,early 2,late
	same "$(rows comm -i day --since 2026-01-31T01:11+01:00)" 1,early 2,late
	same "$(rows comm -i day --since 2026-01-31 --until 1h)" 12,early 24,late
	refused 1 'nothing was recorded in that time' report -i day --since 2h
	refused 1 'nothing was recorded in that time' report -i day --until 2026-01-30
	refused 1 '--until is not after --since' report -i day --since 1h --until 2h
	refused 1 'either --time, or' report -i day --since 1h --time +1,+2
	for time in 5 yesterday 2026-02-30 25:00 ''; do refused 2 'is not a time such as' report -i day --since "$time"; done
	echo 'sample 1 u 10 10 0 0x10' | forge > timeless.data
	refused 1 'timeless.data does not tell the time of day' report -i timeless.data --since 1h
}

@test "periods outside the time are not opened, and hosts are told apart" {
	echo damaged | tee day/kvmprof-rack-20260131T00{00,11}00Z.data
	period 5 other
	same "$(kvmprof report -i day --since '2026-01-31 00:05' --until '2026-01-31 00:07' --format csv | cut -d, -f1,4,6 | sort | xargs)" \
		'1,other,early 2,other,late 2,rack,early 4,rack,late samples,host,comm'
	refused 1 'kvmprof-rack-20260131T000000Z.data: not a' report -i day
}

@test "a period that is removed meanwhile is left out with a warning, and one that fails leaves no half report" {
	ln -s gone day/kvmprof-rack-20260131T001200Z.data
	contains "$(kvmprof report -i day 2>&1)" 'kvmprof-rack-20260131T001200Z.data was removed meanwhile, and is left out'
	printf '%s\n' 'record 1 10 9 2' | forge > day/kvmprof-rack-20260131T001300Z.data
	refused 1 'kvmprof-rack-20260131T001300Z.data: at offset' report -i day --format firefox
	refused 1 'would overwrite it' report -i day --until '2026-01-31 00:05' -o day/kvmprof-rack-20260131T000100Z.data
	mkdir profiles
	touch profiles/kvmprof-rack-20260131T000000Z.pb.gz
	refused 1 'merge those with go tool pprof' report -i profiles
}

# bats test_tags=capped
@test "1,440 periods take few descriptors, and at most twice the memory of ten" {
	local minute name format
	rm day/*
	awk 'BEGIN { for (i = 0; i < 3000; i++) print "sample", i + 1, "u 10 10 0", i * 16, "u", i * 16, i % 50 + 1 }' | forge > one.data
	mkdir ten
	for minute in {0..1439}; do
		printf -v name 'kvmprof-rack-%(%Y%m%dT%H%M%SZ)T.data' $((MIDNIGHT + minute * 60))
		ln one.data "day/$name"
		((minute >= 10)) || ln one.data "ten/$name"
	done
	ulimit -n 32
	for format in text pprof html; do
		for name in ten day; do command time -f %M -o $name.kib kvmprof report -q -i $name -g --format $format -o $format; done
		holds "$(cat day.kib) <= 2 * $(cat ten.kib)"
	done
	contains "$(cat text)" '1440 recordings: 4320000 samples'
}

# bats test_tags=capped
@test "running out of memory is a message" {
	local kib
	awk 'BEGIN { for (i = 0; i < 400000; i++) print "sample", i + 1, "u 10 10 0", i * 16 }' | forge > kvmprof.data
	for kib in 60000 90000 120000 150000; do
		(ulimit -v $kib; refused 1 'kvmprof: out of memory' report --format json --sort symbol)
	done
}
