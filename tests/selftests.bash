# What is known of the kernel's selftests in the lab, and of the bugs that tests/lab/build-selftests plants in one.
SELFTESTS=$ROOT/build/lab/selftests

# usage: planted_line VERSION CHOICE     CHOICE is a bug's initial and its place, as A2.
planted_line() {
	grep -nE "PLANT_${2:0:1}[A-Z]+\(${2:1}\)" "$SELFTESTS/$1/planted.c" | cut -d: -f1 | head -n 1
}

# usage: bug_is_located VERSION CHOICE VERDICT     The last is JSON.
bug_is_located() {
	local line function=guest_code nested=false verdict=$3 fault=fault
	line=$(planted_line "$1" "$2")
	[ "${2:1}" != 3 ] || function=svm_l2_guest_code nested=true
	# Linux 6.1 gives this test no handlers.
	[ "$1" != 6.1 ] || fault=triple-fault
	has() { same "$(jq -r "[$1] | map(tostring) | join(\" \")" <<< "$verdict")" "$2"; }
	echo "$1 $2: $verdict" | cut -c1-900
	has '.nested, .vcpu, (.vm | contains("#"))' "$nested 0 $([ "${2:1}" = 1 ] && echo false || echo true)"
	has '.stack[-1] | .symbol, .srcline' "$function planted.c:$line"
	[ "${2:0:1}" = O ] || has '.function, .line, (.source | startswith("PLANT_"))' "$function $line true"
	case $2 in
	A*) has '.kind, .expression, (.message | test("(7|0x7).*(42|0x2a)"))' 'assertion planted_zero + 7 == 42 true' ;;
	P*) has '.kind, .fault.vector, .fault.error_code, .fault.address' "$fault 14 0x2 0x7deadb000" ;;
	C*) has '.kind, .wild_jump' "$fault 0x7deadb000" ;;
	O*) has '.kind, .stack_overflow, .function, (.stack | length > 10)' 'triple-fault true planted_recursion true' ;;
	L*) has .kind running ;;
	esac
}
