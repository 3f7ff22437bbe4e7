// The view, which is kept in the address after "#" and nowhere else. Anyone can write an address, so it is not trusted.
'use strict';

class Address {
	/** @param {() => void} changed */
	constructor(changed) {
		this.changed = changed;
		this.params = new URLSearchParams(location.hash.slice(1));
		/** What made the newest entry in the history. */
		this.gesture = '';
		addEventListener('hashchange', () => {
			this.params = new URLSearchParams(location.hash.slice(1));
			this.endGesture();
			changed();
		});
		addEventListener('focusout', () => this.endGesture());
	}

	endGesture() {
		this.gesture = '';
	}

	/** @param {string} key */
	get(key) {
		return this.params.get(key);
	}

	/** @param {string} key */
	list(key) {
		return this.params.getAll(key);
	}

	/**
	 * Shows another view, from which Back returns.
	 * @param {Record<string, string | string[] | null>} changes Null removes a key.
	 * @param {string} [gesture] The steps of one gesture, such as the letters of a search, share an entry in the history.
	 */
	go(changes, gesture = '') {
		const params = new URLSearchParams(this.params), continues = gesture !== '' && gesture === this.gesture;
		for (const [key, values] of Object.entries(changes)) {
			params.delete(key);
			for (const value of [values ?? []].flat()) params.append(key, value);
		}
		params.sort();
		this.params.sort();
		if (String(params) === String(this.params)) return;
		this.params = params;
		this.changed();
		this.gesture = gesture;
		history[continues ? 'replaceState' : 'pushState'](null, '', `#${params}`);
	}

	reset() {
		this.go(Object.fromEntries([...this.params.keys()].map(key => [key, null])));
	}
}

/** A range as the address has it: seconds from the start. @param {Data} data @param {number} firstBin @param {number} endBin */
function rangeParams(data, firstBin, endBin) {
	const seconds = (/** @type {number} */ bin) => String(Number((bin * data.binNs / 1e9).toPrecision(5)));
	const isAll = firstBin === endBin || endBin - firstBin === data.bins;
	return {from: isAll ? null : seconds(firstBin), to: isAll ? null : seconds(endBin)};
}

/** The first bin and the end, or null if the address has a range that the page lacks. @param {Data} data @param {Address} address */
function readRange(data, address) {
	const bin = (/** @type {string} */ key, /** @type {number} */ absent) =>
		address.get(key) === null ? absent : clamp(Math.round(Number(address.get(key)) * 1e9 / (data.binNs || NaN)), 0, data.bins);
	const firstBin = bin('from', 0), endBin = bin('to', data.bins);
	return firstBin < endBin ? {firstBin, endBin} : null;
}
