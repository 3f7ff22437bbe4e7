// Keeps a step of the view from counting again what it does not change.
'use strict';

/** @param {readonly unknown[]} a @param {readonly unknown[]} b */
const sameItems = (a, b) => a.length === b.length && a.every((item, i) => item === b[i]);

/**
 * Calls @compute only when the arguments differ from the last ones.
 * @template {(...all: any[]) => unknown} Compute @param {Compute} compute @returns {Compute}
 */
function memoized(compute) {
	/** @type {?{all: unknown[], result: unknown}} */
	let last = null;
	return /** @type {Compute} */ ((...all) => {
		if (!last || !sameItems(last.all, all)) last = {all, result: compute(...all)};
		return last.result;
	});
}
