// The samples and each vCPU's states over time. Dragging over it chooses a range.
'use strict';

const LABELS = 150, AXIS = 18, SAMPLES_HEIGHT = 46, TRACK = 20, GAP = 3;

class Timeline {
	/** @param {Data} data @param {Choice} choice @param {() => void} changed */
	constructor(data, choice, changed) {
		this.data = data;
		this.choice = choice;
		this.canvas = byId('timeline', HTMLCanvasElement);
		/** Each kind's samples in each bin. */
		this.samples = new Float64Array(0);
		/** The bin in which a drag began. @type {?number} */
		this.anchor = null;
		let counted = {firstBin: choice.firstBin, endBin: choice.endBin};
		this.canvas.addEventListener('pointerdown', event => {
			if (event.button || !event.isPrimary) return;
			counted = {firstBin: choice.firstBin, endBin: choice.endBin};
			this.anchor = this.binAt(event);
			showTip(event, null);
			this.canvas.setPointerCapture(event.pointerId);
			this.choose(event);
		});
		this.canvas.addEventListener('pointermove', event => this.anchor === null ? showTip(event, this.describe(event)) : this.choose(event));
		this.canvas.addEventListener('pointerleave', event => showTip(event, null));
		this.canvas.addEventListener('pointerup', () => {
			this.anchor = null;
			changed();
		});
		// The browser has taken a touch for scrolling, so nothing was chosen.
		this.canvas.addEventListener('pointercancel', () => {
			if (this.anchor === null) return;
			this.anchor = null;
			Object.assign(choice, counted);
			this.draw();
		});
	}

	get tracks() {
		return (this.data.tracks ?? []).filter(track => this.choice.vm === null || track.vm === this.choice.vm);
	}

	get binWidth() {
		return (this.canvas.clientWidth - LABELS) / this.data.bins;
	}

	/** @param {MouseEvent} event */
	binAt(event) {
		return Math.max(0, Math.min(this.data.bins - 1, Math.floor((event.offsetX - LABELS) / this.binWidth)));
	}

	/** A click without a drag chooses all again. @param {MouseEvent} event */
	choose(event) {
		const bin = this.binAt(event), anchor = this.anchor ?? bin;
		this.choice.firstBin = bin === anchor ? 0 : Math.min(bin, anchor);
		this.choice.endBin = bin === anchor ? this.data.bins : Math.max(bin, anchor) + 1;
		this.draw();
	}

	/** @param {MouseEvent} event */
	describe(event) {
		const bin = this.binAt(event), states = this.data.states ?? [];
		const track = this.tracks[Math.floor((event.offsetY - AXIS - SAMPLES_HEIGHT - GAP) / (TRACK + GAP))];
		const shares = track ? states.map((name, i) => ({name, share: track.shares[bin * states.length + i]})) : [];
		return [duration(bin * this.data.binNs), ...shares.filter(({share}) => share).map(({name, share}) => `${name} ${share}%`)].join('\n');
	}

	count() {
		const {data} = this, kinds = data.kinds.length;
		this.samples = new Float64Array(data.bins * kinds);
		forEachChosen(data, this.choice, (entry, node) => {
			this.samples[data.entryBin[entry] * kinds + data.frames.kinds[data.frame[node]]] += data.entrySamples[entry];
		});
	}

	/**
	 * A stack of bars for each bin.
	 * @param {CanvasRenderingContext2D} context @param {string} label @param {ArrayLike<number>} values @param {string[]} names
	 * @param {number} top @param {number} height @param {number} least What a full bar stands for, unless one has more.
	 */
	drawTrack(context, label, values, names, top, height, least) {
		const colours = names.map(colourOf), width = this.binWidth, snap = (/** @type {number} */ x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
		let full = least;
		for (let bin = 0; bin < this.data.bins; bin++)
			full = Math.max(full, names.reduce((sum, _, i) => sum + values[bin * names.length + i], 0));
		context.fillStyle = colourOf('text');
		context.fillText(fitted(context, label, LABELS - 8), 0, top + height / 2);
		context.fillStyle = colourOf('page');
		context.fillRect(LABELS, top, width * this.data.bins, height);
		for (let bin = 0; bin < this.data.bins; bin++) {
			const x = snap(LABELS + bin * width);
			for (let i = 0, y = top + height; i < names.length; i++) {
				const part = height * values[bin * names.length + i] / full;
				context.fillStyle = colours[i];
				if (part) context.fillRect(x, y -= part, snap(LABELS + (bin + 1) * width) - x, part);
			}
		}
	}

	/** @param {CanvasRenderingContext2D} context */
	drawAxis(context) {
		const span = this.data.bins * this.data.binNs, room = this.canvas.clientWidth - LABELS;
		const least = span * 90 / Math.max(room, 90), power = 10 ** Math.floor(Math.log10(least));
		const step = power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
		context.fillStyle = colourOf('faint');
		for (let ns = 0; ns + step / 3 < span; ns += step) {
			context.fillRect(LABELS + room * ns / span, 2, 1, AXIS - 2);
			context.fillText(ns ? duration(ns) : '0', LABELS + room * ns / span + 4, AXIS / 2 - 1);
		}
	}

	draw() {
		const {data, tracks, choice: {firstBin, endBin}} = this, first = AXIS + SAMPLES_HEIGHT + GAP;
		const height = first + tracks.length * (TRACK + GAP), context = prepareCanvas(this.canvas, height);
		this.drawAxis(context);
		this.drawTrack(context, 'samples', this.samples, data.kinds, AXIS, SAMPLES_HEIGHT, 1);
		tracks.forEach((track, i) => this.drawTrack(context, track.vcpu < 0 ? track.vm : `${track.vm} vCPU ${track.vcpu}`,
			track.shares, data.states ?? [], first + i * (TRACK + GAP), TRACK, 100));
		context.globalAlpha = 0.72;
		context.fillStyle = colourOf('card');
		context.fillRect(LABELS, AXIS, firstBin * this.binWidth, height);
		context.fillRect(LABELS + endBin * this.binWidth, AXIS, (data.bins - endBin) * this.binWidth, height);
		byId('range', HTMLElement).textContent = (endBin - firstBin === data.bins ? 'Drag to choose a range.'
			: `${duration(firstBin * data.binNs)} to ${duration(endBin * data.binNs)}. Click to see all again.`)
			+ (data.tracksLeftOut ? ` ${data.tracksLeftOut} more vCPUs are not shown.` : '');
	}
}
