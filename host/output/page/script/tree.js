// Adds up the samples that are chosen: by node, and as the boxes of a flame graph.
'use strict';

/**
 * The samples that count.
 * @typedef {object} Choice
 * @property {number} event A node.
 * @property {?string} vm
 * @property {number} firstBin
 * @property {number} endBin
 */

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

/** Calls back with each entry that is chosen. @param {Data} data @param {Choice} choice @param {(entry: number, node: number) => void} visit */
function forEachChosen(data, choice, visit) {
	for (let entry = 0; entry < data.entries; entry++) {
		const node = data.entryNode[entry], vm = data.vm[node], bin = data.entryBin[entry];
		if (bin < choice.firstBin || bin >= choice.endBin) continue;
		if (data.caller[vm] === choice.event && (choice.vm === null || nodeName(data, vm) === choice.vm)) visit(entry, node);
	}
}

/** An event with no period counts by its samples. @param {Data} data @param {number} entry */
const entryWeight = (data, entry) => data.entryPeriod[entry] || data.entrySamples[entry];

/** A function in the flame graph. What lies below it is worked out only when it is wide enough to be seen. */
class Box {
	/** @param {?Box} parent @param {number} frame -1 for the whole. @param {number[]} nodes Those that it stands for. */
	constructor(parent, frame, nodes = []) {
		this.parent = parent;
		this.frame = frame;
		this.nodes = nodes;
		/** Whether its children are its callers. @type {boolean} */
		this.inverted = parent?.inverted ?? false;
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

	/** From the root to this box. */
	get path() {
		const path = [];
		for (let box = /** @type {?Box} */ (this); box; box = box.parent) path.push(box);
		return path.reverse();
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
			const isBefore = data.isDiff && data.entryBin[entry] === 0, weight = entryWeight(data, entry);
			this.self.samples[node] += isBefore ? 0 : data.entrySamples[entry];
			(isBefore ? this.self.before : this.self.share)[node] += weight;
			whole[Number(isBefore)] += weight;
		});
		/** The period that a share of 1 stands for. A clock's is in ns. */
		this.period = whole[0];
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
		this.root = this.makeRoot(false);
		this.invertedRoot = this.makeRoot(true);
	}

	/** @param {boolean} inverted */
	makeRoot(inverted) {
		const root = new Box(null, -1, this.data.nodes ? [this.choice.event] : []);
		root.inverted = inverted;
		for (const node of root.nodes) Tree.weigh(root, this.total, node);
		return root;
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
		if (!box.inverted) {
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

	/** Visits the nodes that have samples, depth first. @param {(node: number) => void} enter @param {(node: number) => void} leave */
	walk(enter, leave) {
		const {data, firstChild, nextSibling, choice: {event}} = this;
		for (let node = data.nodes ? firstChild[event] : -1; node >= 0;) {
			enter(node);
			let next = firstChild[node];
			for (; next < 0 && node !== event; node = data.caller[node]) {
				leave(node);
				next = nextSibling[node];
			}
			node = next;
		}
	}
}
