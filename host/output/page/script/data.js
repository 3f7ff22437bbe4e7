// Reads what page.c wrote, and has what all views share. Names are not trusted: they only ever become text.
'use strict';

/**
 * @typedef {object} Facts
 * @property {boolean} isDiff Then there are two bins: before and after.
 * @property {Recording[]} recordings
 * @property {string} filter The flags that left samples out of the page.
 * @property {string[]} warnings
 * @property {string[]} kinds
 * @property {string[]} gaps Why samples have no name. The first stands for those that have one.
 * @property {{names: string[], files: string[], kinds: number[]}} frames
 * @property {number} nodes
 * @property {number} entries
 * @property {number} bins
 * @property {number} binNs
 * @property {string[]} [states]
 * @property {{vm: string, vcpu: number, shares: number[]}[]} [tracks] A percentage for each bin and state.
 * @property {number} [tracksLeftOut]
 * @property {{vm: string, reason: string, detail: string, culprit: string, isHalt: boolean}[]} [exitRows]
 * @property {number[][]} [exitBins] Row, bin, count, how many are timed, their time, the longest, and their waits for a CPU.
 * @property {Changes} [changes]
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
 * @property {Uint8Array} isCode
 * @property {Uint32Array} entryNode
 * @property {Uint32Array} entryBin
 * @property {Uint32Array} entryGap
 * @property {Uint32Array} entrySamples
 * @property {Float32Array} entryPeriod
 * @typedef {Facts & Columns} Data
 */

/**
 * What the user has chosen.
 * @typedef {object} Choice
 * @property {number} event A node.
 * @property {?string} vm
 * @property {number} firstBin
 * @property {number} endBin
 * @property {boolean} inverted
 * @property {?Uint8Array} matches By node, while there is a search.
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
	const vm = new Uint32Array(facts.nodes), isCode = new Uint8Array(facts.nodes);

	for (let node = 0; node < facts.nodes; node++) {
		const up = caller[node];
		vm[node] = up < 0 || caller[up] < 0 ? node : vm[up];
		isCode[node] = Number(vm[node] !== node && vm[node] !== up);
	}
	return {
		...facts, caller, frame, vm, isCode, entryNode: column(facts.entries), entryBin: column(facts.entries),
		entryGap: column(facts.entries), entrySamples: column(facts.entries), entryPeriod: new Float32Array(buffer, offset, facts.entries),
	};
}

/** @param {Data} data @param {number} node */
const nodeName = (data, node) => data.frames.names[data.frame[node]];

/** @param {Data} data @param {number} frame @param {string} text In lower case. */
const frameHas = ({frames}, frame, text) => !text || `${frames.names[frame]}\n${frames.files[frame]}`.toLowerCase().includes(text);

/** @template {HTMLElement} T @param {string} id @param {new () => T} type @returns {T} */
function byId(id, type) {
	const found = document.getElementById(id);
	if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
	return found;
}

/** @param {string} tag @param {...(string | Node)} children */
function element(tag, ...children) {
	const made = document.createElement(tag);
	made.append(...children);
	return made;
}

/** @param {string} colour The name of a variable in style.css. */
function swatch(colour) {
	const made = element('span');
	made.className = 'swatch';
	made.style.background = `var(--${colour})`;
	return made;
}

/** @param {string} name */
const colourOf = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
/** @param {number} share */
const percent = share => `${(100 * share).toFixed(2)}%`;
/** @param {number} share */
const points = share => `${share > 0 ? '+' : ''}${(100 * share).toFixed(2)}`;
/** @param {Data} data @param {{share: number, before: number}} weight */
const shareText = (data, {share, before}) => data.isDiff ? `${percent(before)} before, ${percent(share)} after (${points(share - before)})` : percent(share);
/** @param {number} count */
const grouped = count => Math.round(count).toLocaleString('en');

/** @param {number} ns */
function duration(ns) {
	const step = Math.min(3, Math.floor(Math.log10(Math.max(ns, 1)) / 3));
	return `${Number((ns / 1000 ** step).toPrecision(3))} ${['ns', 'µs', 'ms', 's'][step]}`;
}

/** Sizes a canvas for the screen's pixels. @param {HTMLCanvasElement} canvas @param {number} height */
function prepareCanvas(canvas, height) {
	canvas.style.height = `${height}px`;
	canvas.width = canvas.clientWidth * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = '12px system-ui, sans-serif';
	context.textBaseline = 'middle';
	return context;
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} width */
function fitted(context, text, width) {
	const full = context.measureText(text).width;
	if (full <= width) return text;
	let length = Math.floor(text.length * width / full);
	while (length > 0 && context.measureText(`${text.slice(0, length)}…`).width > width) length--;
	return length > 1 ? `${text.slice(0, length)}…` : '';
}

/** @param {MouseEvent} event @param {?string} text Null hides it. */
function showTip(event, text) {
	const tip = byId('tip', HTMLElement);
	tip.hidden = !text;
	tip.textContent = text;
	tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
	tip.style.top = `${event.clientY + 18 + tip.offsetHeight > innerHeight ? event.clientY - tip.offsetHeight - 8 : event.clientY + 18}px`;
}
