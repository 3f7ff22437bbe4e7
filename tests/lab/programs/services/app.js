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

warmUp(300000);
setImmediate(handle);
