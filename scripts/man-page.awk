# Turns one command's --help into roff. scripts/man-pages sets PAGE, SUMMARY, VERSION, DATE and DOCS.

function escape(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	return (text ~ /^[.']/ ? "\\&" : "") text
}

function tag(name, argument) {
	print ".TP\n\\fB" escape(name) "\\fR" (argument == "" ? "" : (argument ~ /^\[=/ ? "" : " ") "\\fI" escape(argument) "\\fR")
}

# Only the next line tells whether a heading is one of flags, which all go under OPTIONS.
function open_section(of_flags) {
	if (heading == "")
		return
	if (of_flags && !options++)
		print ".SH OPTIONS"
	if (!of_flags || heading != "Flags")
		print of_flags ? ".SS " heading : ".SH " toupper(heading)
	heading = ""
}

NR == 1 {
	page = ENVIRON["PAGE"]
	printf ".TH %s 1 %s \"%s\" \"kvmprof manual\"\n.nh\n.ad l\n", escape(toupper(page)), ENVIRON["DATE"], ENVIRON["VERSION"]
	print ".SH NAME\n" escape(page " - " ENVIRON["SUMMARY"])
	print ".SH SYNOPSIS\n\\fB" escape(substr($0, length("usage: ") + 1)) "\\fR"
	in_synopsis = 1
	next
}
in_synopsis && NF { $1 = $1; print ".br\n\\fB" escape($0) "\\fR"; next }
in_synopsis { print ".SH DESCRIPTION"; in_synopsis = 0; next }

!NF { after_blank = 1; next }
after_blank && /^[A-Z].*:$/ { section = heading = substr($0, 1, length($0) - 1); after_blank = 0; next }
after_blank { print ".PP"; after_blank = 0 }

{ is_flag = match($0, /^  (-.,|   ) --[^ ]+/); open_section(is_flag) }

is_flag {
	name = substr($0, 1, RLENGTH)
	rest = substr($0, RLENGTH + 2)
	sub(/^ +/, "", name)
	match(rest, /^[^ ]*/)
	tag(name, substr(rest, 1, RLENGTH))
	$0 = substr(rest, RLENGTH + 1)
}
section == "Commands" { tag($1); related = related ",\n.BR " escape(page "-" $1) " (1)"; $1 = "" }
section == "Keys" && /^  [^ ]/ { tag($1); $1 = "" }
section == "Examples" && /^    / { print ".RS 4\n\\fB" escape(substr($0, 5)) "\\fR\n.RE"; next }
section == "Examples" { print ".PP" }

NF { sub(/^ +/, ""); print escape($0) }

END {
	print ".SH EXIT STATUS\n0 when done, 1 after a failure, and 2 for wrong usage."
	if (page ~ /record$/)
		print "With a COMMAND, it is that command's."
	related = (page == "kvmprof" ? "" : ",\n.BR kvmprof (1)") related
	print ".SH SEE ALSO\n" substr(related, 3)
	print ".PP\nThe guides are in \\fI" escape(ENVIRON["DOCS"]) "\\fR."
}
