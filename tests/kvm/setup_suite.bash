# One emulated host serves all the tests of a run. LAB_KERNEL chooses its kernel.
setup_suite() {
	export LAB=$BATS_SUITE_TMPDIR/lab
	"$(dirname "${BASH_SOURCE[0]}")/../lab/lab" start "$LAB" "${LAB_KERNEL:-6.1}"
}

teardown_suite() {
	"$(dirname "${BASH_SOURCE[0]}")/../lab/lab" stop "$LAB"
}
