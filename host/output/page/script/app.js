// Turns the address into what the sections show. They change the view only through the address.
'use strict';

/**
 * What all sections share of the view. Each part stays the same object until it changes.
 * @typedef {{choice: Choice, tree: Tree, search: Search}} Scene
 */

/**
 * @typedef {object} Section
 * @property {(scene: Scene) => void} show Called for each view.
 * @property {() => void} [draw] Called when the width or the theme has changed.
 * @property {string} [found] What it has of the search, to be said beside the search box.
 */

class App {
	/** @param {Data} data @param {(app: App) => Section[]} makeSections */
	constructor(data, makeSections) {
		const events = [], vms = new Set(data.tracks?.map(({vm}) => vm));
		for (let node = 0; node < data.nodes; node++) {
			if (data.caller[node] < 0) events.push(node);
			else if (data.vm[node] === node) vms.add(nodeName(data, node));
		}
		this.data = data;
		this.address = new Address(() => this.show());
		this.vms = [...vms].sort((a, b) => a.localeCompare(b, 'en', {numeric: true}));
		/** The nodes of the events to choose from. */
		this.events = events;
		this.sections = makeSections(this);
		this.flames = this.sections.flatMap(section => section instanceof FlameGraph ? section : []);
		// An event with a flame graph of its own is no choice for the other sections, unless there is no other.
		const others = events.filter(node => !this.flames.some(({event}) => event === node));
		if (others.length) this.events = others;
		this.controls = new Controls(this);

		this.treeOf = memoized((/** @type {number} */ event, /** @type {?string} */ vm, /** @type {number} */ firstBin, /** @type {number} */ endBin) =>
			new Tree(data, {event, vm, firstBin, endBin}));
		this.searchOf = memoized((/** @type {string} */ text, /** @type {string[]} */ ...key) => {
			const table = this.sections.flatMap(section => section instanceof FunctionTable || section instanceof ChangeTable ? section : [])[0];
			const hasNode = key.length ? table.nodeTest(key) : null;
			return new Search(data, text, hasNode && {key, hasNode});
		});
	}

	/** @param {string} name @returns {number | undefined} */
	eventNamed(name) {
		return this.events.find(node => nodeName(this.data, node) === name);
	}

	show() {
		const {data, address} = this, askedVm = address.get('vm'), askedEvent = address.get('event');
		const vm = this.vms.find(name => name === askedVm) ?? null, event = askedEvent === null ? undefined : this.eventNamed(askedEvent);
		const range = readRange(data, address), search = this.searchOf(address.get('search') ?? '', ...address.list('row'));
		const tree = this.treeOf(event ?? this.events[0] ?? 0, vm, range?.firstBin ?? 0, range?.endBin ?? data.bins);
		const scene = {choice: tree.choice, tree, search};
		hideTip();
		for (const section of this.sections) section.show(scene);
		this.controls.show(scene, [
			...askedVm !== vm ? [`the VM ${askedVm}`] : [],
			...askedEvent !== null && event === undefined ? [`the event ${askedEvent}`] : [],
			...range ? [] : ['that range of time'],
			...address.get('row') !== null && !search.picked ? ['that row'] : [],
		]);
	}

	draw() {
		for (const section of this.sections) section.draw?.();
	}
}
