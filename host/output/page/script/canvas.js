// What the drawings share.
'use strict';

/** @param {string} name */
const colourOf = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Sizes a canvas for the screen's pixels. @param {HTMLCanvasElement} canvas @param {number} height */
function prepareCanvas(canvas, height) {
	canvas.style.height = `${height}px`;
	canvas.width = canvas.clientWidth * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
	context.scale(devicePixelRatio, devicePixelRatio);
	context.font = '12px system-ui, sans-serif';
	context.textBaseline = 'middle';
	return context;
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} width */
function fitted(context, text, width) {
	const full = context.measureText(text).width;
	if (full <= width) return text;
	let length = Math.floor(text.length * width / full);
	while (length > 0 && context.measureText(`${text.slice(0, length)}…`).width > width) length--;
	return length > 1 ? `${text.slice(0, length)}…` : '';
}

/** A canvas that takes the keyboard. @param {string} id @param {string} label For a screen reader. */
function makeCanvas(id, label) {
	const canvas = Object.assign(document.createElement('canvas'), {id, tabIndex: 0});
	canvas.setAttribute('role', 'application');
	canvas.setAttribute('aria-label', label);
	return canvas;
}

/** The keyboard's place on a canvas, with a tip. The style sheet shows it only while the keyboard is in use. */
class CanvasCursor {
	/** @param {HTMLCanvasElement} canvas */
	constructor(canvas) {
		this.canvas = canvas;
		this.outline = classed('div', 'cursor');
		/** What the page shows. It scrolls. */
		this.box = classed('div', 'drawing', canvas, this.outline);
		canvas.addEventListener('blur', hideTip);
	}

	get isShown() {
		return this.canvas.matches(':focus-visible');
	}

	/** @param {{x: number, y: number, width: number, height: number}} area */
	place({x, y, width, height}) {
		Object.assign(this.outline.style, {left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px`});
	}

	reveal() {
		this.outline.scrollIntoView({block: 'nearest'});
	}

	/** @param {string} text */
	tell(text) {
		this.reveal();
		const {left, top, bottom} = this.outline.getBoundingClientRect();
		showTip({x: left, top, bottom}, text, 'above');
	}
}
