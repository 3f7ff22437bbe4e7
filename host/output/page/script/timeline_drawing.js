// Lays out and paints the timeline's axis and tracks.
'use strict';

const LABELS = 150, LEAST_WIDTH_BESIDE_LABELS = 560, LABEL_HEIGHT = 16, AXIS = 18, TICKS_APART = 60, GAP = 3;

/**
 * A stack of bars for each bin.
 * @typedef {object} Track
 * @property {string} name
 * @property {string} suffix Follows the name, and is never cut off.
 * @property {string[]} parts The colours' names.
 * @property {ArrayLike<number>} values For each bin and part.
 * @property {string} unit Follows a value.
 * @property {number} least What a full bar stands for, unless one has more.
 * @property {number} height
 */

class TimelineDrawing {
	/** On a narrow screen a track has its label above it. @param {HTMLCanvasElement} canvas @param {Data} data @param {Track[]} tracks */
	constructor(canvas, data, tracks) {
		this.canvas = canvas;
		this.data = data;
		this.left = canvas.clientWidth < LEAST_WIDTH_BESIDE_LABELS ? 0 : LABELS;
		this.width = canvas.clientWidth - this.left;
		this.height = AXIS;
		this.tracks = tracks.map(track => {
			const top = this.height + (this.left ? 0 : LABEL_HEIGHT);
			this.height = top + track.height + GAP;
			return {...track, top};
		});
	}

	/** @param {number} bin */
	xOf(bin) {
		return this.left + this.width * bin / this.data.bins;
	}

	/** @param {MouseEvent} event */
	binAt({offsetX}) {
		return clamp(Math.floor((offsetX - this.left) / this.width * this.data.bins), 0, this.data.bins - 1);
	}

	/** @param {MouseEvent} event */
	trackAt({offsetY}) {
		return this.tracks.find(({top, height}) => offsetY < top + height + GAP) ?? this.tracks[0];
	}

	/** @param {CanvasRenderingContext2D} context @param {Track & {top: number}} track */
	paintTrack(context, {name, suffix, parts, values, least, top, height}) {
		const colours = parts.map(colourOf), {bins} = this.data, edge = (/** @type {number} */ bin) => Math.round(this.xOf(bin) * devicePixelRatio) / devicePixelRatio;
		let full = least;
		for (let bin = 0; bin < bins; bin++) full = Math.max(full, parts.reduce((sum, _, i) => sum + values[bin * parts.length + i], 0));
		context.fillStyle = colourOf('text');
		context.fillText(fitted(context, name, (this.left || this.width) - 8 - context.measureText(suffix).width) + suffix,
			0, this.left ? top + height / 2 : top - LABEL_HEIGHT / 2);
		context.fillStyle = colourOf('page');
		context.fillRect(this.left, top, this.width, height);
		for (let bin = 0; bin < bins; bin++) {
			for (let i = 0, y = top + height; i < parts.length; i++) {
				const part = height * values[bin * parts.length + i] / full;
				if (!part) continue;
				context.fillStyle = colours[i];
				context.fillRect(edge(bin), y -= part, edge(bin + 1) - edge(bin), part);
			}
		}
	}

	/** @param {CanvasRenderingContext2D} context */
	paintAxis(context) {
		const span = this.data.bins * this.data.binNs, least = span * TICKS_APART / Math.max(this.width, TICKS_APART);
		const power = 10 ** Math.floor(Math.log10(least)), step = power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
		context.fillStyle = colourOf('faint');
		for (let ns = 0; ns < span; ns += step) {
			const x = this.xOf(ns / this.data.binNs), label = ns ? duration(ns) : '0';
			if (x + 4 + context.measureText(label).width > this.left + this.width) break;
			context.fillRect(x, 2, 1, AXIS - 2);
			context.fillText(label, x + 4, AXIS / 2 - 1);
		}
	}

	/** What is outside the range is pale. @param {{firstBin: number, endBin: number}} range */
	paint({firstBin, endBin}) {
		const context = prepareCanvas(this.canvas, this.height);
		this.paintAxis(context);
		for (const track of this.tracks) this.paintTrack(context, track);
		context.globalAlpha = 0.72;
		context.fillStyle = colourOf('card');
		for (const {top, height} of this.tracks) {
			context.fillRect(this.left, top, this.xOf(firstBin) - this.left, height);
			context.fillRect(this.xOf(endBin), top, this.xOf(this.data.bins) - this.xOf(endBin), height);
		}
	}
}
