// Adds up the samples that are chosen: by node, by function, and as the boxes of a flame graph.
'use strict';

/**
 * Shares are of the chosen period. In a diff each side has its own whole, and `before` is the first.
 * @typedef {{samples: number, share: number, before: number}} Weight
 * @typedef {{samples: Float64Array, share: Float64Array, before: Float64Array}} Weights
 */

/** @param {number} count @returns {Weights} */
const makeWeights = count => ({samples: new Float64Array(count), share: new Float64Array(count), before: new Float64Array(count)});

/** @param {Weights} to @param {number} i @param {Weights} from @param {number} j */
function addWeight(to, i, from, j) {
	to.samples[i] += from.samples[j];
	to.share[i] += from.share[j];
	to.before[i] += from.before[j];
}

/** Calls back with each entry of the chosen event and VM. @param {Data} data @param {Choice} choice @param {(entry: number, node: number) => void} visit */
function forEachChosen(data, choice, visit) {
	for (let entry = 0; entry < data.entries; entry++) {
		const node = data.entryNode[entry], vm = data.vm[node];
		if (data.caller[vm] === choice.event && (choice.vm === null || nodeName(data, vm) === choice.vm)) visit(entry, node);
	}
}

/** A function in the flame graph. What lies below it is worked out only when it is wide enough to be seen. */
class Box {
	/** @param {?Box} parent @param {number} frame -1 for the whole. @param {number[]} nodes Those that it stands for. */
	constructor(parent, frame, nodes = []) {
		this.parent = parent;
		this.frame = frame;
		this.nodes = nodes;
		/** In an inverted graph, the sampled node whose stack each of the nodes is part of. @type {number[]} */
		this.sampled = [];
		this.samples = 0;
		this.share = 0;
		this.before = 0;
		/** @type {?Box[]} */
		this.children = null;
	}

	/** A diff has room for what has gone as well as for what is new. */
	get size() {
		return this.share + this.before;
	}
}

class Tree {
	/** @param {Data} data @param {Choice} choice */
	constructor(data, choice) {
		this.data = data;
		this.choice = choice;
		this.self = makeWeights(data.nodes);
		const whole = [0, 0];
		forEachChosen(data, choice, (entry, node) => {
			const bin = data.entryBin[entry], isBefore = data.isDiff && bin === 0;
			if (bin < choice.firstBin || bin >= choice.endBin) return;
			const weight = data.entryPeriod[entry] || data.entrySamples[entry];
			this.self.samples[node] += isBefore ? 0 : data.entrySamples[entry];
			(isBefore ? this.self.before : this.self.share)[node] += weight;
			whole[Number(isBefore)] += weight;
		});
		this.total = makeWeights(data.nodes);
		this.firstChild = new Int32Array(data.nodes).fill(-1);
		this.nextSibling = new Int32Array(data.nodes);
		for (let node = data.nodes - 1; node >= 0; node--) {
			const up = data.caller[node];
			this.self.share[node] /= whole[0] || 1;
			this.self.before[node] /= whole[1] || 1;
			addWeight(this.total, node, this.self, node);
			if (up < 0 || !(this.total.share[node] + this.total.before[node])) continue;
			addWeight(this.total, up, this.total, node);
			this.nextSibling[node] = this.firstChild[up];
			this.firstChild[up] = node;
		}
		this.root = new Box(null, -1, data.nodes ? [choice.event] : []);
		if (data.nodes) Tree.weigh(this.root, this.total, choice.event);
	}

	/** @param {Box} box @param {Weights} weights @param {number} node */
	static weigh(box, weights, node) {
		box.samples += weights.samples[node];
		box.share += weights.share[node];
		box.before += weights.before[node];
	}

	/** @param {Box} box @returns {Box[]} The widest first. */
	childrenOf(box) {
		if (box.children) return box.children;
		const {data, self} = this;
		/** @type {Map<number, Box>} */
		const byFrame = new Map();
		/** @param {number} node @param {Weights} weights @param {number} weighed */
		const add = (node, weights, weighed) => {
			let child = byFrame.get(data.frame[node]);
			if (!child) byFrame.set(data.frame[node], child = new Box(box, data.frame[node]));
			child.nodes.push(node);
			child.sampled.push(weighed);
			Tree.weigh(child, weights, weighed);
		};
		if (!this.choice.inverted) {
			for (const up of box.nodes)
				for (let node = this.firstChild[up]; node >= 0; node = this.nextSibling[node]) add(node, this.total, node);
		} else if (box.parent) {
			box.nodes.forEach((node, i) => data.vm[node] !== node && add(data.caller[node], self, box.sampled[i]));
		} else {
			for (let node = 0; node < data.nodes; node++)
				if (self.share[node] + self.before[node]) add(node, self, node);
		}
		return box.children = [...byFrame.values()].sort((a, b) => b.size - a.size);
	}

	/** By frame. A function that is twice in a stack counts once in its total. */
	functions() {
		const {data, firstChild, nextSibling} = this, count = data.frames.names.length;
		const self = makeWeights(count), total = makeWeights(count), open = new Uint32Array(count);
		for (let node = data.nodes ? firstChild[this.choice.event] : -1; node >= 0;) {
			if (data.isCode[node]) {
				addWeight(self, data.frame[node], this.self, node);
				if (!open[data.frame[node]]++) addWeight(total, data.frame[node], this.total, node);
			}
			let next = firstChild[node];
			for (; next < 0 && node !== this.choice.event; node = data.caller[node]) {
				open[data.frame[node]] -= data.isCode[node];
				next = nextSibling[node];
			}
			node = next;
		}
		return {self, total};
	}

	/** The shares of the stacks that have any of these nodes. @param {Uint8Array} matches */
	weightOf(matches) {
		const inside = new Uint8Array(this.data.nodes), weight = {share: 0, before: 0};
		for (let node = 0; node < this.data.nodes; node++) {
			inside[node] = Number(this.data.caller[node] >= 0 && Boolean(matches[node] || inside[this.data.caller[node]]));
			weight.share += inside[node] * this.self.share[node];
			weight.before += inside[node] * this.self.before[node];
		}
		return weight;
	}
}
