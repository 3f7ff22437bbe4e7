// Ties the controls to the views.
'use strict';

/** @param {string} id @param {string[]} colours */
function showLegend(id, colours) {
	byId(id, HTMLElement).append(...colours.map(colour => element('li', swatch(colour), colour.replace('-', ' '))));
}

/** @param {Recording} recording */
function describeRecording({title, host, samples, allSamples, lost, ns, startNs, endNs}) {
	return `${title}: ${grouped(samples)}${samples === allSamples ? '' : ` of ${grouped(allSamples)}`} sample${allSamples === 1 ? '' : 's'}`
		+ ` in ${duration(ns)}${host ? ` on ${host}` : ''}`
		+ (endNs - startNs < ns ? `; --time keeps ${duration(startNs)} to ${duration(endNs)}` : '')
		+ (lost ? `; ${grouped(lost)} more were lost` : '');
}

/** @param {Data} data */
function showSummary(data) {
	const lines = data.recordings.map((recording, i) => `${data.isDiff ? ['Before: ', 'After: '][i] : ''}${describeRecording(recording)}`);
	if (lines.length > 4) {
		const sum = (/** @type {'samples' | 'allSamples' | 'lost'} */ field) => data.recordings.slice(3).reduce((total, one) => total + one[field], 0);
		lines.splice(3, Infinity, `and ${lines.length - 3} more recordings: ${grouped(sum('samples'))} of ${grouped(sum('allSamples'))} samples`
			+ (sum('lost') ? `; ${grouped(sum('lost'))} more were lost` : ''));
	}
	if (data.filter) lines.push(`Filtered by ${data.filter}. Shares are of the samples that are left.`);
	byId('summary', HTMLElement).textContent = lines.join('\n');
	byId('warnings', HTMLElement).append(...data.warnings.map(text => element('li', `Warning: ${text}.`)));
	byId('warnings', HTMLElement).hidden = !data.warnings.length;
}

/** @param {Data} data */
function showFacts(data) {
	const states = data.states ?? [];
	showSummary(data);
	document.title = `${data.recordings.map(({title}) => title).join(', ')} - kvmprof`;
	showLegend('kinds', data.isDiff ? ['grew', 'shrank'] : data.kinds.filter(kind => kind !== 'other'));
	showLegend('states', states.filter((_, state) => data.tracks?.some(({shares}) => shares.some((share, i) => share && i % states.length === state))));
	byId('timeline-section', HTMLElement).hidden = data.isDiff;
	byId('exits-section', HTMLElement).hidden = !data.exitRows?.length;
	byId('unnamed-section', HTMLElement).hidden = data.gaps.length < 2;
}

class App {
	/** @param {Data} data */
	constructor(data) {
		const roots = [...data.caller.keys()].filter(node => data.vm[node] === node), events = roots.filter(node => data.caller[node] < 0);
		const vms = [...roots.filter(node => data.caller[node] >= 0).map(node => nodeName(data, node)), ...(data.tracks ?? []).map(({vm}) => vm)];
		this.data = data;
		this.vms = [...new Set(vms)].sort((a, b) => a.localeCompare(b, 'en', {numeric: true}));
		/** @type {Choice} */
		this.choice = {event: events[0] ?? 0, vm: null, firstBin: 0, endBin: data.bins, inverted: false, matches: null};
		this.tree = new Tree({...data, nodes: 0, entries: 0}, {...this.choice});
		this.flame = new Flame(data, this.tree);
		this.timeline = new Timeline(data, this.choice, () => this.update());
		/** It narrows the search to one function, until the search is edited. @type {?PickedRow} */
		this.picked = null;
		const pick = (/** @type {PickedRow} */ picked) => {
			this.picked = picked;
			this.search.value = picked.name;
			this.find();
		};
		this.functions = data.changes ? new ChangeTable(data, data.changes, pick) : new FunctionTable(data, pick);
		this.gaps = makeGapTable();
		this.exits = makeExitTable();
		this.search = byId('search', HTMLInputElement);
		this.vm = byId('vm', HTMLSelectElement);
		this.event = byId('event', HTMLSelectElement);
		this.inverted = byId('inverted', HTMLInputElement);
		this.vm.append(new Option('All'), ...this.vms.map(name => new Option(name)));
		this.event.append(...events.map(node => new Option(nodeName(data, node), String(node))));
		byId('event-choice', HTMLElement).hidden = events.length < 2;
	}

	listen() {
		for (const control of [this.vm, this.event, this.inverted]) control.addEventListener('change', () => this.update());
		this.search.addEventListener('input', () => {
			this.picked = null;
			this.find();
		});
		byId('reset', HTMLElement).addEventListener('click', () => this.reset());
		byId('theme', HTMLElement).addEventListener('click', () => {
			document.documentElement.classList.toggle('dark');
			this.draw();
		});
		addEventListener('resize', () => this.draw());
		addEventListener('keydown', event => event.key === 'Escape' && this.reset());
	}

	reset() {
		this.search.value = '';
		this.picked = null;
		this.flame.focus = this.tree.root;
		Object.assign(this.choice, {firstBin: 0, endBin: this.data.bins});
		this.update();
	}

	update() {
		Object.assign(this.choice, {event: Number(this.event.value), vm: this.vms[this.vm.selectedIndex - 1] ?? null, inverted: this.inverted.checked});
		this.tree = new Tree(this.data, {...this.choice});
		this.flame.show(this.tree);
		this.timeline.count();
		this.functions.count(this.tree);
		this.exits.show(chosenExits(this.data, this.choice));
		const gaps = chosenGaps(this.data, this.choice);
		this.gaps.show(gaps, !gaps.length ? 'Every chosen sample has a name.' : this.data.isDiff ? 'In both recordings together.' : '');
		this.find();
	}

	find() {
		const {data, picked} = this, text = this.search.value.trim().toLowerCase();
		const frames = text && !picked ? data.frames.names.map((_, frame) => frameHas(data, frame, text)) : null;
		const hasNode = picked?.hasNode ?? (frames && ((/** @type {number} */ node) => data.caller[node] >= 0 && frames[data.frame[node]]));
		const matches = hasNode && new Uint8Array(data.nodes).map((_, node) => Number(hasNode(node)));
		this.tree.choice.matches = matches;
		byId('found', HTMLElement).textContent = matches ? `${shareText(data, this.tree.weightOf(matches))} match` : '';
		this.functions.show(text, picked);
		this.draw();
	}

	draw() {
		if (!this.data.isDiff) this.timeline.draw();
		this.flame.draw();
	}
}

document.documentElement.classList.toggle('dark', matchMedia('(prefers-color-scheme: dark)').matches);
loadData(byId('data', HTMLElement).textContent ?? '').then(data => {
	const app = new App(data);
	showFacts(data);
	app.listen();
	app.update();
	document.body.dataset.ready = 'yes';
}).catch(error => {
	byId('summary', HTMLElement).textContent = `This page cannot be shown: ${error}`;
});
