// The flame graph. It grows downwards, and a click zooms in on a box.
'use strict';

const ROW = 19, NARROWEST_BOX = 1, NARROWEST_LABEL = 28, MOST_ROWS = 800;

class Flame {
	/** @param {Data} data @param {Tree} tree */
	constructor(data, tree) {
		this.data = data;
		this.tree = tree;
		this.focus = tree.root;
		this.canvas = byId('flame', HTMLCanvasElement);
		/** What is drawn, by row. @type {{box: Box, x: number, width: number}[][]} */
		this.rows = [];
		this.canvas.addEventListener('mousemove', event => {
			const box = this.boxAt(event);
			showTip(event, box && this.describe(box));
		});
		this.canvas.addEventListener('mouseleave', event => showTip(event, null));
		this.canvas.addEventListener('click', event => {
			this.focus = this.boxAt(event) ?? this.focus;
			this.draw();
		});
	}

	/** Stays zoomed in on the same stack, as far as the new tree has it. @param {Tree} tree */
	show(tree) {
		const path = tree.choice.inverted === this.tree.choice.inverted ? this.path() : [];
		this.tree = tree;
		this.focus = tree.root;
		for (const {frame} of path.slice(1)) {
			const same = tree.childrenOf(this.focus).find(box => box.frame === frame);
			if (!same) break;
			this.focus = same;
		}
	}

	path() {
		const path = [];
		for (let box = /** @type {?Box} */ (this.focus); box; box = box.parent) path.unshift(box);
		return path;
	}

	/** @param {MouseEvent} event */
	boxAt(event) {
		const row = this.rows[Math.floor(event.offsetY / ROW)] ?? [];
		return row.find(({x, width}) => event.offsetX >= x && event.offsetX < x + width)?.box ?? null;
	}

	/** @param {Box} box */
	nameOf(box) {
		return box.frame < 0 ? 'all' : this.data.frames.names[box.frame];
	}

	/** @param {Box} box */
	describe(box) {
		const {files, kinds} = this.data.frames;
		const kind = this.data.kinds[kinds[box.frame]] ?? 'other';
		const place = kind === 'other' ? '' : `${files[box.frame] && `${files[box.frame]}, `}${kind.replace('-', ' ')}\n`;
		return `${this.nameOf(box)}\n${place}${shareText(this.data, box)}${this.data.isDiff ? '' : `, ${grouped(box.samples)} sample${box.samples === 1 ? '' : 's'}`}`;
	}

	layOut() {
		const full = this.canvas.clientWidth, scale = full / (this.focus.size || 1);
		this.rows = this.path().map(box => [{box, x: 0, width: full}]);
		while (this.rows.length < MOST_ROWS) {
			const row = [];
			for (const above of this.rows[this.rows.length - 1]) {
				let x = above.x;
				for (const box of this.tree.childrenOf(above.box)) {
					if (box.size * scale < NARROWEST_BOX) break;
					row.push({box, x, width: box.size * scale});
					x += box.size * scale;
				}
			}
			if (!row.length) break;
			this.rows.push(row);
		}
	}

	draw() {
		this.layOut();
		const context = prepareCanvas(this.canvas, this.rows.length * ROW), {matches} = this.tree.choice;
		const colours = this.data.kinds.map(colourOf), [other, grew, shrank, ink] = ['other', 'grew', 'shrank', 'on-frame'].map(colourOf);
		this.rows.forEach((row, depth) => {
			for (const {box, x, width} of row) {
				const strength = matches && !box.nodes.some(node => matches[node]) ? 0.3 : 1;
				context.beginPath();
				context.roundRect(x, depth * ROW, Math.max(width - 1, 0.6), ROW - 1, width > 6 ? 2 : 0);
				context.globalAlpha = strength;
				context.fillStyle = box.frame < 0 || this.data.isDiff ? other : colours[this.data.frames.kinds[box.frame]];
				context.fill();
				if (this.data.isDiff && box.size) {
					context.globalAlpha = strength * Math.min(1, 1.5 * Math.abs(box.share - box.before) / box.size);
					context.fillStyle = box.share > box.before ? grew : shrank;
					context.fill();
				}
				context.globalAlpha = strength < 1 ? 0.5 : 1;
				context.fillStyle = ink;
				if (width >= NARROWEST_LABEL) context.fillText(fitted(context, this.nameOf(box), width - 9), x + 4, (depth + 0.5) * ROW);
			}
		});
		byId('focus', HTMLElement).textContent = !this.tree.root.size ? 'No samples are chosen.'
			: this.focus.parent ? `${this.nameOf(this.focus)}: ${shareText(this.data, this.focus)}` : 'Click a box to zoom in.';
	}
}
