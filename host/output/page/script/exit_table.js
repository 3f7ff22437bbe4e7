// The table of exits.
'use strict';

/** @typedef {NonNullable<Facts['exitRows']>[number] & {count: number, timed: number, ns: number, longest: number, waited: number}} ExitRow */

/** @param {Data} data @param {Choice} choice @returns {ExitRow[]} */
function countExits(data, choice) {
	const rows = (data.exitRows ?? []).map(row => ({...row, count: 0, timed: 0, ns: 0, longest: 0, waited: 0}));
	for (const [index, bin, count, timed, ns, longest, waited] of data.exitBins ?? []) {
		const row = rows[index];
		if (bin < choice.firstBin || bin >= choice.endBin) continue;
		row.count += count;
		row.timed += timed;
		row.ns += ns;
		row.waited += waited;
		row.longest = Math.max(row.longest, longest);
	}
	return rows.filter(row => row.count && (choice.vm === null || row.vm === choice.vm));
}

/** A halt is time that a guest had no use for, and a wait for a CPU is no work for it, so neither is a cost. */
class ExitTable {
	/** @param {App} app */
	constructor({data, address}) {
		const time = (/** @type {number} */ ns) => ns ? duration(ns) : '-';
		/** @type {Column<ExitRow>[]} */
		const columns = [
			{title: 'Cost', value: row => row.isHalt ? 0 : row.ns, figure: time},
			{title: 'Halted', value: row => row.isHalt ? row.ns : 0, figure: time},
			{title: 'CPU wait', value: row => row.waited, figure: time},
			{title: 'Exits', value: row => row.count, figure: grouped},
			{title: 'Mean', value: row => row.ns / (row.timed || 1), figure: time},
			{title: 'Longest', value: row => row.longest, figure: time},
			{title: 'VM', value: row => row.vm},
			{title: 'Reason', value: row => row.reason, isName: true},
			{title: 'Detail', value: row => row.detail},
			{title: 'Guest function', value: row => row.culprit},
		];
		this.rowsOf = memoized((/** @type {Choice} */ choice) => countExits(data, choice));
		this.table = new Table(address, {id: 'exits', title: 'Exits', columns, sorted: columns[0], key: row => [row.vm, row.reason, row.detail, row.culprit]});
		this.found = '';
	}

	/** A picked function has the exits that it caused, in any VM. @param {Scene} scene */
	show({choice, search}) {
		const all = this.rowsOf(choice);
		const rows = all.filter(row => search.picked ? row.culprit === search.text : search.isIn([row.vm, row.reason, row.detail, row.culprit]));
		const count = rows.reduce((sum, row) => sum + row.count, 0);
		this.found = search.nodes && count ? `${counted(count, 'exit')} ${count === 1 ? 'matches' : 'match'}` : '';
		this.table.show(rows, {remark: search.nodes ? 'Those that match the search.' : '', none: all.length ? 'No exit matches.' : 'No exits are chosen.'});
	}
}
