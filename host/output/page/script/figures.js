// Numbers as text.
'use strict';

/** @param {number} share */
const percent = share => `${(100 * share).toFixed(2)}%`;
/** @param {number} share */
const roughPercent = share => `${(100 * share).toFixed(1)}%`;
/** @param {number} share */
const points = share => `${share > 0 ? '+' : ''}${(100 * share).toFixed(2)}`;
/** @param {Data} data @param {{share: number, before: number}} weight */
const shareText = (data, {share, before}) => data.isDiff ? `${percent(before)} before, ${percent(share)} after (${points(share - before)})` : percent(share);
/** @param {number} count */
const grouped = count => Math.round(count).toLocaleString('en');

/** @param {number} ns */
function duration(ns) {
	const step = Math.min(3, Math.floor(Math.log10(Math.max(ns, 1)) / 3));
	return `${Number((ns / 1000 ** step).toPrecision(3))} ${['ns', 'µs', 'ms', 's'][step]}`;
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
