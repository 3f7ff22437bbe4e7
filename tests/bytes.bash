# usage: little BYTES NUMBER     The number's bytes, the lowest first.
little() {
	local i escape
	for ((i = 0; i < $1; i++)); do
		printf -v escape '\\x%x' $(($2 >> 8 * i & 255))
		printf %b "$escape"
	done
}
