# shellcheck shell=bash
# Fetches packages of any suite and architecture, and unpacks them. apt keeps its state in a folder
# of the caller's, so the machine's own is not touched, and no package's scripts run.

# shellcheck disable=SC2034 # for those who source this
TEST_CACHE=${HOSTPROF_TEST_CACHE:-/var/cache/hostprof-tests}

# os_release KEY
os_release() {
	sed -n "s/^$1=//p" /etc/os-release | tr -d '"'
}

# The address of the first of the machine's sources that has this label, such as Debian-Security.
own_archive() {
	# shellcheck disable=SC2016 # apt expands these
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" 'Identifier: Packages' | sed -n 1p
}

# archive_of SUITE ARCHITECTURE: where the machine's own distribution keeps them.
archive_of() {
	local label=Debian address

	[[ $1 != *-security ]] || label=Debian-Security
	[[ $(os_release ID) != ubuntu ]] || label=Ubuntu
	address=$(own_archive "$label")
	if [[ -z $address ]]; then
		echo "$0: apt has no source labelled $label; add one, and run apt-get update" >&2
		return 1
	fi
	# Ubuntu keeps all but x86 in a second archive. A mirror of another name may have both.
	if [[ $2 == amd64 ]]; then
		sed -E 's,//([^/]*\.)?ports(\.ubuntu\.[^/]*)/(ubuntu-ports/?)?$,//archive\2/ubuntu/,'
	else
		sed -E 's,//([^/]*\.)?(archive|security)(\.ubuntu\.[^/]*)/.*,//ports\3/ubuntu-ports/,'
	fi <<<"$address"
}

# private_apt STATE PROGRAM ARGUMENT...: runs apt-get or apt-cache with that state.
private_apt() {
	"$2" --config-file "$1/apt.conf" "${@:3}"
}

# private_apt_init STATE ARCHITECTURE SUITE...: reads the suites' lists into the folder STATE,
# whose path is absolute. The architecture has Debian's name: amd64 or arm64.
private_apt_init() {
	local state=$1 architecture=$2 components=main suite address keyring
	shift 2

	[[ $(os_release ID) != ubuntu ]] || components='main universe'
	keyring=/usr/share/keyrings/$(os_release ID)-archive-keyring.gpg
	mkdir -p "$state"/{lists/partial,cache/archives/partial,empty} || return
	: >"$state/status"
	for suite; do
		address=$(archive_of "$suite" "$architecture") || return
		echo "deb [signed-by=$keyring] $address $suite $components"
	done >"$state/sources.list"
	cat >"$state/apt.conf" <<-END
		Dir::State::Lists "$state/lists";
		Dir::State::status "$state/status";
		Dir::Cache "$state/cache";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::Etc::SourceList "$state/sources.list";
		Dir::Etc::SourceParts "$state/empty";
		Dir::Etc::Preferences "$state/status";
		Dir::Etc::PreferencesParts "$state/empty";
		APT::Architecture "$architecture";
		#clear APT::Architectures;
		APT::Architectures { "$architecture"; };
		#clear APT::Default-Release;
		#clear APT::Update;
		#clear Acquire::IndexTargets::deb::DEP-11;
		#clear Acquire::IndexTargets::deb::CNF;
		Acquire::Languages "none";
		Acquire::Retries "3";
	END
	chmod a+rx "$state" # apt downloads as a user of its own
	private_apt "$state" apt-get update -qq --error-on=any >&2
}

# private_apt_unpack STATE FOLDER PACKAGE...: their files, without those of their dependencies.
private_apt_unpack() (
	local state=$1 folder=$2 downloads archive
	shift 2

	downloads=$(mktemp -d "$state/downloads.XXXXXX") || return
	trap 'rm -rf "$downloads"' EXIT
	chown _apt "$downloads" 2>/dev/null || true
	(cd "$downloads" && private_apt "$state" apt-get download -qq "$@" >&2) || return
	mkdir -p "$folder" || return
	for archive in "$downloads"/*.deb; do
		dpkg-deb --extract "$archive" "$folder" || return
	done
)
