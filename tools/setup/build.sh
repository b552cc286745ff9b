# shellcheck shell=bash
# Runs make for a script that was started with sudo.

# make_as_owner TREE ARGUMENT...: builds as the user who ran sudo if the tree is theirs, so that
# their own make and rm still work afterwards.
make_as_owner() {
	local tree=$1 as_owner=()
	shift

	if ((EUID == 0)) && [[ ${SUDO_UID:-0} != 0 && $(stat -c %u "$tree") == "$SUDO_UID" ]]; then
		as_owner=(setpriv --reuid "$SUDO_UID" --regid "${SUDO_GID:-$SUDO_UID}" --clear-groups)
	fi
	(cd "$tree" && "${as_owner[@]}" make --silent --jobs "$(nproc)" --output-sync "$@")
}
