#compdef hostprof
# zsh completion for hostprof. Commands and options are read from --help, so they cannot drift.

# Sets REPLY to what completes that option's value, whose name is as in the help.
_hostprof_action() {
	case "$1 $2" in
	"--format "*) REPLY='(collapsed pprof html svg firefox otlp overview table csv)' ;;
	"--group-by "*)
		REPLY='_sequence compadd - comm pid thread tid cpu container pod app unit cgroup host'
		;;
	"--event "*)
		REPLY='_sequence compadd - cycles cpu-clock task-clock instructions cache-misses'
		REPLY+=' branch-misses page-faults major-faults context-switches'
		REPLY+=' syscall\: kprobe\: uprobe\:'
		;;
	*" PID"*) REPLY='_sequence _pids' ;;
	*" FILE" | *"]FILE") REPLY=_files ;;
	*" DIR" | *" PATH") REPLY='_files -/' ;;
	*" "[[:lower:]]*"|"*) REPLY="(${2//|/ })" ;;
	*) REPLY=' ' ;;
	esac
}

_hostprof() {
	local program=${(Q)words[1]/#\~\//$HOME/} command=record line short long value about
	local REPLY MATCH MBEGIN MEND
	local -a specs match mbegin mend

	if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
		specs=(${(f)"$($program --help 2>/dev/null |
			sed -n '/^Commands/,/^$/s/^  \([a-z][a-z]*\)   */\1:/p')"})
		_describe command specs
		return
	fi
	if [[ $words[2] != -* ]]; then
		command=$words[2]
		shift words
		((CURRENT--))
	fi

	local -i dashes=${words[(i)--]}
	if [[ $command == record ]] && ((dashes < CURRENT)); then
		shift $dashes words
		((CURRENT -= dashes))
		_normal
		return
	fi

	for line in ${(f)"$($program $command --help 2>/dev/null)"}; do
		[[ $line =~ '^  (-[A-Za-z])?[, ] +(--[a-z0-9-]+)( ([^ ]+))? *(.*)' ]] || continue
		short=$match[1] long=$match[2] value=$match[4] about=${match[5]//[][\\]/}
		_hostprof_action $long "$value"
		about="${about:+[$about]}${value:+:${value//:/\\:}:$REPLY}"
		specs+=("*$long${value:+=}$about" ${short:+"*$short${value:++}$about"})
	done
	[[ $command != (report|diff) ]] || specs+=('*:profile:_files')
	_arguments -s $specs
}

_hostprof "$@"
