# Shared by all bats files. $BUILD is the build under test.
bats_require_minimum_version 1.8.0
ROOT=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/..")
PATH=$ROOT/${BUILD:-build}:$ROOT/build/tools:$PATH
SUBJECT=$ROOT/build/tools/subject
BASE=0x555500000000
unset COLUMNS SUDO_USER XDG_CACHE_HOME DEBUGINFOD_URLS
export LC_ALL=C

# usage: abort_test LOG     Fails the test even from a pipeline or a command substitution, whose status bats never sees.
abort_test() {
	cat "$1" >&2
	echo "kvmprof failed in ${FUNCNAME[1]}" >&2
	kill -USR1 $$
	exit 1
}
trap 'exit 1' USR1

enter_own_directory() {
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$BATS_TEST_TMPDIR
}

setup() {
	enter_own_directory
}

# usage: same ACTUAL EXPECTED_LINE...
same() {
	local actual=$1
	shift
	diff -u <(printf '%s\n' "$@") <(printf '%s\n' "$actual")
}

# usage: contains TEXT PART     Line breaks and runs of blanks count as one blank.
contains() {
	[[ $(tr -s ' \n' ' ' <<< "$1") == *"$2"* ]] || { printf 'expected "%s" in:\n%s\n' "$2" "$1" >&2; false; }
}

# usage: refused STATUS PART ARGUMENT...     kvmprof fails with that status and message, and prints no result.
refused() {
	local expected=$1 part=$2 status=0 message
	shift 2
	message=$(kvmprof "$@" 2>&1 > refused.out) || status=$?
	contains "$message" "$part"
	same "$status" "$expected"
	[ ! -s refused.out ]
}

# usage: rows KEYS [FLAG...]     "SAMPLES,KEY,..." for each row of a report, sorted by the keys.
rows() {
	kvmprof report --format csv --sort "$@" > rows.csv 2> rows.err || abort_test rows.err
	tail -n +2 rows.csv | cut -d, -f1,4- | sort -t, -k2
}

# usage: count KEYS VALUES [FLAG...]     The samples of the rows whose keys match the regular expression.
count() {
	local keys=$1 pattern=$2
	shift 2
	rows "$keys" "$@" | { grep -E "^[0-9]+,($pattern)\$" || true; } | awk -F, '{ sum += $1 } END { print sum + 0 }'
}

# usage: holds EXPRESSION     Arithmetic that shows its figures when it is false.
holds() {
	(($1)) || { echo "false: $1" >&2; false; }
}

# usage: address_of FILE SYMBOL
address_of() {
	nm "$1" | awk -v name="$2" '$3 == name { print "0x" $1 }'
}

# usage: at SYMBOL [OFFSET]     Its address in the subject, loaded at BASE.
at() {
	echo $((BASE + $(address_of "$SUBJECT" "$1") + ${2:-0}))
}

build_id_of() {
	readelf -n "$1" | awk '/Build ID/ { print $3 }'
}

# usage: map_line TIME PID FILE BASE [BUILD_ID]     A line for forge that maps FILE's code as a loader would.
map_line() {
	local offset address size
	read -r offset address size < <(readelf -lW "$3" | awk '$1 == "LOAD" && / E / { print $2, $3, $5 }')
	echo "mmap $1 u $2 $(($4 + (address & ~4095))) $(((offset % 4096 + size + 4095) & ~4095)) $((offset & ~4095))" \
		"$(readlink -f "$3") ${5-$(build_id_of "$3")}"
}

# usage: host_rows_agree_with_perf FILE [PERF_FLAG...]
# Thread, file and function of the host's samples. Addresses without a name count together, and so do those in the
# vdso and in PLT stubs, which perf 6.1 misnames. The two can pick different aliases of one address, so the C
# library's functions go by address, and one sample in 200 may differ.
host_rows_agree_with_perf() {
	local file=$1
	shift
	libc_functions > libc.functions
	perf report -i "$file" --stdio --no-children -g none -n -t $'\t' --sort comm,dso,sym "$@" 2> perf.err |
		awk -F' *\t *' '!/^#/ && $5 ~ /^\[[.k]\]/ { print $2 "\t" $3 "\t" $4 "\t" substr($5, 5) }' | sum_rows > perf.rows
	kvmprof report -i "$file" --host --format json --sort comm,dso,symbol "$@" > our.json
	jq -r '.rows[] | [.samples, .comm, .dso, .symbol] | @tsv' our.json | sum_rows > our.rows
	[ -s perf.rows ]
	diff perf.rows our.rows || true
	awk -F'\t' '{ gap[$1 FS $2 FS $3] += FILENAME == "perf.rows" ? $4 : -$4; total += $4 }
		END { for (row in gap) apart += gap[row] < 0 ? -gap[row] : gap[row]; exit apart * 200 > total }' perf.rows our.rows
}

# "ADDRESS NAME" for every name, with those of its debug file if that is installed.
libc_functions() {
	local libc id debug
	libc=$(gcc -print-file-name=libc.so.6)
	id=$(build_id_of "$libc")
	debug=/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug
	{
		nm -D "$libc"
		[ ! -f "$debug" ] || nm "$debug"
	} | awk '$2 ~ /^[TtWwi]$/ { sub(/@.*/, "", $3); print $1 "\t" $3 }'
}

sum_rows() {
	awk -F'\t' 'FILENAME != "-" { address[$2] = $1; next }
		{ sub(/ +$/, "", $4); if ($4 ~ /^(0x[0-9a-f]+|0+|.*@plt|_init)$/ || $3 == "[vdso]") $4 = "?" }
		$3 == "libc.so.6" { sub(/@.*/, "", $4); if ($4 in address) $4 = address[$4] }
		{ sum[$2 "\t" $3 "\t" $4] += $1 }
		END { for (key in sum) print key "\t" sum[key] }' libc.functions - | sort
}

# usage: frames [FLAG...]     Each distinct stack, from its outermost frame, with its count.
frames() {
	kvmprof report --format folded "$@" > frames.out 2> frames.err || abort_test frames.err
	cut -d';' -f3- frames.out | sort
}

# For a file's setup_file.
needs_recording() {
	perf record -q -a -e cpu-clock -o /dev/null true 2> /dev/null || skip "this user may not record the whole host"
}

needs_shared_recordings() {
	RECORDINGS=$ROOT/../shared/recordings
	[ -f "$RECORDINGS/INDEX.tsv" ] || skip "there is no ../shared/recordings"
}

# For a file's teardown.
end_jobs() {
	local pids
	mapfile -t pids < <(jobs -p)
	[ ${#pids[@]} = 0 ] || kill "${pids[@]}" 2> /dev/null || true
}

# usage: await COMMAND...
await() {
	for _ in $(seq 300); do
		! "$@" || return 0
		sleep 0.1
	done
	false
}
