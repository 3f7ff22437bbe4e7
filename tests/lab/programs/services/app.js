// Known work for Node: an event loop whose timer parses JSON and then computes.
'use strict';

function warmUp(count) {
	let total = 0;
	for (let i = 0; i < count; i++) total += Math.sqrt(i);
	return total;
}

function checksum(count) {
	let total = 0;
	for (let i = 0; i < count; i++) total = (total * 31 + i) % 1000003;
	return total;
}

function handle() {
	const request = JSON.parse('{"count": 3000000, "tags": ["a", "b"]}');
	process.exitCode = checksum(request.count) & 0;
	setImmediate(handle);
}

// Node writes its jitdump file only when 2 MiB have come together.
function flush(rounds) {
	for (let i = 0; i < 150; i++) new Function('x', `x.b = x.a${i} + 1;`.repeat(200))({});
	if (rounds > 1) setTimeout(flush, 8000, rounds - 1);
	else console.log('flushed');
}

if (process.argv[2]) setTimeout(flush, 8000, 2);
warmUp(300000);
setImmediate(handle);
