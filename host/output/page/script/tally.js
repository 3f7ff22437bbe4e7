// Compares the two sides of a diff, row by row.
'use strict';

/** One side's samples and weight in each row of a diff, and in all. */
class Tally {
	/** @param {number} rows */
	constructor(rows) {
		this.samples = new Float64Array(rows);
		this.weight = new Float64Array(rows);
		this.allSamples = 0;
		this.allWeight = 0;
	}

	/** @param {number} row @param {number[]} counts Samples and period. @param {number[]} own Those that add to the whole. */
	add(row, [samples, period], [ownSamples, ownPeriod]) {
		this.samples[row] += samples;
		this.weight[row] += period || samples;
		this.allSamples += ownSamples;
		this.allWeight += ownPeriod || ownSamples;
	}

	/** @param {number} row */
	share(row) {
		return this.weight[row] / (this.allWeight || 1);
	}
}

/** @param {Tally[]} sides @param {number} row */
const changeOf = ([before, after], row) => after.share(row) - before.share(row);

/**
 * The change in points, after "~" if two draws of samples from one profile could well differ by as much.
 * @param {Tally[]} sides @param {number} row @param {number} standardErrors
 */
function changeText(sides, row, standardErrors) {
	const [before, after] = sides, change = changeOf(sides, row);
	const pooled = (before.samples[row] + after.samples[row]) / (before.allSamples + after.allSamples);
	const isNoise = (change / standardErrors) ** 2 <= pooled * (1 - pooled) * (1 / before.allSamples + 1 / after.allSamples);
	return `${isNoise ? '~' : ''}${points(change)}`;
}
