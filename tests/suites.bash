# Reads the table tests/suites, from the top of the tree.

# usage: suite_names [TIER]
# shellcheck disable=SC2120 # The tier is optional.
suite_names() {
	awk -v tier="${1:-}" '/^[a-z]/ && (tier == "" || $2 == tier) { print $1 }' tests/suites
}

# usage: suite_read NAME     Sets SUITE_TIER, _BUILD, _DIRECTORY (the build's), _HOST, _TAGS and _FILES.
# A pattern that matches no file stays in SUITE_FILES as it is.
# shellcheck disable=SC2034 # The callers use them.
suite_read() {
	local words pattern
	read -ra words < <(awk -v name="$1" '/^[a-z]/ && $1 == name' tests/suites) || return
	SUITE_TIER=${words[1]} SUITE_BUILD=${words[2]} SUITE_HOST=${words[3]#-} SUITE_TAGS=${words[4]#-} SUITE_FILES=()
	SUITE_DIRECTORY=build/$SUITE_BUILD
	[ "$SUITE_BUILD" != release ] || SUITE_DIRECTORY=build
	for pattern in "${words[@]:5}"; do
		# shellcheck disable=SC2206 # The pattern is to be expanded.
		SUITE_FILES+=(tests/$pattern)
	done
}
