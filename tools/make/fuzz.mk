# tests/fuzz/FOLDER/NAME_fuzz.c becomes $(BUILD)/fuzz/FOLDER/NAME_fuzz, and what NAME.seeds writes
# goes to the folder NAME.seeds beside that.

# Only the stages that read what a process controls are compiled again for libFuzzer.
FUZZ_SOURCES ?= $(filter-out src/capture/% src/cli/% src/pipeline/% src/recorder/%,$(SOURCES)) \
	$(addprefix src/capture/,decode.c oom_decode.c script_decode.c registers.c waits/wait_ledger.c \
		outside/copy.c bpf/map_plan.c bpf/comm_glob.c host/cgroup.c host/cpus.c \
		probes/probe_event.c perf/event_kind.c probes/syscalls.c heap/change_decode.c)
FUZZ_FLAGS := $(SANITIZE) -gline-tables-only
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*/*_fuzz.c))
FUZZ_SEEDS := $(patsubst tests/%,$(BUILD)/%,$(wildcard tests/fuzz/*/*.seeds))
CHOSEN_FUZZ := $(filter %/$(FUZZ),$(FUZZ_NAMES))
SECONDS ?= 60

$(BUILD)/instrumented/%.o: %.c | have-libfuzzer
	@mkdir -p $(@D)
	$(CLANG) $(BASE_FLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(BUILD)/instrumented/libhostprof.a: $(FUZZ_SOURCES:%.c=$(BUILD)/instrumented/%.o)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/fuzz/%_fuzz: $(BUILD)/instrumented/tests/fuzz/%_fuzz.o $(BUILD)/instrumented/libhostprof.a
	@mkdir -p $(@D)
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer -pthread -o $@ $^ $(LIBS)

$(BUILD)/fuzz/%.seeds: tests/fuzz/%.seeds
	rm -rf $@ $@.new && mkdir -p $@.new
	$< $(abspath $@.new)
	mv $@.new $@

have-libfuzzer: have-build-tools
	@$(call need,libFuzzer,ls "$$($(CLANG) -print-resource-dir)"/lib/*/*fuzzer*,tools/test)

test-programs: $(FUZZ_NAMES:%=$(BUILD)/fuzz/%_fuzz) $(FUZZ_SEEDS)

fuzz: $(patsubst %,$(BUILD)/fuzz/%_fuzz,$(CHOSEN_FUZZ)) \
      $(filter %/$(FUZZ).seeds,$(FUZZ_SEEDS))
	$(if $(CHOSEN_FUZZ),,$(error FUZZ must be one of: $(notdir $(FUZZ_NAMES))))
	BUILD=$(BUILD) tools/run-tests --fuzz-seconds $(SECONDS) tests/fuzz/$(CHOSEN_FUZZ)_fuzz.c

.PHONY: have-libfuzzer fuzz
