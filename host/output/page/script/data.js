// Reads what page.c wrote. Names are not trusted: they only ever become text.
'use strict';

/**
 * @typedef {object} Facts
 * @property {boolean} isDiff Then there are two bins: before and after.
 * @property {Recording[]} recordings
 * @property {string} filter The flags that left samples out of the page.
 * @property {string[]} warnings
 * @property {{work: string, idle: string}[]} hosts The names that stand beside the VMs' for a host's own work and its idle CPUs.
 * @property {string[]} kinds Of frames. The modes come first.
 * @property {string[]} gaps Why samples have no name. The first stands for those that have one.
 * @property {{names: string[], files: string[], kinds: number[]}} frames
 * @property {number} nodes
 * @property {number} entries
 * @property {number} bins
 * @property {number} binNs
 * @property {string[]} [states]
 * @property {{vm: string, vcpu: number, shares: Uint8Array}[]} [tracks] A percentage for each bin and state. They follow the columns.
 * @property {number} [tracksLeftOut]
 * @property {{headings: string[], rows: VcpuTotal[]}} [vcpuTotals] A heading for each state.
 * @property {{vm: string, reason: string, detail: string, culprit: string, isHalt: boolean}[]} [exitRows]
 * @property {number[][]} [exitBins] Row, bin, count, how many are timed, their time, the longest, and their waits for a CPU.
 * @property {Changes} [changes]
 * @property {Diagnosis} [diagnosis]
 * @property {string} [waitsEvent] The event that has guests' waits, beside the samples.
 */

/**
 * @typedef {{vm: string, cause: string, share: number, evidence: string, remedy: string}} Finding
 * @typedef {{findings: Finding[], cannotTell: string[]}} Diagnosis
 */

/**
 * @typedef {object} Recording
 * @property {string} title
 * @property {?string} host
 * @property {number} samples Those in the page.
 * @property {number} allSamples
 * @property {number} lost
 * @property {number} ns
 * @property {number} startNs With `endNs`, the part of it that is in the page.
 * @property {number} endNs
 */

/**
 * @typedef {object} VcpuTotal
 * @property {string} vm
 * @property {string} label It tells apart the VMs of one process.
 * @property {number} vcpu Negative if it is not known.
 * @property {number} elapsedNs
 * @property {(?number)[]} ns For each state; null if the recording cannot tell it from the others.
 * @property {?string} waits A sentence on whom it waited behind.
 */

/**
 * A diff's rows.
 * @typedef {object} Changes
 * @property {{name: string, heading: string}[]} keys
 * @property {boolean} withCallees
 * @property {number} standardErrors Chance could explain a smaller change.
 * @property {string[][]} rows A value for each key.
 * @property {[number, string, string, number, number[], number[]][]} counts Row, event, VM, side, its own samples and
 *     period, and those with its callees.
 */

/**
 * The stacks are a tree, in which a caller comes before what it calls. Its first three levels are an event, a VM and
 * a process. An entry has the samples of one node in one bin of time.
 * @typedef {object} Columns
 * @property {Int32Array} caller -1 for an event.
 * @property {Uint32Array} frame
 * @property {Uint32Array} vm The node of each node's VM.
 * @property {Uint32Array} process The node of each node's process.
 * @property {Uint8Array} isCode
 * @property {Uint32Array} entryNode
 * @property {Uint32Array} entryBin
 * @property {Uint32Array} entryMode
 * @property {Uint32Array} entryGap
 * @property {Uint32Array} entrySamples
 * @property {Float32Array} entryPeriod
 * @typedef {Facts & Columns} Data
 */

/** @param {string} base64 @returns {Promise<Data>} */
async function loadData(base64) {
	const text = atob(base64), packed = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
	const buffer = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream('deflate'))).arrayBuffer();
	const length = new DataView(buffer).getUint32(0, true);
	/** @type {Facts} */
	const facts = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)));
	let offset = Math.ceil((4 + length) / 8) * 8;
	const column = (/** @type {number} */ count) => new Uint32Array(buffer, (offset += 4 * count) - 4 * count, count);
	const caller = Int32Array.from(column(facts.nodes), (distance, node) => node - distance), frame = column(facts.nodes);
	const vm = new Uint32Array(facts.nodes), process = new Uint32Array(facts.nodes), isCode = new Uint8Array(facts.nodes);

	for (let node = 0; node < facts.nodes; node++) {
		const up = caller[node];
		vm[node] = up < 0 || caller[up] < 0 ? node : vm[up];
		isCode[node] = Number(vm[node] !== node && vm[node] !== up);
		process[node] = isCode[node] ? process[up] : node;
	}
	const trackSize = facts.bins * (facts.states?.length ?? 0), firstTrack = offset + 6 * 4 * facts.entries;
	facts.tracks?.forEach((track, index) => track.shares = new Uint8Array(buffer, firstTrack + index * trackSize, trackSize));
	return {
		...facts, caller, frame, vm, process, isCode, entryNode: column(facts.entries), entryBin: column(facts.entries),
		entryMode: column(facts.entries), entryGap: column(facts.entries), entrySamples: column(facts.entries),
		entryPeriod: new Float32Array(buffer, offset, facts.entries),
	};
}

/** @param {Data} data @param {number} node */
const nodeName = (data, node) => data.frames.names[data.frame[node]];

/** @type {WeakMap<Data, string[]>} */
const frameKeysOf = new WeakMap();

/** What stands for each frame in the address: its name, and after a tab its number among its namesakes. @param {Data} data */
function frameKeys(data) {
	/** @type {Map<string, number>} */
	const seen = new Map();
	const keys = frameKeysOf.get(data) ?? data.frames.names.map(name => {
		const number = (seen.get(name) ?? 0) + 1;
		seen.set(name, number);
		return number > 1 ? `${name}\t${number}` : name;
	});
	frameKeysOf.set(data, keys);
	return keys;
}
