// What costs each VM most, as kvmprof explain says it.
'use strict';

const MOST_FINDINGS = 50;

/** @param {Address} address @param {Finding} finding */
function makeFinding(address, {vm, cause, share, evidence, remedy}) {
	const choose = Object.assign(classed('button', 'link', vm), {type: 'button', title: 'Show only this VM'});
	choose.addEventListener('click', () => address.go({vm}));
	return classed('li', cause === 'guest-code' ? 'own' : 'fault', classed('b', 'share', `${Math.round(100 * share)}%`),
		element('div', element('h3', choose, ` ${cause}`), element('p', evidence), classed('p', 'remedy', remedy)));
}

class Findings {
	/** @param {App} app @param {Diagnosis} diagnosis */
	constructor({address}, diagnosis) {
		const {section, note} = addSection('findings', 'Findings');
		this.address = address;
		this.findings = diagnosis.findings;
		this.note = note;
		this.list = Object.assign(element('ol'), {id: 'findings'});
		/** The VM that the list was made for. @type {?string | undefined} */
		this.vm = undefined;
		section.append(this.list, Object.assign(classed('ul', 'footnotes', ...diagnosis.cannotTell.map(text => element('li', text))), {id: 'cannot-tell'}));
	}

	/** @param {Scene} scene */
	show({choice: {vm}}) {
		if (vm === this.vm) return;
		const chosen = this.findings.filter(finding => vm === null || finding.vm === vm), hasFocus = this.list.contains(document.activeElement);
		this.vm = vm;
		this.list.replaceChildren(...chosen.slice(0, MOST_FINDINGS).map(finding => makeFinding(this.address, finding)));
		this.note.textContent = !chosen.length ? 'Nothing takes a tenth of the time.'
			: `Shares of the whole time, whatever range is chosen.${chosen.length > MOST_FINDINGS ? ` The largest ${MOST_FINDINGS} of ${chosen.length}.` : ''}`;
		if (hasFocus) this.list.querySelector('button')?.focus();
	}
}
