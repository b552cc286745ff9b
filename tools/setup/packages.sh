# shellcheck shell=bash
# The packages that hostprof needs on Debian and Ubuntu, and how to install them.

LIBRARY_PACKAGES=(libbpf-dev libbz2-dev libdw-dev libelf-dev libevent-dev libiberty-dev
	libjansson-dev liblzma-dev libprotobuf-c-dev libssl-dev libxxhash-dev libzstd-dev zlib1g-dev)
BUILD_PACKAGES=(make gcc libc6-dev clang pkgconf protobuf-compiler protobuf-c-compiler scdoc
	"${LIBRARY_PACKAGES[@]}")

# Node, Ruby and PHP, each with what a real program needs.
SCRIPT_PACKAGES=(nodejs node-typescript ruby rubocop php-cli php-intl php-mbstring php-sqlite3
	php-xml)

# None of these may start a service. redis-tools has the server's binary, without its unit; other
# servers are unpacked by tests/e2e/harness/debian.py, and never installed.
TEST_PACKAGES=(clang-format clang-tidy shellcheck flake8 mypy eslint
	libclang-rt-dev libcmocka-dev libfuse3-dev libpcre2-dev python3 python3-dev python3-pytest
	binutils dwz g++ golang-go lld llvm mold musl-tools redis-tools runc rustc
	libxml2-utils openssl procps strace time tmux util-linux wrk xz-utils zsh
	default-jdk-headless gdc ocaml-nox perl
	libjemalloc-dev libmimalloc-dev libtcmalloc-minimal4
	ca-certificates e2fsprogs git python3-yaml
	"${SCRIPT_PACKAGES[@]}" php-excimer ruby-stackprof
	debian-archive-keyring debootstrap device-tree-compiler qemu-system-arm qemu-system-x86 qemu-user)

# libc6-dbg names the outermost frames, by which the benchmark knows a complete stack.
BENCH_PACKAGES=(bpftrace default-jdk-headless libapparmor1 libbpf-tools libc6-dbg linux-perf procps
	python3 redis-tools time util-linux wrk "${SCRIPT_PACKAGES[@]}")

is_installed() {
	dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

is_ubuntu() {
	grep -qE '^ID(_LIKE)?=.*ubuntu' /etc/os-release
}

# Ubuntu has bpftool only among the tools of a kernel, and those of any kernel will do.
bpftool_package() {
	if is_ubuntu; then
		echo linux-tools-generic
	else
		echo bpftool
	fi
}

# Installs those of the packages that are missing. Says nothing on stdout.
install_missing() {
	local package missing=()

	if ! command -v apt-get >/dev/null; then
		echo "$0: there is no apt here; going on as if these were installed: $*" >&2
		return
	fi
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID != 0)); then
		echo "$0: run this with sudo, to install ${missing[*]}" >&2
		return 1
	fi
	echo "$0: installing ${missing[*]}" >&2
	# One dead third-party source fails the update, and does not matter.
	apt-get update -q >&2 || echo "$0: going on with the package lists that could be read" >&2
	# NEEDRESTART_SUSPEND keeps Ubuntu from restarting the very services that are to be profiled.
	DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install -y -q \
		--no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" </dev/null >&2
}

# The one of hostprof's two that this machine is not.
other_architecture() {
	if [[ $(uname -m) == x86_64 ]]; then
		echo arm64
	else
		echo x86_64
	fi
}

install_build_packages() {
	install_missing "${BUILD_PACKAGES[@]}" "$(bpftool_package)"
}

# For packages that would start a service. They go where the tests have them.
unpack_missing() {
	local folder

	folder=${HOSTPROF_TEST_CACHE:-/var/cache/hostprof-tests}/debian/$(IFS=+ && echo "$*")
	[[ ! -d $folder/usr ]] || return 0
	mkdir -p "$folder" && (cd "$folder" && apt-get download -q "$@" >&2 &&
		printf '%s\n' ./*.deb | xargs -I{} dpkg-deb --extract {} . && rm ./*.deb)
}

install_bench_packages() {
	install_missing "${BENCH_PACKAGES[@]}" && unpack_missing nginx &&
		unpack_missing mediawiki mediawiki-classes &&
		unpack_missing "php$(php -r 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')-fpm"
}

install_test_packages() {
	install_missing "${BUILD_PACKAGES[@]}" "$(bpftool_package)" "${TEST_PACKAGES[@]}" || return
	# Ubuntu has Chromium only as a snap, which needs a service.
	# Its perf is tied to the running kernel.
	is_ubuntu || install_missing linux-perf chromium chromium-driver fonts-dejavu-core || return
	if [[ $(other_architecture) == arm64 ]]; then
		# The last two are for 32-bit workloads. gcc-multilib would remove the cross compiler.
		install_missing {gcc,g++}-aarch64-linux-gnu libc6-dev-arm64-cross \
			libc6-dev-i386 "lib32gcc-$(gcc -dumpversion)-dev" || return
	else
		install_missing {gcc,g++}-x86-64-linux-gnu libc6-dev-amd64-cross || return
	fi
	# Since Debian 13, binutils lacks gold and dwp.
	command -v ld.gold >/dev/null || install_missing binutils-gold || return
	command -v aarch64-linux-gnu-ld.gold >/dev/null ||
		install_missing binutils-gold-aarch64-linux-gnu
}
