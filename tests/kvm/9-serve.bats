#!/usr/bin/env bats
# kvmprof serve, scraped inside the emulated host. The peers are Debian's Prometheus, go tool pprof and stat report.
# shellcheck disable=SC2016 # The lab expands them.
load lab
load work

URL=http://127.0.0.1:9177
TOKEN=0123456789abcdef0123
PROMETHEUS=$ROOT/build/lab/prometheus/usr/bin

# usage: serve FLAG...     Returns once it has recorded something. The token's file is as Notepad saves it.
serve() {
	lab "ip link set lo up; umask 077; printf '\xef\xbb\xbf%s\r\n' $TOKEN > /run/token
		kvmprof serve --listen ${URL#*//} --token-file /run/token $* &> /out/serve.log & echo \$! > /out/serve.pid
		timeout 100 sh -c 'until curl -s $URL/metrics | grep -q ^kvmprof_vcpus; do sleep 0.5; done' || { cat /out/serve.log; false; }"
}

teardown() {
	retry_after_crash
	lab 'for file in /out/{serve,prometheus,exiter}.pid; do [ ! -s $file ] || kill $(cat $file); rm -f $file; done' || true
	[ -z "${PID:-}" ] || lab "kill -STOP $PID"
	cat "$LAB/serve.log"
}

# usage: metric FILE PATTERN     The sum of the series that match.
metric() {
	grep -E "^kvmprof_$2 " "$LAB/$1" | awk '{ sum += $NF } END { printf "%.0f\n", sum * (/seconds/ ? 1000 : 1) }'
}

status_of() {
	lab "curl -s -o /dev/null -w '%{http_code}' $1"
}

# bats test_tags=gate,every-host
@test "go tool pprof reads its profile, which needs the token" {
	lab 'exiter spin &> /dev/null & echo $! > /out/exiter.pid; sleep 1'
	serve -p "$(cat "$LAB/exiter.pid")"
	lab "curl -sf -H 'Authorization: Bearer $TOKEN' -o /out/cpu.pb.gz '$URL/debug/pprof/profile?seconds=3'; curl -sf -o /out/metrics $URL/metrics"
	run -0 go tool pprof -top -nodecount 1 "$LAB/cpu.pb.gz"
	[[ $output =~ Type:\ cpu.*Duration:\ [23].*guest_spin ]]
	holds "$(metric metrics 'vcpu_seconds_total.*"guest"}') > 1500 && $(metric metrics 'exits_total.*') > 100"
	same "$(status_of "$URL/debug/pprof/profile")" 401
	same "$(status_of "-H 'Authorization: Bearer ${TOKEN%3}' $URL/debug/pprof/profile")" 401
	same "$(status_of "-H 'Authorization: Bearer $TOKEN' $URL/debug/pprof/profile?seconds=121")" 400
	same "$(status_of "$URL/") $(status_of "-d x $URL/metrics")" '404 405'
}

@test "no time is lost or counted twice where one recorder takes over from another" {
	lab 'exiter nap 1000000 &> /dev/null & echo $! > /out/exiter.pid; sleep 1'
	serve --renew 2 --no-guest-memory
	lab "curl -sf -o /out/before $URL/metrics; date +%s%3N > /out/times; for i in {1..20}; do pgrep -P \$(cat /out/serve.pid); sleep 0.3; done | sort -u > /out/children
		curl -sf -o /out/after $URL/metrics; date +%s%3N >> /out/times"
	holds "$(wc -l < "$LAB/children") >= 4"
	local wall=$(($(tail -n 1 "$LAB/times") - $(head -n 1 "$LAB/times"))) vm recorded ran
	vm=guest/$(cat "$LAB/exiter.pid")
	recorded=$(($(metric after recorded_seconds_total) - $(metric before recorded_seconds_total)))
	ran=$(($(metric after "vcpu_seconds_total.*\"$vm\".*") - $(metric before "vcpu_seconds_total.*\"$vm\".*")))
	echo "# $recorded ms recorded of $wall, and $ran of the vCPU's" >&3
	holds "$recorded > $wall - 1500 && $recorded < $wall + 1500 && $ran > $recorded - 5 && $ran < $recorded + 5"
}

@test "Prometheus takes its configuration and rules, and has the figures of stat report and libvirt" {
	local reason state ours theirs
	"$PROMETHEUS/promtool" check config "$ROOT/docs/prometheus/prometheus.yml"
	PID=$(guest_pid new)
	lab "kill -CONT $PID; sed 's/15s/1s/' $ROOT/docs/prometheus/prometheus.yml > /run/prometheus.yml; cp $ROOT/docs/prometheus/alerts.yml /run
		ip link set lo up; $PROMETHEUS/prometheus --config.file /run/prometheus.yml --storage.tsdb.path /run/tsdb \
			--web.listen-address 127.0.0.1:9090 &> /out/prometheus.log & echo \$! > /out/prometheus.pid"
	serve --domain new --disk-time 0
	ask() { lab "curl -sf 127.0.0.1:9090/api/v1/query --data-urlencode 'query=$1' -d time=${2:-}" | jq -r '.data.result[0].value[1]'; }
	lab "timeout 100 sh -c 'until curl -s 127.0.0.1:9090/api/v1/query?query=kvmprof_disk_bytes_total | grep -q vda; do sleep 1; done'
		kvmprof stat record --domain new -o /out/exits.data -- sh -c 'sleep 37; date +%s.%N > /out/end; sleep 2'
		curl -sf -o /out/metrics $URL/metrics; virsh domblkstat new vda > /out/disk
		curl -sf -H 'Authorization: Bearer $TOKEN' -o /out/cpu.pb.gz '$URL/debug/pprof/profile?seconds=5'"
	"$PROMETHEUS/promtool" check metrics < "$LAB/metrics"
	# The metrics are about a second old.
	kvmprof stat report -i "$LAB/exits.data" --time +8,+36 --sort reason --format json > stat.json
	for state in guest kvm waiting; do
		ours=$(ask "round(1000 * rate(kvmprof_vcpu_seconds_total{vm=\"new\",state=\"$state\"}[28s]) / ignoring (vm, state) rate(kvmprof_recorded_seconds_total[28s]))" "$(cat "$LAB/end")")
		theirs=$(jq ".vcpus[0] | 1000 * .${state}_ns / .elapsed_ns | round" stat.json)
		echo "# $state: $ours against $theirs per mille" >&3
		holds "$ours > $theirs - 50 && $ours < $theirs + 50"
	done
	reason=$(jq -r '.rows | max_by(.count) | .reason' stat.json)
	ours=$(ask "round(rate(kvmprof_exits_total{reason=\"$reason\"}[28s]) / ignoring (vm, reason) rate(kvmprof_recorded_seconds_total[28s]))" "$(cat "$LAB/end")")
	theirs=$(jq '1e9 * (.rows | max_by(.count) | .count) / .elapsed_ns | round' stat.json)
	echo "# $reason: $ours against $theirs a second" >&3
	holds "$ours * 10 > $theirs * 9 && $ours * 10 < $theirs * 11"
	same "$(ask 'kvmprof_disk_requests_total{disk="vda",operation="read"}')" "$(awk '$2 == "rd_req" { print $3 }' "$LAB/disk")"
	contains "$(go tool pprof -traces "$LAB/cpu.pb.gz")" 'wp512_process_buffer [new] wp512_update [new]'
	contains "$(go tool pprof -tags "$LAB/cpu.pb.gz")" /bin/workload
}

@test "slow, many and malformed requests cost nothing but themselves, and the server has no privilege" {
	lab 'exiter spin &> /dev/null & echo $! > /out/exiter.pid; sleep 1'
	serve -p "$(cat "$LAB/exiter.pid")"
	cat > "$LAB/clients" <<- END
		trap '' PIPE
		for i in {1..5}; do curl -s -o /dev/null -w '%{http_code}\n' -H 'Authorization: Bearer $TOKEN' '$URL/debug/pprof/profile?seconds=20' & done
		sleep 5
		for i in {1..600}; do exec {fd}<> /dev/tcp/127.0.0.1/9177; printf 'GET /metrics HTTP/1.1\r\nHo' >&\$fd; done
		for text in 'nonsense\r\n\r\n' 'GET /%%00%%ff HTTP/9\r\n\r\n' 'GET /metrics HTTP/1.1\r\nContent-Length: -1\r\n\r\n' '%070000d'; do
			printf "\$text" > /dev/tcp/127.0.0.1/9177 || true
		done 2> /dev/null
		curl -s -o /dev/null -w 'metrics %{http_code}\n' $URL/metrics
		wait
	END
	same "$(lab 'bash /out/clients' | sort | xargs)" '200 200 200 200 429 metrics 200'
	run -0 lab 'cat /proc/$(pgrep -o -P $(cat /out/serve.pid))/status'
	[[ $output =~ Uid:.20[0-9]{8}.*CapEff:.0{16}.*NoNewPrivs:.1.*Seccomp:.2 ]]
	lab 'kill -KILL $(pgrep -o -P $(cat /out/serve.pid)); timeout 30 tail --pid $(cat /out/serve.pid) -f /dev/null; rm /out/serve.pid'
	contains "$(cat "$LAB/serve.log")" 'the HTTP server has ended'
}
