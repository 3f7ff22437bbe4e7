#!/usr/bin/env node
// usage: browse.js PAGE[#VIEW] [dark] STEP[=VALUE]...
// Uses a page in headless Chromium as a person would, and prints what the steps ask for. It fails if the page has an
// error, opens a dialog or asks for anything beside itself.
'use strict';

const {execFileSync} = require('child_process'), {pathToFileURL} = require('url');
const {chromium} = require('../../build/web/node_modules/playwright-core');

const [target, ...steps] = process.argv.slice(2), [, file, view] = target.match(/^([^#]*)(.*)$/s), TIMELINE_LABELS = 150;

// Runs in the page, and notes the texts that are on each canvas, and how opaque they are.
function watchCanvases() {
	const {getContext} = HTMLCanvasElement.prototype, {fillText} = CanvasRenderingContext2D.prototype;
	HTMLCanvasElement.prototype.getContext = function (...all) {
		this.texts = [];
		return this.context = getContext.apply(this, all);
	};
	CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
		if (text) this.canvas.texts.push({text, x, y, opacity: this.globalAlpha});
		fillText.call(this, text, x, y);
	};
}

function makeSteps(page, address) {
	const texts = id => page.$eval(`#${id}`, canvas => canvas.texts);
	const place = async (id, text) => (await texts(id)).find(label => label.text === text) ?? Promise.reject(new Error(`no ${text} in #${id}`));
	const colour = (id, x, y) => page.$eval(`#${id}`, (canvas, at) => [...canvas.context.getImageData(...at, 1, 1).data].slice(0, 3).join(), [x, y]);
	const timeX = async share => TIMELINE_LABELS + share * ((await page.locator('#timeline').boundingBox()).width - TIMELINE_LABELS);
	const legend = (id, rgb) => page.$$eval(`#${id} li`, (items, wanted) => items.find(
		item => getComputedStyle(item.firstChild).backgroundColor.match(/\d+/g).join() === wanted)?.textContent ?? wanted, rgb);
	const act = action => async value => void await action(value);
	const ready = () => page.waitForSelector('body[data-ready]');
	// The page has handled the change of address by the time that this later listener is called.
	const travel = (move, value) => page.evaluate(([how, where]) => new Promise(resolve => {
		addEventListener('hashchange', () => resolve(), {once: true});
		if (how === 'hash') location.hash = where;
		else history[how]();
	}), [move, value]);
	const focused = () => page.evaluate(() => {
		const at = document.activeElement;
		return at.cells ? `${at.closest('table').id} row ${[...at.cells].map(cell => cell.textContent).join('|')}` : at.id || at.textContent;
	});

	return {
		vm: act(name => page.selectOption('#vm', {label: name})),
		search: act(text => page.fill('#search', text)),
		click: act(id => page.click(`#${id}`)),
		sort: act(title => page.click(`#functions button:text-is("${title}")`)),
		zoom: act(async name => page.click('#flame', {position: await place('flame', name)})),
		drag: act(async range => {
			const [from, to] = range.split(',');
			await page.locator('#timeline').scrollIntoViewIfNeeded();
			await page.dragAndDrop('#timeline', '#timeline', {sourcePosition: {x: await timeX(from), y: 30}, targetPosition: {x: await timeX(to), y: 30}});
		}),
		vmrow: act(text => page.click(`#vms td:text-is("${text}")`)),
		row: act(text => page.locator('#functions tbody tr', {has: page.getByText(text, {exact: true})}).first().click()),
		// A finger goes down on the timeline, slips sideways, and then scrolls the page.
		scroll: act(async () => {
			await page.locator('#timeline').scrollIntoViewIfNeeded();
			const session = await page.context().newCDPSession(page), box = await page.locator('#timeline').boundingBox();
			const touch = (type, ...touchPoints) => session.send('Input.dispatchTouchEvent', {type, touchPoints});
			const x = box.x + await timeX(0.5), y = box.y + 40;
			await page.$eval('#timeline', canvas => {
				canvas.cancelled = new Promise(resolve => canvas.addEventListener('pointercancel', resolve));
			});
			await touch('touchStart', {x, y});
			for (const up of [0, 30, 60, 90]) await touch('touchMove', {x: x + 10, y: y - up});
			await touch('touchEnd');
			await page.$eval('#timeline', canvas => canvas.cancelled.then(() => null));
		}),
		rightclick: act(id => page.click(`#${id}`, {button: 'right'})),
		keys: act(async keys => {
			for (const key of keys.split(',')) await page.keyboard.press(key);
		}),
		type: act(text => page.keyboard.type(text)),
		// Presses Tab until the keyboard is on that control or canvas, or on a row of that table.
		tab: act(async id => {
			for (let presses = 0; presses < 100; presses++) {
				await page.keyboard.press('Tab');
				if (`${await focused()} row`.startsWith(`${id} row`)) return;
			}
			throw new Error(`Tab does not reach ${id}`);
		}),
		back: act(() => travel('back')),
		forward: act(() => travel('forward')),
		go: act(hash => travel('hash', hash)),
		// As someone would who is sent the address: with no history, and nothing that the browser has kept.
		send: act(async () => {
			const {hash} = new URL(await page.evaluate(() => location.href));
			await page.goto('about:blank');
			await page.goto(address + hash);
			await ready();
		}),
		reload: act(() => page.reload().then(ready)),
		size: act(async size => {
			await page.setViewportSize({width: Number(size.split('x')[0]), height: Number(size.split('x')[1])});
			await page.evaluate(() => new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve))));
		}),
		screenshot: act(path => page.screenshot({path})),

		text: id => page.innerText(`#${id}`),
		address: () => page.evaluate(() => location.hash || '#'),
		focused,
		controls: () => page.evaluate(() => [...document.querySelectorAll('#vm, #search, input:checked')]
			.map(control => control.checked ? control.id : `${control.id}=${control.value}`).join(' ')),
		sections: () => page.$$eval('h2', titles => titles.map(title => title.textContent).join('|')),
		headings: id => page.$$eval(`#${id} th:not([hidden])`, cells => cells.map(cell => cell.textContent).join('|')),
		labels: async id => (await texts(id)).map(({text}) => text).join('|'),
		// Whether a box's name is where the reader sees it, and not scrolled away or under the controls.
		inview: async name => page.$eval('#flame', (canvas, {x, y}) => {
			const {left, top} = canvas.getBoundingClientRect();
			return document.elementFromPoint(left + x, top + y) === canvas ? 'in view' : 'out of view';
		}, await place('flame', name)),
		opacity: async name => (await place('flame', name)).opacity,
		// How many pixels of the flame graph's top row have the colour that points to a match.
		pointers: () => page.$eval('#flame', canvas => {
			const wanted = getComputedStyle(canvas).getPropertyValue('--match').match(/\w\w/g).map(hex => parseInt(hex, 16));
			const {data} = canvas.context.getImageData(0, 17, canvas.width, 1);
			return data.filter((_, i) => i % 4 === 0 && wanted.every((part, k) => Math.abs(data[i + k] - part) < 4)).length;
		}),
		// The cells and notes of which a part is cut off, or lies beside the window.
		cut: () => page.$$eval('td, .note, #summary, nav > *', all => all.filter(part => part.scrollWidth > part.clientWidth + 1 && part.clientWidth
			|| part.getBoundingClientRect().right > innerWidth).map(part => part.textContent).join('\n') || 'nothing is cut off'),
		table: id => page.$$eval(`#${id} tbody tr`, rows => rows.map(row => [...row.cells].map(cell => cell.textContent).join('|')).join('\n')),
		flame: async () => {
			const rows = new Map();
			for (const {text, y} of await texts('flame')) rows.set(y, [...rows.get(y) ?? [], text]);
			return [...rows.values()].map(row => row.join(' ')).join('\n');
		},
		tip: async name => {
			await page.hover('#flame', {position: await place('flame', name)});
			return page.innerText('#tip');
		},
		// What the legend says of a box's colour, or of a track's at a share of the time.
		colour: async name => {
			const {x, y} = await place('flame', name);
			return legend('flame-legend', await colour('flame', x - 2, y));
		},
		state: async value => {
			const [track, share] = value.split(',');
			return legend('timeline-legend', await colour('timeline', await timeX(share), (await place('timeline', track)).y));
		},
		theme: () => page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 ? 'dark' : 'light'),
		milliseconds: () => page.evaluate(() => Math.round(performance.now())),
	};
}

