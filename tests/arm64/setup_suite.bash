# shellcheck source=tests/kvm/setup_suite.bash
. "$(dirname "${BASH_SOURCE[0]}")/../kvm/setup_suite.bash"
