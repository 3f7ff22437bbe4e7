// What the names in brackets mean.
'use strict';

/** The first that fits a name is its mark. `ofCode` ones stand for a function. */
const MARKS = [
	{label: '[guest]', pattern: /^\[guest(\/\d+)?\]$/, meaning: "The guest's process is not known. A number is its hypervisor's pid on the host."},
	{label: '[cut]', pattern: /^\[cut\]$/, meaning: 'Frames are missing here: the stack could not be followed further.'},
	{label: '[idle]', pattern: /^\[idle\]$/, meaning: "The guest's idle task."},
	{label: '[nested guest]', pattern: /^\[nested guest\]$/, meaning: 'The guest was running a guest of its own.'},
	{label: '[exit: …]', pattern: /^\[exit: /, meaning: "The guest left for this reason. The host's work for that exit follows."},
	{label: '[loop]', pattern: /^\[loop\]$/, meaning: 'A loop, whose branches are shown once.'},
	{label: '[inlined]', pattern: /^\[inlined\]$/, meaning: 'An inlined function that has no name.'},
	{label: '[unknown]', pattern: /^\[unknown\]$/, meaning: 'The recording does not say which file or process this is.'},
	{label: '[FILE]', pattern: /^\[.*\]$/, ofCode: true, meaning: 'Code in that file that has no name.'},
];

/** @param {Data} data @param {number} frame */
function markOf({frames, kinds}, frame) {
	const name = frames.names[frame];
	return name?.startsWith('[') ? MARKS.find(({pattern, ofCode}) => pattern.test(name) && !(ofCode && kinds[frames.kinds[frame]] === 'other')) : undefined;
}

/** An item of a list for each mark among the frames. @param {Data} data @param {number[]} frames */
function explainMarks(data, frames) {
	const present = new Set(frames.map(frame => markOf(data, frame)));
	return MARKS.filter(mark => present.has(mark)).map(({label, meaning}) => element('li', element('b', label), ` ${meaning}`));
}
