# Builds build/hostprof, one static binary. It installs no packages: tools/quickstart does.
#
#   make             the binary
#   make ARCH=arm64  for another architecture, as build/arm64/hostprof; see tools/sysroot
#   make install     into $(DESTDIR)$(PREFIX), with the man page, completion and the systemd unit
#   make uninstall   removes those again
#   make dist        the last commit, as build/hostprof-VERSION.tar.gz
#   make deb         a Debian package, in build/packages
#   make tarball     the same files as a tarball, for any distribution
#   make packages    both, for both architectures, with checksums
#   make image       a container image, with podman or docker; IMAGE=NAME:TAG names it
#   make lint        all the linters, on what has changed
#   make test        all the tests, as root; TESTS='...' takes the arguments of tools/run-tests
#   make fuzz        FUZZ=NAME SECONDS=600 runs one target of tests/fuzz for longer
#   make asan tsan   the binary with sanitizers, as build/asan/hostprof and build/tsan/hostprof
#   make scale       replays made-up hosts of 256 CPUs; SCALE='-r 1 base' chooses
#   make bench       hostprof beside perf and bpftrace, as root; BENCH='...' as for tools/bench
#   make format      lays out the C code
#   make clean

VERSION := $(shell sed -n 's/.*HOSTPROF_VERSION "\(.*\)"/\1/p' src/base/version.h)
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

include tools/make/arch.mk

CLANG ?= clang
PKG_CONFIG ?= pkg-config
PROTOC ?= protoc
# Ubuntu's bpftool is a wrapper that wants the running kernel's package, but any real one will do.
# Debian's is in sbin, which is not in a user's PATH.
ifndef BPFTOOL
BPFTOOL := $(shell for tool in bpftool /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool \
	/usr/lib/linux-tools-*/bpftool; do $$tool version >/dev/null 2>&1 && break; tool=bpftool; \
	done; echo $$tool)
endif

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-unused-parameter
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Isrc -I. \
	-isystem $(BUILD)/generated $(SYSROOT_FLAGS) -pthread $(WARNINGS)
# The time that the verifier takes goes with the number of instructions, so loops stay rolled.
BPF_FLAGS := -target bpf -mcpu=v2 -O2 -fno-unroll-loops -g -Wall -Werror -I. -Isrc \
	-idirafter /usr/include/$(HOST_MACHINE)-linux-gnu
# hostprof runs as root, and parses what any process gives it.
HARDEN := -fPIE -fstack-protector-strong -fstack-clash-protection \
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
HARDEN_LINK := -static-pie -Wl,-z,relro,-z,now,-z,noexecstack,-z,separate-code
# See src/net/no_shared_libraries.c.
REPLACED := dlopen getaddrinfo gethostbyname getprotobynumber getservbyname
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# --static adds what each library needs in turn, which varies: newer libelf needs zstd.
LIBRARIES := libbpf libdw libelf libevent_extra libevent_core jansson liblzma libprotobuf-c \
	libssl libzstd zlib
LIBS = $(SYSROOT_LINK) $(shell $(PKG_CONFIG) --static --libs $(LIBRARIES)) -liberty -lm

