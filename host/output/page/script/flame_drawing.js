// Lays out and paints the boxes of a flame graph. It grows downwards.
'use strict';

const ROW = 19, NARROWEST_BOX = 1, NARROWEST_LABEL = 28, MOST_ROWS_BELOW_ZOOM = 800;
/** Beyond this many, the markers of narrow matches are dots, which leave the wider matches to stand out. */
const MARKER = 3, MOST_TALL_MARKERS = 40;

/** @typedef {{box: Box, x: number, width: number}} Placed */

/** @param {Data} data @param {Box} box */
const boxName = (data, box) => box.frame < 0 ? 'all' : data.frames.names[box.frame];

class FlameDrawing {
	/** @param {HTMLCanvasElement} canvas @param {Tree} tree @param {Box} zoom @param {?Matches} matches */
	constructor(canvas, tree, zoom, matches) {
		const full = canvas.clientWidth;
		this.canvas = canvas;
		this.tree = tree;
		this.matches = matches;
		this.scale = full / (zoom.size || 1);
		/** @type {Placed[][]} */
		this.rows = zoom.path.map(box => [{box, x: 0, width: full}]);
		/** Where a match is in a box that is too narrow to be seen. @type {{x: number, depth: number}[]} */
		this.markers = [];
		for (let left = MOST_ROWS_BELOW_ZOOM; left && this.addRow(); left--);
	}

	/** @returns {boolean} Whether any box was wide enough. */
	addRow() {
		const row = [], depth = this.rows.length;
		for (const above of this.rows[depth - 1]) {
			let x = above.x, marked = -MARKER;
			for (const box of this.tree.childrenOf(above.box)) {
				const width = box.size * this.scale;
				if (width >= NARROWEST_BOX) row.push({box, x, width});
				else if (!this.matches) break;
				if (width < MARKER && x >= marked + MARKER && (width < NARROWEST_BOX ? this.matches?.leadsOn(box) : this.matches?.has(box)))
					this.markers.push({x: Math.min(marked = x, this.canvas.clientWidth - MARKER), depth});
				x += width;
			}
		}
		if (row.length) this.rows.push(row);
		return row.length > 0;
	}

	/** @param {MouseEvent} event */
	boxAt({offsetX, offsetY}) {
		return this.rows[Math.floor(offsetY / ROW)]?.find(({x, width}) => offsetX >= x && offsetX < x + width)?.box ?? null;
	}

	/** The box's row, and its index in it, which is -1 if it is not drawn. @param {Box} box */
	find(box) {
		const depth = box.path.length - 1, row = this.rows[depth] ?? [];
		return {depth, row, index: row.findIndex(placed => placed.box === box)};
	}

	paint() {
		const {matches, tree: {data}} = this, depths = Math.max(this.rows.length, (this.markers.at(-1)?.depth ?? 0) + 1);
		const context = prepareCanvas(this.canvas, depths * ROW), colours = data.kinds.map(colourOf);
		const [other, grew, shrank, ink] = ['other', 'grew', 'shrank', 'on-frame'].map(colourOf);
		this.rows.forEach((row, depth) => {
			for (const {box, x, width} of row) {
				const strength = matches && !matches.isEmpty && !matches.has(box) ? 0.3 : 1;
				context.beginPath();
				context.roundRect(x, depth * ROW, Math.max(width - 1, 0.6), ROW - 1, width > 6 ? 2 : 0);
				context.globalAlpha = strength;
				context.fillStyle = box.frame < 0 || data.isDiff ? other : colours[data.frames.kinds[box.frame]];
				context.fill();
				if (data.isDiff && box.size) {
					context.globalAlpha = strength * Math.min(1, 1.5 * Math.abs(box.share - box.before) / box.size);
					context.fillStyle = box.share > box.before ? grew : shrank;
					context.fill();
				}
				context.globalAlpha = 1;
				context.fillStyle = ink;
				if (width >= NARROWEST_LABEL) context.fillText(fitted(context, boxName(data, box), width - 9), x + 4, (depth + 0.5) * ROW);
			}
		});
		if (matches) this.paintMatches(context, matches);
	}

	/** Underlines each match, and the top row above it, since a match can lie below what is in view. @param {CanvasRenderingContext2D} context @param {Matches} matches */
	paintMatches(context, matches) {
		const underline = (/** @type {number} */ x, /** @type {number} */ depth, /** @type {number} */ width) =>
			context.fillRect(x, (depth + 1) * ROW - 3, width, 2);
		context.fillStyle = colourOf('match');
		this.rows.forEach((row, depth) => {
			for (const {x, width} of row.filter(({box}) => matches.has(box))) {
				underline(x, depth, width - 1);
				underline(x, 0, width - 1);
			}
		});
		const areTall = this.markers.length <= MOST_TALL_MARKERS;
		for (const {x, depth} of this.markers) {
			context.fillRect(x, depth * ROW, MARKER, areTall ? ROW - 1 : MARKER);
			if (areTall) underline(x, 0, MARKER);
		}
	}
}
