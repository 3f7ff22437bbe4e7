// The section with the samples and each vCPU's states over time, in which the pointer or the keyboard chooses a range.
'use strict';

const SAMPLES_HEIGHT = 46, VCPU_HEIGHT = 20, BINS_FOR_AN_ARROW = 10;
const TIMELINE_KEYS = 'Arrows move, with Shift they choose a range, with Ctrl in small steps. Escape chooses all.';

class Timeline {
	/** @param {App} app */
	constructor({data, address}) {
		const {section, heading, note} = addSection('timeline', 'Timeline'), states = data.states ?? [];
		this.data = data;
		this.address = address;
		this.note = note;
		this.canvas = makeCanvas('timeline', `Samples and vCPU states over time. ${TIMELINE_KEYS}`);
		this.cursor = new CanvasCursor(this.canvas);
		heading.append(makeLegend('timeline-legend',
			states.filter((_, state) => data.tracks?.some(({shares}) => shares.some((share, i) => share && i % states.length === state)))));
		section.append(this.cursor.box);

		this.tracksOf = memoized((/** @type {number} */ event, /** @type {?string} */ vm) => this.makeTracks(event, vm));
		/** @type {Track[]} */
		this.tracks = [];
		this.drawing = new TimelineDrawing(this.canvas, data, []);
		/** The range that is counted. */
		this.range = {firstBin: 0, endBin: data.bins};
		/** The bins in which a drag began and is now. @type {?{anchor: number, bin: number}} */
		this.drag = null;
		/** The keyboard's track, and its two edges between bins: a range reaches from `anchor` to `edge`. */
		this.place = {track: 0, anchor: 0, edge: 0};
		this.listenToPointer();
		this.listenToKeys();
	}

	listenToPointer() {
		const {canvas} = this;
		canvas.addEventListener('pointerdown', event => {
			if (event.button || !event.isPrimary) return;
			this.drag = {anchor: this.drawing.binAt(event), bin: this.drawing.binAt(event)};
			hideTip();
			canvas.setPointerCapture(event.pointerId);
		});
		canvas.addEventListener('pointermove', event => {
			if (!this.drag) return showTipAtPointer(event, this.describe(this.drawing.trackAt(event), this.drawing.binAt(event)));
			this.drag.bin = this.drawing.binAt(event);
			this.draw();
		});
		canvas.addEventListener('pointerleave', hideTip);
		canvas.addEventListener('pointerup', () => {
			if (!this.drag) return;
			const {firstBin, endBin} = this.shownRange;
			this.drag = null;
			this.address.go(rangeParams(this.data, firstBin, endBin));
		});
		// The browser has taken a touch for scrolling, so nothing was chosen.
		canvas.addEventListener('pointercancel', () => {
			this.drag = null;
			this.draw();
		});
	}

	listenToKeys() {
		const {place, data} = this;
		const sideways = (/** @type {number} */ direction) => (/** @type {KeyboardEvent} */ event) => {
			place.edge = clamp(place.edge + direction * (event.ctrlKey ? 1 : BINS_FOR_AN_ARROW), 0, data.bins);
			if (event.shiftKey) {
				this.address.go(rangeParams(data, Math.min(place.anchor, place.edge), Math.max(place.anchor, place.edge)), 'range');
			} else {
				place.anchor = place.edge;
				this.address.endGesture();
			}
			this.tell();
		};
		const toTrack = (/** @type {number} */ step) => () => {
			place.track += step;
			this.tell();
		};
		onKeys(this.canvas, {
			ArrowLeft: sideways(-1), ArrowRight: sideways(1), Home: sideways(-Infinity), End: sideways(Infinity),
			ArrowUp: toTrack(-1), ArrowDown: toTrack(1),
			Escape: () => {
				place.anchor = place.edge;
				this.address.go(rangeParams(data, 0, data.bins));
			},
		});
		this.canvas.addEventListener('focus', () => this.cursor.isShown && this.tell(`\n${TIMELINE_KEYS}`));
	}

	/** A click without a drag chooses all again. */
	get shownRange() {
		if (!this.drag) return this.range;
		const {anchor, bin} = this.drag;
		return bin === anchor ? {firstBin: 0, endBin: this.data.bins} : {firstBin: Math.min(bin, anchor), endBin: Math.max(bin, anchor) + 1};
	}

	/** @param {Track} track @param {number} bin */
	describe({name, suffix, parts, values, unit}, bin) {
		const lines = parts.map((part, i) => ({part, value: values[bin * parts.length + i]})).filter(({value}) => value);
		return [`${name}${suffix} at ${duration(bin * this.data.binNs)}`, ...lines.map(({part, value}) => `${part.replace('-', ' ')} ${grouped(value)}${unit}`)].join('\n');
	}

	placeCursor() {
		const {place, drawing} = this;
		place.track = clamp(place.track, 0, drawing.tracks.length - 1);
		const {top, height} = drawing.tracks[place.track];
		this.cursor.place({x: Math.min(drawing.xOf(place.edge), this.canvas.clientWidth - 4), y: top, width: 4, height});
	}

	/** Describes the keyboard's place. */
	tell(hint = '') {
		this.placeCursor();
		this.cursor.tell(this.describe(this.tracks[this.place.track], Math.min(this.place.edge, this.data.bins - 1)) + hint);
	}

	/** @param {number} event @param {?string} vm @returns {Track[]} */
	makeTracks(event, vm) {
		const {data} = this, kinds = data.kinds.length, samples = new Float64Array(data.bins * kinds);
		forEachChosen(data, {event, vm, firstBin: 0, endBin: data.bins}, entry => {
			samples[data.entryBin[entry] * kinds + data.entryMode[entry]] += data.entrySamples[entry];
		});
		return [
			{name: 'samples', suffix: '', parts: data.kinds, values: samples, unit: '', least: 1, height: SAMPLES_HEIGHT},
			...(data.tracks ?? []).filter(track => vm === null || track.vm === vm).map(track => ({
				name: track.vm, suffix: track.vcpu < 0 ? '' : ` vCPU ${track.vcpu}`, parts: data.states ?? [], values: track.shares,
				unit: '%', least: 100, height: VCPU_HEIGHT,
			})),
		];
	}

	/** @param {Scene} scene */
	show({choice: {event, vm, firstBin, endBin}}) {
		const {place} = this, keyboardHasIt = Math.min(place.anchor, place.edge) === firstBin && Math.max(place.anchor, place.edge) === endBin;
		if (!keyboardHasIt) Object.assign(place, endBin - firstBin < this.data.bins ? {anchor: firstBin, edge: endBin} : {anchor: place.edge});
		this.tracks = this.tracksOf(event, vm);
		this.range = {firstBin, endBin};
		this.draw();
	}

	draw() {
		const {data, shownRange: {firstBin, endBin}} = this;
		this.drawing = new TimelineDrawing(this.canvas, data, this.tracks);
		this.drawing.paint({firstBin, endBin});
		this.placeCursor();
		this.note.textContent = (endBin - firstBin === data.bins ? 'Drag to choose a range.'
			: `${duration(firstBin * data.binNs)} to ${duration(endBin * data.binNs)}. Click to see all again.`)
			+ (data.tracksLeftOut ? ` ${data.tracksLeftOut} more vCPUs are not shown.` : '');
	}
}
