# shellcheck shell=bash
# Bash completion for hostprof. Commands and options are read from --help, so they cannot drift.

_hostprof_commands() {
	"$1" --help 2>/dev/null | sed -n '/^Commands/,/^$/s/^  \([a-z][a-z]*\)  .*/\1/p'
}

# Prints "OPTION VALUE" for each spelling of each option. VALUE is as in the help, or missing.
_hostprof_options() {
	local line pattern='^  (-[A-Za-z])?[, ] +(--[a-z0-9-]+)( ([^ ]+))?'

	while IFS= read -r line; do
		[[ $line =~ $pattern ]] || continue
		echo "${BASH_REMATCH[2]} ${BASH_REMATCH[4]}"
		[[ -z ${BASH_REMATCH[1]} ]] || echo "${BASH_REMATCH[1]} ${BASH_REMATCH[4]}"
	done < <("$@" --help 2>/dev/null)
}

# Offers what compgen makes of the arguments.
_hostprof_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_hostprof_offer_paths() {
	compopt -o filenames 2>/dev/null
	_hostprof_offer "$1" -- "$2"
}

# The last item of a list with commas.
_hostprof_offer_item() {
	local choices=$1 word=$2

	_hostprof_offer -P "${word%"${word##*,}"}" -W "$choices" -- "${word##*,}"
}

_hostprof_offer_value() {
	local option=$1 value=$2 word=$3

	case "$option $value" in
	"--format "*) _hostprof_offer -W "collapsed pprof html svg firefox otlp overview table csv" -- "$word" ;;
	"--group-by "*)
		_hostprof_offer_item "comm pid thread tid cpu container pod app unit cgroup host" "$word"
		;;
	"--event "* | "-e "*)
		_hostprof_offer_item "cycles cpu-clock task-clock instructions cache-misses
			branch-misses page-faults major-faults context-switches syscall: kprobe: uprobe:" "$word"
		;;
	*" PID"*) _hostprof_offer_item "$(cd /proc && compgen -G '[0-9]*')" "$word" ;;
	*" FILE" | *"]FILE") _hostprof_offer_paths -f "$word" ;;
	*" DIR" | *" PATH") _hostprof_offer_paths -d "$word" ;;
	*" "[[:lower:]]*"|"*) _hostprof_offer -W "${value//|/ }" -- "$word" ;;
	esac
}

# What follows the -- at that index: a command to profile, and its arguments.
_hostprof_offer_command() {
	local index=$1 word=$2

	if declare -F _command_offset >/dev/null; then
		_command_offset $((index + 1))
	elif ((COMP_CWORD == index + 1)); then
		_hostprof_offer -c -- "$word"
	else
		_hostprof_offer_paths -f "$word"
	fi
}

_hostprof() {
	local program=${1/#\~\//$HOME/} word=$2 previous=$3
	local command=record index option value options=

	COMPREPLY=()
	if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
		_hostprof_offer -W "$(_hostprof_commands "$program")" -- "$word"
		return
	fi
	[[ ${COMP_WORDS[1]} == -* ]] || command=${COMP_WORDS[1]}

	for ((index = 1; index < COMP_CWORD; index++)); do
		if [[ $command == record && ${COMP_WORDS[index]} == -- ]]; then
			_hostprof_offer_command "$index" "$word"
			return
		fi
	done

	# Bash splits --format=svg into three words.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	while read -r option value; do
		if [[ $option == "$previous" && -n $value ]]; then
			_hostprof_offer_value "$option" "$value" "$word"
			return
		fi
		[[ $option != --* ]] || options+=" $option"
	done < <(_hostprof_options "$program" "$command")

	if [[ $word != -* && ($command == report || $command == diff) ]]; then
		_hostprof_offer_paths -f "$word"
	else
		_hostprof_offer -W "$options" -- "$word"
	fi
}

complete -F _hostprof hostprof
