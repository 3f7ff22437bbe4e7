// The tables of functions, changes, exits and unnamed samples.
'use strict';

const MOST_TABLE_ROWS = 200;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it is sorted by.
 * @property {(value: number, row: Row) => string} [figure] Only a column of numbers has it.
 * @property {(row: Row) => string} [colour]
 */

/** @template Row */
class Table {
	/** @param {string} id @param {Column<Row>[]} columns @param {number} sorted @param {(row: Row) => void} [clicked] */
	constructor(id, columns, sorted, clicked) {
		this.id = id;
		this.columns = columns;
		this.sorted = columns[sorted];
		this.descending = true;
		this.clicked = clicked;
		/** @type {Row[]} */
		this.rows = [];
		this.remark = '';
	}

	/** @param {Column<Row>} column */
	heading(column) {
		const button = element('button', column.title), cell = element('th', button);
		cell.className = column.figure ? 'figure' : '';
		if (column === this.sorted) cell.setAttribute('aria-sort', this.descending ? 'descending' : 'ascending');
		button.addEventListener('click', () => {
			this.descending = column === this.sorted ? !this.descending : Boolean(column.figure);
			this.sorted = column;
			this.show(this.rows, this.remark);
			byId(this.id, HTMLElement).querySelectorAll('button')[this.columns.indexOf(column)].focus();
		});
		return cell;
	}

	/** @param {Row} row */
	line(row) {
		const line = element('tr', ...this.columns.map(column => {
			const value = column.value(row), text = column.figure ? column.figure(Number(value), row) : String(value);
			const cell = element('td', ...column.colour ? [swatch(column.colour(row))] : [], text);
			cell.className = column.figure ? 'figure' : '';
			cell.title = column.figure ? '' : text;
			return cell;
		}));
		line.addEventListener('click', () => this.clicked?.(row));
		return line;
	}

	/** @param {Row[]} rows @param {string} remark */
	show(rows, remark = '') {
		this.remark = remark;
		const {value} = this.sorted, sign = this.descending ? -1 : 1, note = document.getElementById(`${this.id}-note`);
		this.rows = rows.sort((a, b) => sign * (Number(value(a) > value(b)) - Number(value(a) < value(b))));
		byId(this.id, HTMLElement).replaceChildren(element('thead', element('tr', ...this.columns.map(column => this.heading(column)))),
			element('tbody', ...rows.slice(0, MOST_TABLE_ROWS).map(row => this.line(row))));
		if (note) note.textContent = (rows.length > MOST_TABLE_ROWS ? `The first ${MOST_TABLE_ROWS} of ${grouped(rows.length)}. Sort or search for others. ` : '') + remark;
	}
}

/**
 * A row that the user has clicked.
 * @typedef {{row: number, name: string, hasNode: (node: number) => boolean}} PickedRow
 */

/** Its rows are frames. */
class FunctionTable {
	/** @param {Data} data @param {(picked: PickedRow) => void} pick */
	constructor(data, pick) {
		const {names, files, kinds} = data.frames;
		this.data = data;
		this.sums = {self: makeWeights(0), total: makeWeights(0)};
		/** @type {Column<number>[]} */
		const columns = [
			{title: 'Self', value: frame => this.sums.self.share[frame], figure: percent},
			{title: 'Total', value: frame => this.sums.total.share[frame], figure: percent},
			{title: 'Samples', value: frame => this.sums.self.samples[frame], figure: grouped},
			{title: 'Function', value: frame => names[frame]},
			{title: 'File', value: frame => files[frame]},
			{title: 'Mode', value: frame => data.kinds[kinds[frame]].replace('-', ' '), colour: frame => data.kinds[kinds[frame]]},
		];
		this.table = new Table('functions', columns, 0, frame => pick({row: frame, name: names[frame], hasNode: node => data.frame[node] === frame}));
	}

	/** @param {Tree} tree */
	count(tree) {
		this.sums = tree.functions();
	}

	/** @param {string} text In lower case. @param {?PickedRow} picked */
	show(text, picked) {
		const {share} = this.sums.total;
		this.table.show([...share.keys()].filter(frame => share[frame] && (picked ? frame === picked.row : frameHas(this.data, frame, text))));
	}
}

/** One side's samples and weight in each row of a diff, and in all. */
class Tally {
	/** @param {number} rows */
	constructor(rows) {
		this.samples = new Float64Array(rows);
		this.weight = new Float64Array(rows);
		this.allSamples = 0;
		this.allWeight = 0;
	}

	/** @param {number} row @param {number[]} counts Samples and period. @param {number[]} own Those that add to the whole. */
	add(row, [samples, period], [ownSamples, ownPeriod]) {
		this.samples[row] += samples;
		this.weight[row] += period || samples;
		this.allSamples += ownSamples;
		this.allWeight += ownPeriod || ownSamples;
	}

	/** @param {number} row */
	share(row) {
		return this.weight[row] / (this.allWeight || 1);
	}
}

