#!/usr/bin/env bats
# What serve refuses before it records. tests/kvm/9-serve.bats has the rest.
# bats file_tags=reading
load ../helpers

@test "it has no default address, and says what is wrong with one" {
	refused 2 'there is no default address' serve
	for address in :9177 9177 127.0.0.1 ::1:9177 http://127.0.0.1:9177; do refused 1 'give a host and a port' serve --listen $address; done
	refused 1 'there is no port 70000' serve --listen 127.0.0.1:70000
}

@test "a token must be private, long and alone in its file" {
	local flags=(serve --listen 127.0.0.1:0 --token-file token)
	refused 1 'cannot open token' "${flags[@]}"
	echo 0123456789abcdef > token
	chmod 644 token
	refused 1 'every user can read the token' "${flags[@]}"
	chmod 600 token
	for text in '' short; do
		printf %s "$text" > token
		refused 1 'under 16 characters' "${flags[@]}"
	done
	printf '0123456789abcdef\nsecond\n' > token
	refused 1 'must hold the token alone' "${flags[@]}"
	echo 0123456789abcdef | iconv -t utf-16 > token
	refused 1 'must hold the token alone' "${flags[@]}"
}

@test "its unit is valid, and confined as the recorder's is but for sockets" {
	sed "s|=/usr/bin/kvmprof |=$(command -v kvmprof) |" "$ROOT/scripts/kvmprof-serve.service" > kvmprof-serve.service
	run -0 systemd-analyze verify --recursive-errors=no ./kvmprof-serve.service
	same "$output" ''
	sandbox() { sed -n '/^CapabilityBoundingSet/,$p' "$ROOT/scripts/kvmprof-$1.service" | grep -v '^#\|^RestrictAddressFamilies'; }
	same "$(sandbox serve)" "$(sandbox record)"
}
