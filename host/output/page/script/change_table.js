// The rows of a diff's text, for the chosen VM and event.
'use strict';

class ChangeTable {
	/** @param {App} app @param {Changes} changes */
	constructor({data, address}, changes) {
		this.data = data;
		this.changes = changes;
		/** Before and after. @type {{self: Tally[], total: Tally[]}} */
		this.tallies = {self: [], total: []};
		this.tally = memoized((/** @type {Choice} */ choice) => this.count(choice));
		const main = changes.withCallees ? 'total' : 'self';
		/** @type {Column<number>[]} */
		const columns = [
			this.changeColumn('Change', main),
			...['Before', 'After'].map((title, side) => ({title, value: (/** @type {number} */ row) => this.tallies[main][side].share(row), figure: percent})),
			...changes.withCallees ? [] : [this.changeColumn('With callees', 'total')],
			...changes.keys.map(({name, heading}, key) => ({title: heading, value: (/** @type {number} */ row) => changes.rows[row][key], isName: name === 'symbol'})),
		];
		const pick = (/** @type {number} */ row) => togglePick(address, this.valueOf(row, 'symbol') ?? '', changes.rows[row]);
		this.table = new Table(address, {
			id: 'functions', title: 'Changes', columns, sorted: columns[0], key: row => changes.rows[row],
			activate: changes.keys.some(({name}) => name === 'symbol') ? pick : undefined,
		});
	}

	/** It sorts by size, whichever way a change goes. @param {string} title @param {'self' | 'total'} which @returns {Column<number>} */
	changeColumn(title, which) {
		return {
			title, value: row => Math.abs(changeOf(this.tallies[which], row)),
			figure: (_, row) => changeText(this.tallies[which], row, this.changes.standardErrors),
		};
	}

	/** @param {number} row @param {string} key @returns {string | undefined} */
	valueOf(row, key) {
		return this.changes.rows[row][this.changes.keys.findIndex(({name}) => name === key)];
	}

	/** Tells a row's function from its namesakes in other machines and modes. @param {string[]} key @returns {?NodeTest} */
	nodeTest(key) {
		const {data} = this, row = this.changes.rows.findIndex(values => sameItems(values, key));
		if (row < 0) return null;
		const name = this.valueOf(row, 'symbol'), mode = this.valueOf(row, 'mode'), machine = this.valueOf(row, 'machine');
		const vms = new Set(this.changes.counts.filter(([index]) => index === row).map(([, , vm]) => vm));
		const fits = data.kinds.map(kind => !/^(host|guest)-/.test(kind)
			|| ((mode ?? kind) === kind && (machine === undefined || (machine === 'host') === kind.startsWith('host'))));
		return (/** @type {number} */ node) => Boolean(data.isCode[node]) && nodeName(data, node) === name
			&& fits[data.frames.kinds[data.frame[node]]] && vms.has(nodeName(data, data.vm[node]));
	}

	/** @param {Choice} choice */
	count(choice) {
		const sides = () => [0, 1].map(() => new Tally(this.changes.rows.length)), chosenEvent = nodeName(this.data, choice.event);
		this.tallies = {self: sides(), total: sides()};
		for (const [row, event, vm, side, self, total] of this.changes.counts) {
			if (event !== chosenEvent || (choice.vm !== null && vm !== choice.vm)) continue;
			this.tallies.self[side].add(row, self, self);
			this.tallies.total[side].add(row, total, self);
		}
	}

	/** @param {Scene} scene */
	show({choice, search}) {
		const {rows} = this.changes;
		this.tally(choice);
		this.table.show([...rows.keys()].filter(row => this.tallies.total.some(side => side.samples[row]) && search.acceptsRow(rows[row], rows[row])),
			{remark: '~ marks a change that chance could explain.', none: search.text ? 'No row matches.' : 'No samples are chosen.', chosen: search.picked});
	}
}
