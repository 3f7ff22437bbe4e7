// Lists the page's sections, and starts it. This file comes last, and alone does more than declare things.
'use strict';

/** From the top down. @param {App} app @returns {Section[]} */
function makeSections(app) {
	const {data} = app, waits = data.waitsEvent ? app.eventNamed(data.waitsEvent) : undefined;
	return [
		...data.diagnosis ? [new Findings(app, data.diagnosis)] : [],
		new VmTable(app),
		...data.vcpuTotals?.rows.length ? [new VcpuTable(app, data.vcpuTotals)] : [],
		...data.isDiff ? [] : [new Timeline(app)],
		new FlameGraph(app, {id: 'flame', title: 'Flame graph'}),
		...waits === undefined ? [] : [new FlameGraph(app, {id: 'waits', title: 'Where threads waited', event: waits,
			amount: (box, tree) => duration(box.share * tree.period)})],
		data.changes ? new ChangeTable(app, data.changes) : new FunctionTable(app),
		...data.exitRows?.length ? [new ExitTable(app)] : [],
		...data.gaps.length > 1 ? [new UnnamedTable(app)] : [],
	];
}

/** @param {Data} data */
function start(data) {
	showSummary(data);
	const app = new App(data, makeSections);
	app.show();
	byId('theme', HTMLElement).addEventListener('click', () => {
		document.documentElement.classList.toggle('dark');
		app.draw();
	});
	addEventListener('resize', () => app.draw());
	document.body.dataset.ready = 'yes';
}

document.documentElement.classList.toggle('dark', matchMedia('(prefers-color-scheme: dark)').matches);
loadData(byId('data', HTMLElement).textContent ?? '').then(start).catch(error => {
	byId('summary', HTMLElement).textContent = `This page cannot be shown: ${error}`;
});
