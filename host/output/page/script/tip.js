// The tip that describes what the pointer or the keyboard is on.
'use strict';

function hideTip() {
	byId('tip', HTMLElement).hidden = true;
}

/** Below the place, or above it if there is no room. @param {{x: number, top: number, bottom: number}} place @param {string} text */
function showTip({x, top, bottom}, text) {
	const tip = byId('tip', HTMLElement);
	tip.hidden = false;
	tip.textContent = text;
	tip.style.left = '0';
	tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
	tip.style.top = `${scrollY + (bottom + 6 + tip.offsetHeight > innerHeight ? top - tip.offsetHeight - 6 : bottom + 6)}px`;
}

/** @param {MouseEvent} event @param {?string} text Null hides the tip. */
function showTipAtPointer({clientX, clientY}, text) {
	if (text === null) hideTip();
	else showTip({x: clientX, top: clientY - 2, bottom: clientY + 12}, text);
}
