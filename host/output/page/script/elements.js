// Builds elements. A string that is given to these only ever becomes text.
'use strict';

/** @template {HTMLElement} T @param {string} id @param {new () => T} type @returns {T} */
function byId(id, type) {
	const found = document.getElementById(id);
	if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
	return found;
}

/** @param {string} tag @param {...(string | Node)} children */
function element(tag, ...children) {
	const made = document.createElement(tag);
	made.append(...children);
	return made;
}

/** @param {string} tag @param {string} className @param {...(string | Node)} children */
const classed = (tag, className, ...children) => Object.assign(element(tag, ...children), {className});

/** @param {string} colour The name of a variable in style.css. */
function swatch(colour) {
	const made = classed('span', 'swatch');
	made.style.background = `var(--${colour})`;
	return made;
}

/** @param {string} id @param {string[]} colours */
const makeLegend = (id, colours) => Object.assign(classed('ul', 'legend', ...colours.map(colour => element('li', swatch(colour), colour.replace('-', ' ')))), {id});

/**
 * Adds a section below those that the page has so far.
 * @param {string} id The section's own id is ID-section, and that of the note beside its title ID-note. @param {string} title
 */
function addSection(id, title) {
	const note = Object.assign(classed('span', 'note'), {id: `${id}-note`}), heading = classed('div', 'heading', element('h2', title), note);
	const section = Object.assign(element('section', heading), {id: `${id}-section`});
	section.setAttribute('aria-label', title);
	byId('sections', HTMLElement).append(section);
	return {section, heading, note};
}

/** Adds a checkbox whose state is in the address. @param {HTMLElement} parent @param {Address} address @param {string} key @param {string} label */
function addSwitch(parent, address, key, label) {
	const input = Object.assign(document.createElement('input'), {type: 'checkbox', id: key.replace('.', '-'), autocomplete: 'off'});
	input.addEventListener('change', () => address.go({[key]: input.checked ? '1' : null}));
	parent.append(element('label', input, label));
	return input;
}

/**
 * Shift and Control are for the actions to read. Alt and Meta stay the browser's, for Back.
 * @param {HTMLElement} target @param {Record<string, (event: KeyboardEvent) => void>} actions By the key's name.
 */
function onKeys(target, actions) {
	target.addEventListener('keydown', event => {
		if (event.altKey || event.metaKey || event.isComposing || !Object.hasOwn(actions, event.key)) return;
		event.preventDefault();
		actions[event.key](event);
	});
}
