// The bar above the sections: the VM, the event, the search and Reset.
'use strict';

class Controls {
	/** @param {App} app */
	constructor(app) {
		const {data, address, vms, events} = app;
		this.app = app;
		this.vm = byId('vm', HTMLSelectElement);
		this.event = byId('event', HTMLSelectElement);
		this.search = byId('search', HTMLInputElement);
		this.previous = byId('previous', HTMLButtonElement);
		this.next = byId('next', HTMLButtonElement);
		this.vm.append(new Option('All'), ...vms.map(name => new Option(name)));
		this.event.append(...events.map(node => new Option(nodeName(data, node), String(node))));
		byId('event-choice', HTMLElement).hidden = events.length < 2;
		this.vm.addEventListener('change', () => address.go({vm: vms[this.vm.selectedIndex - 1] ?? null}));
		this.event.addEventListener('change', () => address.go({event: this.event.selectedIndex ? nodeName(data, Number(this.event.value)) : null}));
		byId('reset', HTMLElement).addEventListener('click', () => address.reset());

		/** The one that Next and Previous move in: that which was used last. */
		this.flame = app.flames[0];
		for (const flame of app.flames) {
			flame.section.addEventListener('focusin', () => {
				this.flame = flame;
				this.showFound();
			});
		}
		this.listenToSearch();
		// The bar stays in view, so what is scrolled to has to stop below it.
		const bar = byId('controls', HTMLElement);
		new ResizeObserver(() => document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight}px`).observe(bar);
	}

	listenToSearch() {
		const {search, app: {address}} = this;
		search.addEventListener('input', () => address.go({search: search.value || null, row: null}, search.value && 'search'));
		onKeys(search, {
			Enter: event => this.flame.stepThroughMatches(event.shiftKey ? -1 : 1),
			Escape: () => address.go({search: null, row: null}),
		});
		this.previous.addEventListener('click', () => this.flame.stepThroughMatches(-1));
		this.next.addEventListener('click', () => this.flame.stepThroughMatches(1));
		addEventListener('keydown', event => {
			if (event.key !== '/' || event.target === search || event.ctrlKey || event.metaKey) return;
			event.preventDefault();
			search.focus();
			search.select();
		});
	}

	showFound() {
		const {matches, zoom} = this.flame;
		this.previous.disabled = this.next.disabled = !matches || matches.isEmpty;
		byId('found', HTMLElement).textContent = [matches?.describe(zoom), ...this.app.sections.map(({found}) => found)].filter(Boolean).join('; ');
	}

	/** @param {Scene} scene @param {string[]} ignored What the address asks for and the page lacks. */
	show({choice}, ignored) {
		const text = this.app.address.get('search') ?? '';
		this.vm.selectedIndex = choice.vm === null ? 0 : 1 + this.app.vms.indexOf(choice.vm);
		this.event.value = String(choice.event);
		if (this.search.value !== text) this.search.value = text;
		byId('ignored', HTMLElement).textContent = ignored.length ? `The address asks for what this page does not have: ${ignored.join(', ')}.` : '';
		this.showFound();
	}
}
