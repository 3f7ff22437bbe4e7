// The table of VMs, as in the text report. It has them all whichever is chosen, and a row chooses its VM.
'use strict';

/**
 * @typedef {object} VmRow
 * @property {string} name
 * @property {number} rank
 * @property {number} share In a diff, after.
 * @property {number} before
 * @property {number[]} modes A share for each.
 * @property {string} change In a diff.
 */

const MODES = ['guest-kernel', 'guest-user', 'host-kernel', 'host-user'];
const RANK = {vm: 0, host: 1, idle: 2};

/** The VMs, the heaviest first, then the host's own work and idle CPUs. @param {Data} data @param {Choice} choice @returns {VmRow[]} */
function countVms(data, choice) {
	const rankOf = (/** @type {string} */ name) =>
		data.hosts.some(({work}) => work === name) ? RANK.host : data.hosts.some(({idle}) => idle === name) ? RANK.idle : RANK.vm;
	/** The weight of each mode, by the VM's node. @type {Map<number, number[]>} */
	const modesOf = new Map();
	const sides = [new Tally(data.nodes), new Tally(data.nodes)], [before, after] = sides;
	forEachChosen(data, choice, (entry, node) => {
		const vm = data.vm[node], counts = [data.entrySamples[entry], data.entryPeriod[entry]];
		let modes = modesOf.get(vm);
		if (!modes) modesOf.set(vm, modes = data.kinds.map(() => 0));
		modes[data.entryMode[entry]] += entryWeight(data, entry);
		(data.isDiff && data.entryBin[entry] === 0 ? before : after).add(vm, counts, counts);
	});
	return [...modesOf]
		.map(([vm, modes]) => ({
			name: nodeName(data, vm), rank: rankOf(nodeName(data, vm)), share: after.share(vm), before: before.share(vm),
			modes: modes.map(weight => weight / after.allWeight), change: data.changes ? changeText(sides, vm, data.changes.standardErrors) : '',
		}))
		.sort((a, b) => a.rank - b.rank || b.share - a.share || Number(a.name > b.name) - Number(a.name < b.name));
}

class VmTable {
	/** @param {App} app */
	constructor({data, address}) {
		const share = (/** @type {number} */ value) => value ? roughPercent(value) : '-';
		/** @type {Column<VmRow>[]} */
		const figures = data.isDiff ? [
			{title: 'Change', value: row => Math.abs(row.share - row.before), figure: (_, row) => row.change},
			{title: 'Before', value: row => row.before, figure: percent, bar: 'accent'},
			{title: 'After', value: row => row.share, figure: percent, bar: 'accent'},
		] : [
			{title: 'Total', value: row => row.share, figure: share, bar: 'accent'},
			...MODES.map(mode => ({
				title: mode[0].toUpperCase() + mode.slice(1).replace('-', ' '), figure: share, bar: mode,
				value: (/** @type {VmRow} */ row) => row.modes[data.kinds.indexOf(mode)],
			})),
		];
		this.rowsOf = memoized((/** @type {number} */ event, /** @type {number} */ firstBin, /** @type {number} */ endBin) =>
			countVms(data, {event, vm: null, firstBin, endBin}));
		this.table = new Table(address, {
			id: 'vms', title: 'VMs', key: row => [row.name],
			columns: [{title: 'VM', value: row => row.rank === RANK.host ? `${row.name}, for no VM` : row.name}, ...figures],
			activate: row => address.go({vm: address.get('vm') === row.name ? null : row.name}),
		});
		this.table.section.classList.add('beside');
	}

	/** @param {Scene} scene */
	show({choice: {event, vm, firstBin, endBin}}) {
		this.table.show(this.rowsOf(event, firstBin, endBin), {
			remark: vm === null ? 'Click a row to see it alone.' : `The other sections have only ${vm}.`,
			none: 'No samples are chosen.', chosen: vm === null ? null : [vm],
		});
	}
}
