// The tables of functions, exits and unnamed samples.
'use strict';

const MOST_TABLE_ROWS = 200;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it is sorted by.
 * @property {(value: number) => string} [figure] Only a column of numbers has it.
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
	}

	/** @param {Column<Row>} column */
	heading(column) {
		const button = element('button', column.title), cell = element('th', button);
		cell.className = column.figure ? 'figure' : '';
		if (column === this.sorted) cell.setAttribute('aria-sort', this.descending ? 'descending' : 'ascending');
		button.addEventListener('click', () => {
			this.descending = column === this.sorted ? !this.descending : Boolean(column.figure);
			this.sorted = column;
			this.show(this.rows);
			byId(this.id, HTMLElement).querySelectorAll('button')[this.columns.indexOf(column)].focus();
		});
		return cell;
	}

	/** @param {Row} row */
	line(row) {
		const line = element('tr', ...this.columns.map(column => {
			const value = column.value(row), text = column.figure ? column.figure(Number(value)) : String(value);
			const cell = element('td', ...column.colour ? [swatch(column.colour(row))] : [], text);
			cell.className = column.figure ? 'figure' : '';
			cell.title = column.figure ? '' : text;
			return cell;
		}));
		line.addEventListener('click', () => this.clicked?.(row));
		return line;
	}

	/** @param {Row[]} rows */
	show(rows) {
		const {value} = this.sorted, sign = this.descending ? -1 : 1, note = document.getElementById(`${this.id}-note`);
		this.rows = rows.sort((a, b) => sign * (Number(value(a) > value(b)) - Number(value(a) < value(b))));
		byId(this.id, HTMLElement).replaceChildren(element('thead', element('tr', ...this.columns.map(column => this.heading(column)))),
			element('tbody', ...rows.slice(0, MOST_TABLE_ROWS).map(row => this.line(row))));
		if (note) note.textContent = rows.length > MOST_TABLE_ROWS ? `The first ${MOST_TABLE_ROWS} of ${grouped(rows.length)}. Sort or search for others.` : '';
	}
}

/** Its rows are frames. */
class FunctionTable {
	/** @param {Data} data @param {(name: string) => void} search */
	constructor(data, search) {
		const {names, files, kinds} = data.frames;
		this.sums = {self: makeWeights(0), total: makeWeights(0)};
		/** @type {Column<number>[]} */
		const figures = data.isDiff ? [
			{title: 'Change', value: frame => this.sums.self.share[frame] - this.sums.self.before[frame], figure: points},
			{title: 'Before', value: frame => this.sums.self.before[frame], figure: percent},
			{title: 'After', value: frame => this.sums.self.share[frame], figure: percent},
			{title: 'With callees', value: frame => this.sums.total.share[frame] - this.sums.total.before[frame], figure: points},
		] : [
			{title: 'Self', value: frame => this.sums.self.share[frame], figure: percent},
			{title: 'Total', value: frame => this.sums.total.share[frame], figure: percent},
			{title: 'Samples', value: frame => this.sums.self.samples[frame], figure: grouped},
		];
		/** @type {Table<number>} */
		this.table = new Table('functions', [...figures,
			{title: 'Function', value: frame => names[frame]},
			...data.isDiff ? [] : [{title: 'File', value: (/** @type {number} */ frame) => files[frame]}],
			{title: 'Mode', value: frame => data.kinds[kinds[frame]].replace('-', ' '), colour: frame => data.kinds[kinds[frame]]},
		], 0, frame => search(names[frame]));
	}

	/** @param {?Uint8Array} matches */
	show(matches) {
		const {share, before} = this.sums.total;
		this.table.show([...share.keys()].filter(frame => share[frame] + before[frame] && (!matches || matches[frame])));
	}
}

/** @typedef {NonNullable<Facts['exitRows']>[number] & {count: number, timed: number, ns: number, longest: number}} ExitRow */

/** A halt is time that a guest had no use for, so it is no cost. @returns {Table<ExitRow>} */
function makeExitTable() {
	const time = (/** @type {number} */ ns) => ns ? duration(ns) : '-';
	/** @type {Column<ExitRow>[]} */
	const columns = [
		{title: 'Cost', value: row => row.isHalt ? 0 : row.ns, figure: time},
		{title: 'Halted', value: row => row.isHalt ? row.ns : 0, figure: time},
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
	const rows = (data.exitRows ?? []).map(row => ({...row, count: 0, timed: 0, ns: 0, longest: 0}));
	for (const [index, bin, count, timed, ns, longest] of data.exitBins ?? []) {
		const row = rows[index];
		if (bin < choice.firstBin || bin >= choice.endBin) continue;
		row.count += count;
		row.timed += timed;
		row.ns += ns;
		row.longest = Math.max(row.longest, longest);
	}
	return rows.filter(row => row.count && (choice.vm === null || row.vm === choice.vm));
}

/** @param {Data} data */
function showUnnamed(data) {
	/** @type {Column<Facts['unnamed'][number]>[]} */
	const columns = [{title: 'Samples', value: gap => gap.samples, figure: grouped}, {title: 'Why', value: gap => `${gap.reason}.`}];
	byId('unnamed-section', HTMLElement).hidden = !data.unnamed.length;
	new Table('unnamed', columns, 0).show(data.unnamed);
}
