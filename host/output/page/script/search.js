// What a search, or a picked row of the functions, matches.
'use strict';

const MOST_MATCHES = 500;

/** @typedef {(node: number) => boolean} NodeTest */

/** Picks a row, or lets go of it if it is picked. @param {Address} address @param {string} name Its function's. @param {string[]} key */
function togglePick(address, name, key) {
	address.go(sameItems(address.list('row'), key) ? {search: null, row: null} : {search: name, row: key});
}

class Search {
	/** @param {Data} data @param {string} text @param {?{key: string[], hasNode: NodeTest}} picked It narrows the search to one row. */
	constructor(data, text, picked) {
		this.text = text.trim();
		this.lowerCase = this.text.toLowerCase();
		this.picked = picked?.key ?? null;
		const {names, files} = data.frames, frames = this.text && !picked ? names.map((name, frame) => this.isIn([name, files[frame]])) : null;
		const hasNode = picked?.hasNode ?? (frames && ((/** @type {number} */ node) => data.caller[node] >= 0 && frames[data.frame[node]]));
		/** Which nodes match, or null while nothing is searched for. */
		this.nodes = hasNode && new Uint8Array(data.nodes).map((_, node) => Number(hasNode(node)));
	}

	/** @param {string[]} texts */
	isIn(texts) {
		return !this.text || texts.some(text => text.toLowerCase().includes(this.lowerCase));
	}

	/** For a row of the table in which rows are picked. @param {string[]} key @param {string[]} texts */
	acceptsRow(key, texts) {
		return this.picked ? sameItems(key, this.picked) : this.isIn(texts);
	}
}

/** Where a search's matches are in one flame graph. */
class Matches {
	/** @param {Tree} tree @param {Box} root @param {Uint8Array} nodes */
	constructor(tree, root, nodes) {
		const {data, self} = tree;
		this.tree = tree;
		this.root = root;
		this.nodes = nodes;
		/** The shares of the stacks that have a match. */
		this.weight = {share: 0, before: 0};
		const inCallers = new Uint8Array(data.nodes), inCallees = new Uint8Array(data.nodes);
		for (let node = 0; node < data.nodes; node++) {
			inCallers[node] = Number(data.caller[node] >= 0 && Boolean(nodes[node] || inCallers[data.caller[node]]));
			this.weight.share += inCallers[node] * self.share[node];
			this.weight.before += inCallers[node] * self.before[node];
		}
		tree.walk(() => {}, node => inCallees[data.caller[node]] |= inCallees[node] |= nodes[node]);
		/** The nodes that match, or have a match further down in the graph. */
		this.leading = root.inverted ? inCallers : inCallees;
		/** @type {?Box[]} */
		this.listed = null;
	}

	get isEmpty() {
		return !(this.weight.share + this.weight.before);
	}

	/** @param {Box} box */
	has(box) {
		return box.nodes.some(node => this.nodes[node]);
	}

	/** Whether the box or one below it matches. @param {Box} box */
	leadsOn(box) {
		return box.parent ? box.nodes.some(node => this.leading[node]) : !this.isEmpty;
	}

	/** The widest matches that have no match above them, the widest first. */
	list() {
		if (this.listed) return this.listed;
		const found = [], pending = [this.root]; // The widest is last.
		for (let box; found.length < MOST_MATCHES && (box = pending.pop());) {
			if (this.has(box)) {
				found.push(box);
				continue;
			}
			for (const child of this.tree.childrenOf(box).filter(below => this.leadsOn(below)).reverse()) {
				let low = 0;
				for (let high = pending.length; low < high;) {
					const middle = (low + high) >> 1;
					if (pending[middle].size <= child.size) low = middle + 1;
					else high = middle;
				}
				pending.splice(low, 0, child);
			}
		}
		return this.listed = found;
	}

	/** @param {Box} box @returns {number} -1 if it is not listed. */
	indexOf(box) {
		return this.has(box) ? this.list().indexOf(box) : -1;
	}

	/** @param {Box} zoom */
	describe(zoom) {
		if (this.isEmpty) return 'No stack matches';
		const index = this.indexOf(zoom), shares = `${shareText(this.tree.data, this.weight)} match`;
		if (index >= 0) return `${shares}, ${index + 1} of ${this.list().length === MOST_MATCHES ? 'the widest ' : ''}${this.list().length}`;
		return this.leadsOn(zoom) || zoom.path.some(box => this.has(box)) ? shares : `${shares}, none in this zoom`;
	}
}
