#!/usr/bin/env bats
# The HTML page's search.
# bats file_tags=reading
load ../helpers
load two-vms
load traces
load page

@test "a match that is too narrow and too deep to be seen is pointed to, and Next brings it into view" {
	local chain
	kernel_file gm/10/proc/kallsyms 0xffffffff81000000 hay needle recurse
	kernel_file host.kallsyms 0xffffffff81000000
	chain=$(printf ' 0xffffffff81000304%.0s' {1..60})
	printf '%s\n' 'vm 1 10 web' 'times 4999' 'sample 2 gk 10 10 0 0xffffffff81000100' \
		"sample 2 gk 10 10 0 0xffffffff81000200 gk 0xffffffff81000200$chain" | forge > kvmprof.data
	named report --format html -o page.html
	same "$(browse size=1280x600 pointers search=needle pointers text=found click=next text=flame-note inview=needle inview=all)" \
		0 3 '0.02% match' 'needle: 0.02%' 'in view' 'out of view'
	same "$(browse size=1280x1400 search=needle click=next send inview=needle)" 'in view'
}

@test "a search says when its matches are outside the zoom, and when there are none" {
	two_vms_page
	same "$(browse zoom=db search=copy text=found click=next text=found search=nowhere text=found text=functions-note \
		vm=db search=copy text=found)" \
		'30.00% match, none in this zoom' '30.00% match, 1 of 1' 'No stack matches' 'No function matches.' 'No stack matches'
}

@test "a search leaves the callers' names as clear as its matches'" {
	two_vms_page
	same "$(browse search=copy opacity=sys_read opacity=copy colour=copy)" 1 1 'guest kernel'
}

@test "in an inverted graph Next goes to each place where the match is a caller or was sampled" {
	two_vms_page
	same "$(browse click=flame-inverted search=sys_read click=next address text=found click=next address text=found | cut -d'&' -f2,3)" \
		'flame.inverted-zoom=copy&flame.inverted-zoom=sys_read' '40.00% match, 1 of 2' 'flame.inverted-zoom=sys_read&search=sys_read' '40.00% match, 2 of 2'
}

@test "a search finds exits by their reason, detail and guest function" {
	exits_page
	same "$(browse search=hlt table=exits text=found search=0x3f8 table=exits search=0x2000 table=exits search=nowhere text=exits-note | cut -d'|' -f8)" \
		HLT 'No stack matches; 1 exit matches' IO_INSTRUCTION HLT 'No exit matches.'
}
