// The top of the page: the recordings, the filter and the warnings.
'use strict';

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
	document.title = `${data.recordings.map(({title}) => title).join(', ')} - kvmprof`;
	byId('summary', HTMLElement).textContent = lines.join('\n');
	byId('warnings', HTMLElement).append(...data.warnings.map(text => element('li', `Warning: ${text}.`)));
	byId('warnings', HTMLElement).hidden = !data.warnings.length;
}