/** The rows of a diff's text, for the chosen VM and event. */
class ChangeTable {
	/** @param {Data} data @param {Changes} changes @param {(picked: PickedRow) => void} pick */
	constructor(data, changes, pick) {
		this.data = data;
		this.changes = changes;
		/** Before and after. @type {{self: Tally[], total: Tally[]}} */
		this.tallies = {self: [], total: []};
		const main = changes.withCallees ? 'total' : 'self';
		/** @type {Column<number>[]} */
		const columns = [
			this.changeColumn('Change', main),
			...['Before', 'After'].map((title, side) => ({title, value: (/** @type {number} */ row) => this.tallies[main][side].share(row), figure: percent})),
			...changes.withCallees ? [] : [this.changeColumn('With callees', 'total')],
			...changes.keys.map(({heading}, key) => ({title: heading, value: (/** @type {number} */ row) => changes.rows[row][key]})),
		];
		this.table = new Table('functions', columns, 0, row => {
			const name = this.valueOf(row, 'symbol');
			if (name !== undefined) pick({row, name, hasNode: this.nodeTest(row, name)});
		});
	}

	/** It sorts by size, whichever way a change goes. @param {string} title @param {'self' | 'total'} which @returns {Column<number>} */
	changeColumn(title, which) {
		const change = (/** @type {number} */ row) => this.tallies[which][1].share(row) - this.tallies[which][0].share(row);
		return {title, value: row => Math.abs(change(row)), figure: (size, row) => `${this.isNoise(this.tallies[which], row, size) ? '~' : ''}${points(change(row))}`};
	}

	/** Whether two draws of samples from one profile could well differ by as much. @param {Tally[]} sides @param {number} row @param {number} size */
	isNoise([before, after], row, size) {
		const pooled = (before.samples[row] + after.samples[row]) / (before.allSamples + after.allSamples);
		return (size / this.changes.standardErrors) ** 2 <= pooled * (1 - pooled) * (1 / before.allSamples + 1 / after.allSamples);
	}

	/** @param {number} row @param {string} key @returns {string | undefined} */
	valueOf(row, key) {
		return this.changes.rows[row][this.changes.keys.findIndex(({name}) => name === key)];
	}

	/** Tells the row's function from its namesakes in other machines and modes. @param {number} row @param {string} name */
	nodeTest(row, name) {
		const {data} = this, mode = this.valueOf(row, 'mode'), machine = this.valueOf(row, 'machine');
		const vms = new Set(this.changes.counts.filter(([counted]) => counted === row).map(([, , vm]) => vm));
		const fits = data.kinds.map(kind => !/^(host|guest)-/.test(kind)
			|| ((mode ?? kind) === kind && (machine === undefined || (machine === 'host') === kind.startsWith('host'))));
		return (/** @type {number} */ node) => Boolean(data.isCode[node]) && nodeName(data, node) === name
			&& fits[data.frames.kinds[data.frame[node]]] && vms.has(nodeName(data, data.vm[node]));
	}

	/** @param {Tree} tree */
	count({choice}) {
		const sides = () => [0, 1].map(() => new Tally(this.changes.rows.length)), chosenEvent = nodeName(this.data, choice.event);
		this.tallies = {self: sides(), total: sides()};
		for (const [row, event, vm, side, self, total] of this.changes.counts) {
			if (event !== chosenEvent || (choice.vm !== null && vm !== choice.vm)) continue;
			this.tallies.self[side].add(row, self, self);
			this.tallies.total[side].add(row, total, self);
		}
	}

	/** @param {string} text In lower case. @param {?PickedRow} picked */
	show(text, picked) {
		const {rows} = this.changes;
		this.table.show([...rows.keys()].filter(row => this.tallies.total.some(side => side.samples[row])
			&& (picked ? row === picked.row : rows[row].some(value => value.toLowerCase().includes(text)))),
		'~ marks a change that chance could explain.');
	}
}

/** @typedef {NonNullable<Facts['exitRows']>[number] & {count: number, timed: number, ns: number, longest: number, waited: number}} ExitRow */

/** A halt is time that a guest had no use for, and a wait for a CPU is no work for it, so neither is a cost. @returns {Table<ExitRow>} */
function makeExitTable() {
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
		{title: 'Reason', value: row => row.reason},
		{title: 'Detail', value: row => row.detail},
		{title: 'Guest function', value: row => row.culprit},
	];
	return new Table('exits', columns, 0);
}

/** @param {Data} data @param {Choice} choice @returns {ExitRow[]} */
function chosenExits(data, choice) {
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

/** @typedef {{samples: number, reason: string}} Gap */

/** @returns {Table<Gap>} */
function makeGapTable() {
	/** @type {Column<Gap>[]} */
	const columns = [{title: 'Samples', value: gap => gap.samples, figure: grouped}, {title: 'Why', value: gap => `${gap.reason}.`}];
	return new Table('unnamed', columns, 0);
}

/** @param {Data} data @param {Choice} choice @returns {Gap[]} */
function chosenGaps(data, choice) {
	const gaps = data.gaps.map(reason => ({samples: 0, reason}));
	forEachChosen(data, choice, entry => {
		const bin = data.entryBin[entry];
		if (bin >= choice.firstBin && bin < choice.endBin) gaps[data.entryGap[entry]].samples += data.entrySamples[entry];
	});
	return gaps.slice(1).filter(gap => gap.samples);
}
