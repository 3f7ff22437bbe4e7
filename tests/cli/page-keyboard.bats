#!/usr/bin/env bats
# The HTML page, used with the keyboard alone.
# bats file_tags=reading
load ../helpers
load two-vms
load traces
load page

@test "the arrows reach each box of the flame graph, Enter zooms in and Escape zooms out" {
	two_vms_page
	same "$(browse tab=flame keys=ArrowDown,ArrowRight text=tip keys=End text=tip keys=Home,ArrowDown,ArrowDown,ArrowDown,ArrowDown text=tip \
		keys=ArrowUp,Enter text=flame-note keys=Escape text=flame-note keys=ArrowRight,ArrowRight,ArrowLeft,Enter text=flame-note)" \
		db '35.00%, 7 samples' host '20.00%, 4 samples' copy '[guest.kernel.kallsyms], guest kernel' '30.00%, 6 samples' \
		'sys_read: 40.00%' 'Click a box to zoom in.' 'vcpu_run: 5.00%'
}

@test "Shift and the arrows choose a range of time, as one step for Back, and Escape chooses all" {
	two_vms_page
	same "$(browse tab=timeline keys=End,ArrowLeft,Shift+ArrowLeft,Shift+ArrowLeft,Shift+ArrowLeft,Control+Shift+ArrowLeft address table=functions \
		keys=Escape address back back address | cut -d'|' -f1-4)" '#from=8.975&to=9.75' '100.00%|100.00%|7|flush' '#' '#'
}

@test "the keyboard goes on from a range that the address has, and reads each vCPU's states" {
	exits_page
	same "$(VIEW='#from=0.001&to=0.003' browse tab=timeline keys=Shift+ArrowRight text=timeline-note keys=ArrowDown text=tip)" \
		'1 ms to 3.25 ms. Click to see all again.' 'guest/100 vCPU 0 at 3.25 ms' 'hypervisor 100%'
}

@test "the arrows move among a table's rows, Enter picks one and lets go of it, and the keyboard stays on it" {
	two_vms_page
	same "$(browse tab=functions focused keys=End,ArrowUp,Home,ArrowDown,Enter focused text=found keys=Enter focused address | cut -d'|' -f1,4)" \
		'functions row 35.00%|flush' 'functions row 30.00%|copy' '30.00% match' 'functions row 30.00%|copy' '#'
}

@test "the keyboard chooses a VM in its table, and sorts a table" {
	two_vms_page
	same "$(browse tab=vms keys=ArrowDown,Enter address keys=Enter tab=functions-merged keys=Tab,Enter focused address)" '#vm=db' Self '#functions.sort=Self'
}

@test "Tab reaches the rows of the vCPUs and of the exits" {
	exits_page
	same "$(browse tab=vcpus focused tab=exits keys=ArrowDown focused | cut -d'|' -f1,2)" 'vcpus row guest/100|0' 'exits row -|2 ms'
}

@test "the slash goes to the search, where Enter and Shift+Enter go round the matches, the widest first" {
	twins kvmprof.data 600 200 150
	named report --format html -o page.html
	local look=(text=flame-note text=found)
	same "$(browse tab=flame keys=/ type=copy keys=Enter "${look[@]}" keys=Enter "${look[@]}" keys=Shift+Enter,Shift+Enter "${look[@]}" \
		keys=Enter "${look[@]}" back "${look[@]}")" \
		'copy: 57.14%' '100.00% match, 1 of 4' 'copy: 19.05%' '100.00% match, 2 of 4' 'copy_page: 9.52%' '100.00% match, 4 of 4' \
		'copy: 57.14%' '100.00% match, 1 of 4' 'Click a box to zoom in.' '100.00% match'
}
