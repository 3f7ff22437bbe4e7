// Where each vCPU's time went and whom it waited behind, as in `stat report`.
'use strict';

/** These states have a column only if some vCPU spent the least share in them. */
const RARE_STATES = ['stopped', 'throttled', 'paging', 'unknown'], LEAST_RARE_SHARE = 0.0005;

class VcpuTable {
	/** @param {App} app @param {NonNullable<Facts['vcpuTotals']>} totals */
	constructor({data, address}, {headings, rows}) {
		const states = data.states ?? [], share = (/** @type {VcpuTotal} */ row, /** @type {number} */ state) => (row.ns[state] ?? 0) / row.elapsedNs;
		const hasColumn = (/** @type {number} */ state) =>
			rows.some(row => row.ns[state] !== null && (!RARE_STATES.includes(states[state]) || share(row, state) >= LEAST_RARE_SHARE));
		/** @type {Column<VcpuTotal>[]} */
		const columns = [
			{title: 'VM', value: row => row.label, isName: true},
			{title: 'vCPU', value: row => row.vcpu, figure: vcpu => vcpu < 0 ? '-' : String(vcpu)},
			...[...states.keys()].filter(hasColumn).map(state => ({
				title: headings[state], bar: states[state], value: (/** @type {VcpuTotal} */ row) => share(row, state),
				figure: (/** @type {number} */ value, /** @type {VcpuTotal} */ row) => row.ns[state] === null ? '-' : roughPercent(value),
			})),
		];
		this.data = data;
		this.rows = rows;
		this.table = new Table(address, {id: 'vcpus', title: 'vCPUs', columns, key: row => [String(rows.indexOf(row))]});
		this.waits = Object.assign(classed('ul', 'footnotes'), {id: 'vcpus-waits'});
		this.table.section.classList.add('beside');
		this.table.section.append(this.waits);
	}

	/** What the recording cannot tell apart. @param {VcpuTotal[]} rows */
	caveats(rows) {
		const lacks = (/** @type {string} */ state) => rows.some(row => row.ns[(this.data.states ?? []).indexOf(state)] === null);
		return [
			...lacks('hypervisor') ? ["KVM's time includes the hypervisor's."] : [],
			...lacks('waiting') ? ['These include the time spent waiting for a host CPU. kvmprof record --exits tells it apart.'] : [],
		];
	}

	/** @param {Scene} scene */
	show({choice: {vm, firstBin, endBin}}) {
		const rows = this.rows.filter(row => vm === null || row.vm === vm);
		this.table.show(rows, {
			remark: endBin - firstBin < this.data.bins ? 'Of the whole time, not of the chosen range.' : "Shares of each vCPU's time.",
			none: `${vm} has none.`,
		});
		this.waits.replaceChildren(...[...this.table.rows.flatMap(row => row.waits ?? []), ...this.caveats(rows)].map(text => element('li', text)));
	}
}