async function main() {
	const browser = await chromium.launch({
		executablePath: execFileSync('sh', ['-c', 'command -v chromium'], {encoding: 'utf8'}).trim(),
		ignoreDefaultArgs: ['--headless=old'],
		args: ['--headless', '--disable-gpu', '--disable-quic'],
	});
	try {
		const colorScheme = steps[0] === 'dark' ? steps.shift() : 'light', address = pathToFileURL(file).href, problems = [];
		const page = await browser.newPage({colorScheme, offline: true, hasTouch: true, viewport: {width: 1280, height: 900}});
		page.on('pageerror', error => problems.push(error));
		page.on('console', message => message.type() === 'error' && problems.push(message.text()));
		page.on('dialog', dialog => problems.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
		page.on('request', request => request.url().split('#')[0] === address || problems.push(`a request: ${request.url()}`));
		await page.addInitScript(watchCanvases);
		await page.goto(address + view);
		await page.waitForSelector('body[data-ready]');
		for (const [, name, value] of steps.map(step => step.match(/^([^=]*)=?(.*)$/s))) {
			const seen = await makeSteps(page, address)[name](value);
			if (seen !== undefined) console.log(String(seen));
		}
		if (problems.length) throw new Error(problems.join('\n'));
	} finally {
		await browser.close();
	}
}

main().catch(error => {
	console.error(error);
	process.exitCode = 1;
});
