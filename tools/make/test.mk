# tests/unit/FOLDER/NAME_test.c becomes $(BUILD)/unit/FOLDER/NAME_test, with sanitizers.
# The end-to-end tests build their own workloads.

UNIT_SOURCES ?= $(filter-out src/cli/main.c,$(SOURCES))
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/sanitized/%.o)
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/%,$(shell find tests/unit -name '*_test.c'))

$(BUILD)/sanitized/%.o: %.c | have-build-tools
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -Itests/unit $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/sanitized/libhostprof.a: $(UNIT_OBJECTS)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/libhostprof.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -Wl,-z,separate-code -pthread -o $@ $^ $(LIBS) -lcmocka

$(UNIT_TESTS:$(BUILD)/%=$(BUILD)/sanitized/tests/%.o): | have-cmocka

have-cmocka:
	@$(call need,cmocka,$(PKG_CONFIG) --exists cmocka,tools/test)

test-programs: $(BUILD)/hostprof $(UNIT_TESTS)

test: test-programs
	BUILD=$(BUILD) tools/run-tests $(TESTS)

.PHONY: have-cmocka test-programs test
