// The tip that describes what the pointer or the keyboard is on.
'use strict';

function hideTip() {
	byId('tip', HTMLElement).hidden = true;
}

/** @param {{x: number, top: number, bottom: number}} place @param {string} text @param {'above' | 'below'} side Unless there is no room. */
function showTip({x, top, bottom}, text, side) {
	const tip = byId('tip', HTMLElement);
	tip.hidden = false;
	tip.textContent = text;
	tip.style.left = '0';
	tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
	const above = top - tip.offsetHeight - 6, below = bottom + 6;
	tip.style.top = `${scrollY + ((side === 'above' ? above < 0 : below + tip.offsetHeight <= innerHeight) ? below : above)}px`;
}

/** @param {MouseEvent} event @param {?string} text Null hides the tip. */
function showTipAtPointer({clientX, clientY}, text) {
	if (text === null) hideTip();
	else showTip({x: clientX, top: clientY - 2, bottom: clientY + 12}, text, 'below');
}
