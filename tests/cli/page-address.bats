#!/usr/bin/env bats
# The HTML page's view, which is in its address.
# bats file_tags=reading
load ../helpers
load two-vms
load traces
load page

@test "a reload, and whoever is sent the address, get the same view" {
	two_vms_page
	local look=(controls text=timeline-note text=flame-note flame text=found table=functions)
	local view=('vm=web search=read flame-inverted functions-merged' '0 ns to 775 ms. Click to see all again.' 'copy: 75.00%'
		all copy sys_read '[guest/10]' web '100.00% match' '25.00%|100.00%|2|sys_read|[guest.kernel.kallsyms]|guest kernel')
	same "$(browse vm=web drag=0.001,0.076 click=flame-inverted zoom=copy search=read click=functions-merged address \
		"${look[@]}" reload "${look[@]}" send "${look[@]}")" \
		'#flame.inverted=1&flame.inverted-zoom=copy&from=0&functions.merged=1&search=read&to=0.775&vm=web' "${view[@]}" "${view[@]}" "${view[@]}"
}

@test "a table's order and a picked row are in the address, also in a diff" {
	twins before.data 600 200 100
	twins after.data 200 590 110
	named report -i before.data --format html -o page.html --guest
	same "$(browse sort=Self send table=functions row=db send text=found table=functions | cut -d'|' -f1,5)" \
		'11.11%|web' '22.22%|db' '66.67%|web' '22.22% match' '22.22%|db'
	named diff before.data after.data --format html -o page.html
	same "$(browse row=db send text=found table=functions | cut -d'|' -f1)" '20.00% before, 59.00% after (+39.00) match' +39.00
}

@test "a zoom in the address tells a function from its namesake beside it" {
	kernel_file gm/10/proc/kallsyms 0xffffffff81000000 copy
	kernel_file host.kallsyms 0xffffffff81000000 copy
	printf '%s\n' 'vm 1 10 web' 'comm 1 10 10 qemu' 'times 3' 'sample 2 gk 10 10 0 0xffffffff81000100' 'sample 2 k 10 10 0 0xffffffff81000100' |
		forge > kvmprof.data
	named report --format html -o page.html
	same "$(browse click=flame-inverted search=copy click=next send text=flame-note click=next send text=flame-note)" 'copy: 75.00%' 'copy: 25.00%'
}

@test "Back and Forward go a step at a time, and a word that is typed is one step" {
	two_vms_page
	same "$(browse vm=web zoom=sys_read click=search type=copy address back controls text=flame-note back text=flame-note \
		back controls forward forward text=flame-note)" \
		'#flame.zoom=web&flame.zoom=%5Bguest%2F10%5D&flame.zoom=sys_read&search=copy&vm=web' 'vm=web search=' 'sys_read: 88.89%' \
		'Click a box to zoom in.' 'vm=All search=' 'sys_read: 88.89%'
}

@test "Reset also drops the VM and Inverted, and Back undoes it" {
	two_vms_page
	same "$(browse vm=web click=flame-inverted zoom=copy drag=0.001,0.076 search=read click=reset address controls text=flame-note \
		text=timeline-note back controls text=flame-note)" \
		'#' 'vm=All search=' 'Click a box to zoom in.' 'Drag to choose a range.' 'vm=web search=read flame-inverted' 'copy: 75.00%'
}

@test "Escape in the search box, a right click on the timeline and a look at Inverted keep the zoom and the range" {
	two_vms_page
	local kept=('sys_read: 100.00%' '0 ns to 775 ms. Click to see all again.') look=(text=flame-note text=timeline-note)
	same "$(browse drag=0.001,0.076 zoom=sys_read search=copy keys=Escape controls "${look[@]}" back controls \
		rightclick=timeline "${look[@]}" click=flame-inverted zoom=copy click=flame-inverted "${look[@]}")" \
		'vm=All search=' "${kept[@]}" 'vm=All search=copy' "${kept[@]}" "${kept[@]}"
}

@test "a zoom outlasts a range that lacks its stack" {
	two_vms_page
	same "$(browse zoom=sys_read drag=0.8,0.97 text=flame-note click=timeline text=flame-note)" 'Click a box to zoom in.' 'sys_read: 40.00%'
}

@test "the event is in the address" {
	forge group=1 > kvmprof.data <<- END
		comm 1 60 60 sshd
		with counters 10 10
		sample 2 k 60 60 0 0xffffffff81000100
		comm 3 61 61 cron
		with counters 40 20
		sample 4 k 61 61 0 0xffffffff81000100
	END
	kvmprof report --format html -o page.html
	same "$(browse zoom=sshd text=flame-note tab=event keys=ArrowDown send text=flame-note)" 'sshd: 25.00%' 'sshd: 50.00%'
}

@test "an address that asks for what the page lacks is told so as text, and the rest of it holds" {
	two_vms_page
	local evil='<img%20src=x%20onerror=alert(1)>' shown='<img src=x onerror=alert(1)>'
	same "$(VIEW="#vm=$evil&event=$evil&from=9&to=x&row=$evil&search=copy&flame.zoom=db&flame.zoom=$evil&functions.sort=constructor&__proto__=%E0%" \
		browse text=ignored text=flame-note table=functions "go=search=$evil" controls text=ignored text=found | cut -d'|' -f4)" \
		"The address asks for what this page does not have: the VM $shown, the event $shown, that range of time, that row." \
		'db: 35.00%' copy "vm=All search=$shown" '' 'No stack matches'
}

@test "hostile names survive the address" {
	hostile kvmprof.data
	named report --format html -o page.html
	same "$(browse "vmrow=$EVIL_VM" "row=$EVIL_FUNCTION" click=next send text=vms-note text=flame-note text=found)" \
		"The other sections have only $EVIL_VM." "$EVIL_FUNCTION: 100.00%" '100.00% match, 1 of 1'
}
