// Why samples have no name.
'use strict';

/** @typedef {{samples: number, reason: string}} Gap */

/** @param {Data} data @param {Choice} choice @returns {Gap[]} */
function countGaps(data, choice) {
	const gaps = data.gaps.map(reason => ({samples: 0, reason}));
	forEachChosen(data, choice, entry => gaps[data.entryGap[entry]].samples += data.entrySamples[entry]);
	return gaps.slice(1).filter(gap => gap.samples);
}

class UnnamedTable {
	/** @param {App} app */
	constructor({data, address}) {
		/** @type {Column<Gap>[]} */
		const columns = [{title: 'Samples', value: gap => gap.samples, figure: grouped}, {title: 'Why', value: gap => `${gap.reason}.`}];
		this.remark = data.isDiff ? 'In both recordings together.' : '';
		this.rowsOf = memoized((/** @type {Choice} */ choice) => countGaps(data, choice));
		this.table = new Table(address, {id: 'unnamed', title: 'Samples without a name', columns, sorted: columns[0], key: gap => [gap.reason]});
	}

	/** @param {Scene} scene */
	show({choice}) {
		this.table.show(this.rowsOf(choice), {remark: this.remark, none: 'Every chosen sample has a name.'});
	}
}
