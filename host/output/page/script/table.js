// A section with a table, whose order is in the address. Its rows are one stop for Tab, and the arrows move among them.
'use strict';

const MOST_TABLE_ROWS = 200, ROWS_FOR_A_PAGE_KEY = 10;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} value What it is sorted by.
 * @property {(value: number, row: Row) => string} [figure] Only a column of numbers has it.
 * @property {(row: Row) => string} [colour] Of a swatch before the text.
 * @property {string} [bar] The colour of a bar under the value, which is a share.
 * @property {boolean} [isName] On a narrow screen it is the row's first line.
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} id Its key in the address is ID.sort: a column's title, after "-" if the largest come first.
 * @property {string} title
 * @property {Column<Row>[]} columns
 * @property {Column<Row>} [sorted] By default the largest of this column come first. Without it the rows keep their order.
 * @property {(row: Row) => string[]} key Tells a row from the others.
 * @property {(row: Row) => void} [activate] For a click or Enter.
 */

/** @template Row */
class Table {
	/** @param {Address} address @param {TableOptions<Row>} options */
	constructor(address, options) {
		const {section, heading, note} = addSection(options.id, options.title);
		this.address = address;
		this.options = options;
		this.section = section;
		this.heading = heading;
		this.note = note;
		this.headings = options.columns.map(column => this.makeHeading(column));
		this.body = document.createElement('tbody');
		/** Those that are shown. @type {Row[]} */
		this.rows = [];
		/** The index of the row that Tab stops at. */
		this.current = 0;
		this.table = Object.assign(element('table', element('thead', element('tr', ...this.headings)), this.body), {id: options.id});
		this.table.classList.toggle('active', Boolean(options.activate));
		this.table.classList.toggle('stacked', options.columns.some(column => column.isName));
		section.append(classed('div', 'scroll', this.table));
		this.listen();
	}

	listen() {
		const step = (/** @type {number} */ rows) => () => this.body.rows[clamp(this.current + rows, 0, this.rows.length - 1)].focus();
		const activate = () => this.options.activate?.(this.rows[this.current]);
		const follow = (/** @type {Event} */ {target}) => this.setCurrent([...this.body.rows].findIndex(line => target instanceof Node && line.contains(target)));
		this.body.addEventListener('focusin', follow);
		this.body.addEventListener('click', event => {
			follow(event);
			// A drag over a name is for copying it.
			if (!String(getSelection())) activate();
		});
		onKeys(this.body, {
			ArrowUp: step(-1), ArrowDown: step(1), PageUp: step(-ROWS_FOR_A_PAGE_KEY), PageDown: step(ROWS_FOR_A_PAGE_KEY),
			Home: step(-Infinity), End: step(Infinity), Enter: activate, ' ': activate,
		});
	}

	/** @param {number} index */
	setCurrent(index) {
		this.current = Math.max(index, 0);
		[...this.body.rows].forEach((line, i) => line.tabIndex = i === this.current ? 0 : -1);
	}

	get order() {
		const {id, columns, sorted} = this.options, text = this.address.get(`${id}.sort`) ?? '';
		const column = columns.find(({title}) => title === text.replace(/^-/, ''));
		return column ? {column, descending: text.startsWith('-')} : {column: sorted, descending: true};
	}

	/** @param {Column<Row>} column */
	makeHeading(column) {
		const button = element('button', column.title);
		button.addEventListener('click', () => {
			const descending = column === this.order.column ? !this.order.descending : Boolean(column.figure);
			const isDefault = descending && column === this.options.sorted;
			this.address.go({[`${this.options.id}.sort`]: isDefault ? null : `${descending ? '-' : ''}${column.title}`});
		});
		return classed('th', column.figure ? 'figure' : '', button);
	}

	/** @param {Column<Row>} column @param {Row} row */
	makeCell(column, row) {
		const value = column.value(row), text = column.figure ? column.figure(Number(value), row) : String(value);
		const cell = classed('td', column.figure ? 'figure' : column.isName ? 'name' : '', ...column.colour ? [swatch(column.colour(row))] : [], text);
		cell.dataset.title = column.title;
		cell.classList.toggle('blank', text === '-' || text === '');
		if (column.bar) {
			cell.classList.add('bar');
			cell.style.setProperty('--bar', `var(--${column.bar})`);
			cell.style.setProperty('--share', String(value));
		}
		return cell;
	}

	/** @param {Row[]} rows */
	sorted(rows) {
		const {column, descending} = this.order, sign = descending ? -1 : 1;
		this.options.columns.forEach((each, i) => this.headings[i].ariaSort = each !== column ? null : descending ? 'descending' : 'ascending');
		if (!column) return rows;
		return rows.map(row => ({row, value: column.value(row)}))
			.sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value))).map(({row}) => row);
	}

	/**
	 * The keyboard stays on its row, if that is still there.
	 * @param {Row[]} rows
	 * @param {{remark?: string, none?: string, chosen?: ?string[], without?: Column<Row>[]}} details
	 *     The note, and the note if there are no rows; the key of a row to mark; the columns to leave out.
	 */
	show(rows, {remark = '', none = '', chosen = null, without = []} = {}) {
		const {key, columns} = this.options, hadFocus = this.body.contains(document.activeElement);
		const currentKey = this.current < this.rows.length ? key(this.rows[this.current]) : [];
		const shown = columns.filter(column => !without.includes(column));
		columns.forEach((column, i) => this.headings[i].hidden = without.includes(column));
		this.rows = this.sorted(rows).slice(0, MOST_TABLE_ROWS);
		this.body.replaceChildren(...this.rows.map(row => {
			const line = element('tr', ...shown.map(column => this.makeCell(column, row)));
			if (chosen && sameItems(key(row), chosen)) line.setAttribute('aria-current', 'true');
			return line;
		}));
		this.setCurrent(hadFocus ? this.rows.findIndex(row => sameItems(key(row), currentKey)) : 0);
		if (hadFocus) this.body.rows[this.current]?.focus();
		this.table.hidden = !rows.length;
		this.note.textContent = !rows.length ? none
			: (rows.length > MOST_TABLE_ROWS ? `The first ${MOST_TABLE_ROWS} of ${grouped(rows.length)}. Sort or narrow the view for others. ` : '') + remark;
	}
}
