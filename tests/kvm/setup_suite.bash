# One emulated host serves all the tests of a run. LAB_KERNEL chooses its kernel, or LAB_STARTED names one that runs.
setup_suite() {
	export LAB=${LAB_STARTED:-$BATS_SUITE_TMPDIR/lab}
	[ -n "${LAB_STARTED:-}" ] || "$(dirname "${BASH_SOURCE[0]}")/../lab/lab" start "$LAB" "${LAB_KERNEL:-6.1}"
}

teardown_suite() {
	# tests/run counts each as a failure.
	[ -z "${SANITIZER_REPORTS:-}" ] || find "$LAB" -maxdepth 1 -name 'report.[0-9]*' -exec mv -t "$SANITIZER_REPORTS" {} +
	[ -n "${LAB_STARTED:-}" ] || "$(dirname "${BASH_SOURCE[0]}")/../lab/lab" stop "$LAB"
}
