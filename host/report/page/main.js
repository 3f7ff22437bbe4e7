// Ties the controls to the views.
'use strict';

/** @param {string} id @param {string[]} colours */
function showLegend(id, colours) {
	byId(id, HTMLElement).append(...colours.map(colour => element('li', swatch(colour), colour.replace('-', ' '))));
}

/** @param {Data} data */
function showFacts(data) {
	const lines = data.recordings.map(({title, host, samples, lost, ns}, i) => `${data.isDiff ? ['Before: ', 'After: '][i] : ''}${title}: `
		+ `${grouped(samples)} sample${samples === 1 ? '' : 's'} in ${duration(ns)}${host ? ` on ${host}` : ''}${lost ? `; ${grouped(lost)} more were lost` : ''}`);
	const states = data.states ?? [];
	byId('summary', HTMLElement).textContent = lines.length > 4 ? `${lines.slice(0, 3).join('\n')}\nand ${lines.length - 3} more recordings` : lines.join('\n');
	document.title = `${data.recordings.map(({title}) => title).join(', ')} - kvmprof`;
	showLegend('kinds', data.isDiff ? ['grew', 'shrank'] : data.kinds.filter(kind => kind !== 'other'));
	showLegend('states', states.filter((_, state) => data.tracks?.some(({shares}) => shares.some((share, i) => share && i % states.length === state))));
	byId('timeline-section', HTMLElement).hidden = data.isDiff;
	byId('exits-section', HTMLElement).hidden = !data.exitRows?.length;
	showUnnamed(data);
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
		this.functions = new FunctionTable(data, name => {
			this.search.value = name;
			this.find();
		});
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
		this.search.addEventListener('input', () => this.find());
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
		this.flame.focus = this.tree.root;
		Object.assign(this.choice, {firstBin: 0, endBin: this.data.bins});
		this.update();
	}

	update() {
		Object.assign(this.choice, {event: Number(this.event.value), vm: this.vms[this.vm.selectedIndex - 1] ?? null, inverted: this.inverted.checked});
		this.tree = new Tree(this.data, {...this.choice});
		this.flame.show(this.tree);
		this.timeline.count();
		this.functions.sums = this.tree.functions();
		this.exits.show(chosenExits(this.data, this.choice));
		this.find();
	}

	find() {
		const text = this.search.value.trim().toLowerCase(), {names, files} = this.data.frames;
		const matches = text ? Uint8Array.from(names, (name, i) => Number(`${name}\n${files[i]}`.toLowerCase().includes(text))) : null;
		this.tree.choice.matches = matches;
		byId('found', HTMLElement).textContent = matches ? `${percent(this.tree.shareOf(matches))} match` : '';
		this.functions.show(matches);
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
