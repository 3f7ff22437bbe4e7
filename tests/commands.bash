# usage: all_commands [WORD...]     A line for those words, and one for each command that their help leads to.
all_commands() {
	local name
	echo "$*"
	for name in $(kvmprof "$@" --help | sed -n '/^Commands:$/,/^$/s/^  \([^ ]*\).*/\1/p'); do
		all_commands "$@" "$name"
	done
}