SOURCES := $(sort $(shell find src -name '*.c' -not -name '*.bpf.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
BPF_SOURCES := $(wildcard bpf/*.bpf.c bpf/*/*.bpf.c src/runtime/*/*.bpf.c)
vpath %.bpf.c $(dir $(BPF_SOURCES))
SKELETONS := $(patsubst %.bpf.c,$(BUILD)/generated/%.skel.h,$(notdir $(BPF_SOURCES)))
SKELETONS := $(SKELETONS:%_sampler.skel.h=%_sampler.object.h)
SKELETONS += $(BUILD)/generated/syscall_names.h

# $(call need,WHAT,COMMAND,SCRIPT) stops with advice, unless COMMAND succeeds.
need = $2 >/dev/null 2>&1 || \
	{ echo "make: $1 is missing; 'sudo $(or $3,tools/quickstart)' installs it" >&2; exit 1; }

all: $(BUILD)/hostprof

have-build-tools:
	@$(call need,the C compiler $(CC),$(CC) --version,$(COMPILER_INSTALLER))
	@$(call need,clang,$(CLANG) --version)
	@$(call need,bpftool,$(BPFTOOL) version)
	@$(call need,protoc,$(PROTOC) --version)
	@$(call need,protoc-gen-c,command -v protoc-gen-c)
	@$(call need,pkg-config,$(PKG_CONFIG) --version)
	@$(foreach name,$(LIBRARIES),$(call need,the development package of $(name) for $(ARCH),\
		$(PKG_CONFIG) --exists $(name),$(LIBRARY_INSTALLER));)

$(BUILD)/hostprof: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $(HARDEN_LINK) $(ARCH_LINK_$(ARCH)) -pthread -Wl,--gc-sections \
		$(REPLACED:%=-Wl,--wrap=%) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c | have-build-tools
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(HARDEN) -ffunction-sections $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/bpf/%.bpf.o: %.bpf.c | have-build-tools
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(BPF_ARCH_$(ARCH)) -MD -MP -c -o $@ $<

# Linking drops the DWARF, which would otherwise be embedded in the binary.
$(BUILD)/bpf/%.linked.o: $(BUILD)/bpf/%.bpf.o
	$(BPFTOOL) gen object $@ $<

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.linked.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

# A sampler has no maps or variables of its own to be reached, so its bytes are enough.
$(BUILD)/generated/%.object.h: $(BUILD)/bpf/%.linked.o
	@mkdir -p $(@D)
	{ echo 'static const void *$*_object(size_t *size) { static _Alignas(8) const char bytes[] ='; \
	  od -An -v -tx1 $< | sed 's/ /\\x/g; s/.*/"&"/'; \
	  echo '; *size = sizeof(bytes) - 1; return bytes; }'; } >$@

$(BUILD)/generated/syscall_names.h: | have-build-tools
	@mkdir -p $(@D)
	$(CC) $(SYSROOT_FLAGS) -E -dM -include asm/unistd.h -x c /dev/null | LC_ALL=C sort | sed -nE \
		'/ __NR_(syscalls|arch_specific_syscall) /d; s/^#define __NR_(\w+) .*/SYSCALL(\1)/p' >$@
	@test -s $@

SKELETON_USERS := $(filter src/capture/% src/runtime/%,$(SOURCES)) src/symbol/kernel_lookup.c
$(foreach dir,obj sanitized instrumented,$(SKELETON_USERS:%.c=$(BUILD)/$(dir)/%.o)): | $(SKELETONS)

# The assembler embeds the page's sources, so the compiler does not list them.
$(foreach dir,obj sanitized instrumented,$(BUILD)/$(dir)/src/format/flame/html.o): \
	$(wildcard src/format/flame/page/*)

PROTO_FILES := $(wildcard src/format/*/*.proto)
vpath %.proto $(dir $(PROTO_FILES))

$(BUILD)/generated/%.pb-c.h: %.proto | have-build-tools
	@mkdir -p $(@D)
	$(PROTOC) --proto_path=$(<D) --c_out=$(@D) $<

SCHEMAS := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.h,$(notdir $(PROTO_FILES)))
SCHEMA_USERS := $(wildcard $(addprefix src/format/,otlp/*.c pprof/*.c proto/*.c)) \
	tests/unit/format/pprof/pprof_test.c
$(foreach dir,obj sanitized instrumented,$(SCHEMA_USERS:%.c=$(BUILD)/$(dir)/%.o)): $(SCHEMAS)
$(SCHEMA_USERS:%=$(BUILD)/lint/%.ok): $(SCHEMAS)

clean:
	rm -rf $(BUILD)

include tools/make/install.mk tools/make/packages.mk
include tools/make/image.mk tools/make/test.mk tools/make/fuzz.mk tools/make/lint.mk
include tools/make/sanitizers.mk tools/make/bench.mk
include tools/make/scale.mk
-include $(shell find $(BUILD) -name '*.d' -type f 2>/dev/null)

.PHONY: all have-build-tools clean
.SECONDARY:
.DELETE_ON_ERROR:
