# Each check of each file leaves a stamp, so that make runs them in parallel, and only again for
# what has changed. `make $(BUILD)/lint/src/base/log.c.ok` checks one file.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
GCC ?= gcc
# The distribution's own, for which its packages install modules.
PYTHON ?= /usr/bin/python3

LINT := $(BUILD)/lint
C_FILES := $(shell find src bpf vmlinux tests -name '*.[ch]')
SCRIPTS := $(shell find tools .ci completion deploy/debian -type f -not -name '*.pyc') $(wildcard tests/fuzz/*/*.seeds)
SHELL_FILES := $(shell grep -lE '^.( shellcheck shell=|!/bin/(ba)?sh)' $(SCRIPTS))
PYTHON_TOOLS := $(shell grep -lE '^.!/usr/bin/python3' $(SCRIPTS))
PYTHON_FILES := $(PYTHON_TOOLS) $(shell find tests tools -name '*.py')

LAID_OUT_FILES := $(C_FILES) $(shell find tests -name '*.cc')
LAYOUT_STAMPS := $(LAID_OUT_FILES:%=$(LINT)/%.layout)
CODE_STAMPS := $(patsubst %,$(LINT)/%.ok,$(filter %.c,$(C_FILES)))
# Code that the preprocessor hides on this architecture.
PORTED_FILES := $(shell grep -lE '__(x86_64|aarch64)__' $(SOURCES))
CODE_STAMPS += $(PORTED_FILES:%=$(LINT)/%.other)
OTHER_GCC := $(TRIPLE_$(OTHER_ARCH))-gcc
OTHER_STAMPS := $(addprefix $(LINT)/,shellcheck flake8 mypy eslint includes)

lint: $(OTHER_STAMPS) $(LAYOUT_STAMPS) $(CODE_STAMPS)

$(OTHER_STAMPS) $(LAYOUT_STAMPS) $(CODE_STAMPS): | have-linters

have-linters: have-build-tools
	@$(foreach tool,$(CLANG_FORMAT) $(CLANG_TIDY) $(GCC) $(OTHER_GCC) shellcheck eslint,\
		$(call need,$(tool),command -v $(tool),tools/test);)
	@$(foreach module,flake8 mypy,\
		$(call need,$(module),$(PYTHON) -c 'import $(module)',tools/test);)
	@mkdir -p $(LINT)

# Its releases differ on the layout of macros. Those that can are told to leave them alone.
ifneq ($(shell $(CLANG_FORMAT) --dump-config 2>/dev/null | grep SkipMacroDefinitionBody),)
LAYOUT_FLAGS := --style='{BasedOnStyle: InheritParentConfig, SkipMacroDefinitionBody: true}'
endif

$(LINT)/%.layout: % .clang-format
	@mkdir -p $(@D)
	$(CLANG_FORMAT) $(LAYOUT_FLAGS) --dry-run -Werror $<
	@touch $@

# The steps that clang's analyzer may take in one function, which is most of the linters' time.
ANALYZER_STEPS ?= 225000

# clang-tidy gives clang's own warnings too. It counts aloud those that it hides.
tidy = $(CLANG_TIDY) --quiet $< -- $1 -fno-caret-diagnostics \
	-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)

# hostprof samples itself too, and a large frame would take the ring's room from other stacks.
$(LINT)/src/%: BASE_FLAGS += -Wframe-larger-than=32768

# gcc finds overflows and uninitialized values only when it optimizes.
$(LINT)/%.c.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	$(GCC) $(BASE_FLAGS) -Itests/unit $(HARDEN) -O2 -Werror -MD -MP -MT $@ -MF $@.d \
		-S -o /dev/null $<
	$(call tidy,$(BASE_FLAGS) -Itests/unit)
	@touch $@

$(LINT)/%.c.other: %.c $(LINT)/%.c.ok
	$(OTHER_GCC) $(BASE_FLAGS) $(HARDEN) -O2 -Werror -S -o /dev/null $<
	$(call tidy,$(BASE_FLAGS) --target=$(TRIPLE_$(OTHER_ARCH)))
	@touch $@

$(BPF_SOURCES:%=$(LINT)/%.ok): $(LINT)/%.ok: % $(SKELETONS) .clang-tidy
	@mkdir -p $(@D)
	$(call tidy,$(BPF_FLAGS) $(BPF_ARCH_$(ARCH)))
	$(call tidy,$(BPF_FLAGS) $(BPF_ARCH_$(OTHER_ARCH)))
	@touch $@

$(SKELETON_USERS:%=$(LINT)/%.ok): | $(SKELETONS)

JNI_HEADERS := $(dir $(firstword $(wildcard /usr/lib/jvm/*/include/jni.h)))
$(LINT)/tests/workloads/java/%: BASE_FLAGS += -isystem $(JNI_HEADERS) -isystem $(JNI_HEADERS)linux

PYTHON_HEADERS := $(dir $(firstword $(wildcard /usr/include/python3*/Python.h)))
$(LINT)/tests/workloads/python/python_offsets.c.ok: BASE_FLAGS += -isystem $(PYTHON_HEADERS)

PERL_HEADERS := $(dir $(firstword $(wildcard /usr/lib/*/perl/*/CORE/perl.h)))
$(LINT)/tests/workloads/perl/%: BASE_FLAGS += -isystem $(PERL_HEADERS)

$(LINT)/shellcheck: $(SHELL_FILES)
	shellcheck --external-sources $^
	@touch $@

$(LINT)/flake8: $(PYTHON_FILES) .flake8
	$(PYTHON) -m flake8 $(PYTHON_FILES)
	@touch $@

$(LINT)/mypy: $(PYTHON_TOOLS) $(filter tools/%.py,$(PYTHON_FILES))
	$(PYTHON) -m mypy --strict --scripts-are-modules --no-error-summary \
		--cache-dir $(LINT)/mypy-cache $^
	@touch $@

# Only Debian's own node knows where Debian keeps modules.
$(LINT)/eslint: $(shell find src -name '*.js') .eslintrc.json
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 $(filter %.js,$^)
	@touch $@

$(LINT)/includes: tools/check-includes $(filter src/%,$(C_FILES))
	tools/check-includes src
	@touch $@

format:
	$(CLANG_FORMAT) $(LAYOUT_FLAGS) -i $(LAID_OUT_FILES)

.PHONY: lint have-linters format
