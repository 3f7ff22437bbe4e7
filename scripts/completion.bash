# Bash completion for kvmprof. The program itself knows the answers: see host/cli/completion.h.

_kvmprof() {
	local cur prev words cword split word typed=() answers at=2
	_init_completion -s -n : || return

	for word in "${words[@]:1:cword-1}"; do
		if [[ $word == --?*=* ]]; then typed+=("${word%%=*}" "${word#*=}"); else typed+=("$word"); fi
	done
	[[ $split != true ]] || typed+=("$prev")
	typed+=("$cur")
	mapfile -t answers < <("${1/#\~\//$HOME/}" --complete "${typed[@]}" 2> /dev/null)

	case ${answers[0]-} in
	:files) _filedir ;;
	:directories) _filedir -d ;;
	:pids) _pids ;;
	:command\ *)
		# COMP_WORDS also breaks at = and :, so the command is sought by its name.
		word=${typed[-${answers[0]#* }]}
		while ((at < COMP_CWORD)) && [[ ${COMP_WORDS[at]} != "$word" ]]; do ((++at)); done
		_command_offset "$at"
		;;
	*)
		# Readline inserts a reply as it is, and a domain's name may hold anything.
		COMPREPLY=()
		for word in "${answers[@]}"; do
			printf -v word %q "$word"
			COMPREPLY+=("${word//\\,/,}")
		done
		__ltrim_colon_completions "$cur"
		;;
	esac
}

complete -F _kvmprof kvmprof
