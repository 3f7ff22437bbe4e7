// The table of functions. A row is a function in one VM and process, or in all of them together.
'use strict';

/**
 * @typedef {object} FunctionRow
 * @property {number} frame
 * @property {number} process A node, or -1 for all.
 * @property {number} self
 * @property {number} total A function that is twice in a stack counts once.
 * @property {number} samples
 */

/** @param {Tree} tree @param {boolean} merged */
function countFunctions(tree, merged) {
	const {data} = tree, frames = data.frames.names.length, open = new Uint32Array(frames);
	/** @type {FunctionRow[]} */
	const rows = [];
	// The walk is through with one process before it enters the next, so only a frame's latest row can still grow.
	const latest = new Int32Array(frames).fill(-1);
	tree.walk(node => {
		if (!data.isCode[node]) return;
		const frame = data.frame[node], process = merged ? -1 : data.process[node];
		if (latest[frame] < 0 || rows[latest[frame]].process !== process) latest[frame] = rows.push({frame, process, self: 0, total: 0, samples: 0}) - 1;
		const row = rows[latest[frame]];
		row.self += tree.self.share[node];
		row.samples += tree.self.samples[node];
		if (!open[frame]++) row.total += tree.total.share[node];
	}, node => open[data.frame[node]] -= data.isCode[node]);
	return rows;
}

class FunctionTable {
	/** @param {App} app */
	constructor({data, address}) {
		const {names, files, kinds} = data.frames;
		this.data = data;
		this.address = address;
		this.rowsOf = memoized(countFunctions);
		/** @type {Column<FunctionRow>[]} */
		this.ownerColumns = ['VM', 'Process'].map((title, i) => ({title, value: row => this.ownersOf(row.process)[i] ?? ''}));
		/** @type {Column<FunctionRow>[]} */
		const columns = [
			{title: 'Self', value: row => row.self, figure: percent, bar: 'accent'},
			{title: 'Total', value: row => row.total, figure: percent},
			{title: 'Samples', value: row => row.samples, figure: grouped},
			{title: 'Function', value: row => names[row.frame], isName: true},
			...this.ownerColumns,
			{title: 'File', value: row => files[row.frame]},
			{title: 'Mode', value: row => data.kinds[kinds[row.frame]].replace('-', ' '), colour: row => data.kinds[kinds[row.frame]]},
		];
		this.table = new Table(address, {
			id: 'functions', title: 'Functions', columns, sorted: columns[0], key: row => this.keyOf(row),
			activate: row => togglePick(address, names[row.frame], this.keyOf(row)),
		});
		this.merged = addSwitch(this.table.heading, address, 'functions.merged', 'Add up VMs and processes');
	}

	/** The names of the VM and the process, or none for all. @param {number} process */
	ownersOf(process) {
		return process < 0 ? [] : [nodeName(this.data, this.data.vm[process]), nodeName(this.data, process)];
	}

	/** @param {FunctionRow} row */
	keyOf(row) {
		return [frameKeys(this.data)[row.frame], ...this.ownersOf(row.process)];
	}

	/** @param {string[]} key @returns {?NodeTest} Null if the page has no such function. */
	nodeTest([frameKey, ...owners]) {
		const {data} = this, frame = frameKeys(data).indexOf(frameKey);
		return frame < 0 ? null : node => data.frame[node] === frame && (!owners.length || sameItems(this.ownersOf(data.process[node]), owners));
	}

	/** @param {FunctionRow} row @param {Search} search */
	isFound(row, search) {
		const {names, files} = this.data.frames;
		if (!search.picked) return search.isIn([names[row.frame], files[row.frame], ...this.ownersOf(row.process)]);
		// A row may have been picked while the table had its VMs the other way: apart, or added up.
		const key = this.keyOf(row), length = Math.min(key.length, search.picked.length);
		return sameItems(key.slice(0, length), search.picked.slice(0, length));
	}

	/** @param {Scene} scene */
	show({tree, search}) {
		const merged = this.merged.checked = this.address.get('functions.merged') !== null, rows = this.rowsOf(tree, merged);
		this.table.show(search.nodes ? rows.filter(row => this.isFound(row, search)) : rows, {
			remark: search.picked ? 'Click the row again to see all.' : 'Click a row to find it in the flame graph.',
			none: rows.length ? 'No function matches.' : 'No samples are chosen.', chosen: search.picked, without: merged ? this.ownerColumns : [],
		});
	}
}
