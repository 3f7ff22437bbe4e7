// A section with a flame graph: its zoom, and what the pointer and the keyboard do in it. A page can have several.
'use strict';

const FLAME_KEYS = 'Arrows move, Enter zooms in, Escape zooms out.';

/**
 * @typedef {object} FlameOptions
 * @property {string} id Of its canvas. Its keys in the address are ID.zoom, ID.inverted and ID.inverted-zoom.
 * @property {string} title
 * @property {number} [event] The node of the event whose stacks it has. By default, of the one that is chosen.
 * @property {(box: Box, tree: Tree) => string} [amount] What follows a box's share. By default, its samples.
 */

class FlameGraph {
	/** @param {App} app @param {FlameOptions} options */
	constructor(app, {id, title, event, amount = box => counted(box.samples, 'sample')}) {
		const {data, address} = app, {section, heading, note} = addSection(id, title);
		this.data = data;
		this.address = address;
		this.id = id;
		this.event = event;
		this.amount = amount;
		this.section = section;
		this.note = note;
		this.canvas = makeCanvas(id, `${title}. ${FLAME_KEYS}`);
		this.cursor = new CanvasCursor(this.canvas);
		this.marks = Object.assign(classed('ul', 'footnotes'), {id: `${id}-marks`});
		heading.append(makeLegend(`${id}-legend`, data.isDiff ? ['grew', 'shrank'] : data.kinds.filter(kind => kind !== 'other')));
		this.inverted = addSwitch(heading, address, `${id}.inverted`, 'Inverted');
		section.classList.add('flame');
		section.append(this.cursor.box, this.marks);

		this.ownTree = memoized((/** @type {Choice} */ choice) => new Tree(data, {...choice, event: event ?? choice.event}));
		this.findMatches = memoized((/** @type {Tree} */ tree, /** @type {Box} */ root, /** @type {?Uint8Array} */ nodes) => nodes && new Matches(tree, root, nodes));
		this.tree = new Tree({...data, nodes: 0, entries: 0}, {event: 0, vm: null, firstBin: 0, endBin: 0});
		this.zoom = this.tree.root;
		/** The box that the keyboard is on. */
		this.current = this.zoom;
		/** @type {?Matches} */
		this.matches = null;
		this.drawing = new FlameDrawing(this.canvas, this.tree, this.zoom, null);
		this.listen();
	}

	listen() {
		const {canvas} = this, sideways = (/** @type {number} */ step) => {
			const {row, index} = this.drawing.find(this.current);
			this.moveTo(row[clamp(index + step, 0, row.length - 1)].box);
		};
		canvas.addEventListener('mousemove', event => {
			const box = this.drawing.boxAt(event);
			showTipAtPointer(event, box && this.describe(box));
		});
		canvas.addEventListener('mouseleave', hideTip);
		canvas.addEventListener('click', event => this.zoomTo(this.drawing.boxAt(event) ?? this.zoom));
		canvas.addEventListener('focus', () => this.cursor.isShown && this.cursor.tell(`${this.describe(this.current)}\n${FLAME_KEYS}`));
		const zoomAndStay = (/** @type {Box} */ box) => {
			const {current} = this;
			this.zoomTo(box);
			this.moveTo(current);
		};
		onKeys(canvas, {
			ArrowUp: () => this.moveTo(this.current.parent ?? this.current),
			ArrowDown: () => this.moveTo(this.tree.childrenOf(this.current)[0] ?? this.current),
			ArrowLeft: () => sideways(-1),
			ArrowRight: () => sideways(1),
			Home: () => sideways(-Infinity),
			End: () => sideways(Infinity),
			Enter: () => zoomAndStay(this.current),
			' ': () => zoomAndStay(this.current),
			Escape: () => zoomAndStay(this.zoom.path[0]),
		});
	}

	/** Each direction has a zoom of its own, so that a look at the other loses nothing. */
	get zoomKey() {
		return `${this.id}.${this.inverted.checked ? 'inverted-zoom' : 'zoom'}`;
	}

	/** @param {Box} box @param {string} [gesture] */
	zoomTo(box, gesture) {
		this.address.go({[this.zoomKey]: box.path.slice(1).map(({frame}) => frameKeys(this.data)[frame])}, gesture);
	}

	/** Zooms in on the next match or the previous. @param {1 | -1} step */
	stepThroughMatches(step) {
		if (!this.matches || this.matches.isEmpty) return;
		const list = this.matches.list(), index = this.matches.indexOf(this.zoom);
		this.zoomTo(list[((index < 0 && step < 0 ? 0 : index) + step + list.length) % list.length], 'match');
		this.section.scrollIntoView({block: 'nearest'});
		this.cursor.reveal();
	}

	/** Puts the keyboard on the box, or on the nearest above it that is drawn. @param {Box} box */
	placeCursor(box) {
		this.current = box.path.reverse().find(above => this.drawing.find(above).index >= 0) ?? this.zoom;
		const {depth, row, index} = this.drawing.find(this.current);
		this.cursor.place({...row[index], y: depth * ROW, height: ROW - 1});
	}

	/** @param {Box} box */
	moveTo(box) {
		this.placeCursor(box);
		this.cursor.tell(this.describe(this.current));
	}

	/** @param {Box} box */
	describe(box) {
		const {data} = this, file = data.frames.files[box.frame], kind = data.kinds[data.frames.kinds[box.frame]] ?? 'other';
		return [
			boxName(data, box),
			kind !== 'other' && `${file && `${file}, `}${kind.replace('-', ' ')}`,
			`${shareText(data, box)}${data.isDiff ? '' : `, ${this.amount(box, this.tree)}`}`,
			markOf(data, box.frame)?.meaning,
		].filter(Boolean).join('\n');
	}

	/** Follows the address's zoom as far as the tree has that stack. @param {Box} root */
	readZoom(root) {
		let zoom = root;
		for (const key of this.address.list(this.zoomKey)) {
			const keys = frameKeys(this.data), next = this.tree.childrenOf(zoom).find(box => keys[box.frame] === key);
			if (!next) break;
			zoom = next;
		}
		return zoom;
	}

	/** @param {Scene} scene */
	show({choice, tree, search}) {
		this.inverted.checked = this.address.get(`${this.id}.inverted`) !== null;
		this.tree = this.event === undefined ? tree : this.ownTree(choice);
		const root = this.inverted.checked ? this.tree.invertedRoot : this.tree.root, zoom = this.readZoom(root);
		const hasMoved = zoom !== this.zoom;
		if (hasMoved) this.current = this.zoom = zoom;
		this.matches = this.findMatches(this.tree, root, search.nodes);
		this.note.textContent = !root.size ? 'No samples are chosen.'
			: zoom.parent ? `${boxName(this.data, zoom)}: ${shareText(this.data, zoom)}` : 'Click a box to zoom in.';
		this.draw();
		if (hasMoved) this.scrollToZoom();
	}

	/** A zoom that came from the address or a search can lie deeper than the graph's box is high. */
	scrollToZoom() {
		const {box} = this.cursor, y = (this.zoom.path.length - 1) * ROW;
		if (y < box.scrollTop || y + ROW > box.scrollTop + box.clientHeight) box.scrollTop = y - box.clientHeight / 3;
	}

	draw() {
		this.drawing = new FlameDrawing(this.canvas, this.tree, this.zoom, this.matches);
		this.drawing.paint();
		this.placeCursor(this.current);
		this.marks.replaceChildren(...explainMarks(this.data, this.drawing.rows.flat().map(({box}) => box.frame)));
	}
}
