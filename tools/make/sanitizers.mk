# The whole program with sanitizers, for the tests and tools/soak. They cannot be linked statically.

# The shared libbpf does not export libbpf_set_memlock_rlim().
SANITIZED_LIBS = $(LIBS:-lbpf=-l:libbpf.a)

# The unit tests' objects have ASan and UBSan already.
$(BUILD)/asan/hostprof: $(SOURCES:%.c=$(BUILD)/sanitized/%.o)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -pthread -o $@ $^ $(SANITIZED_LIBS)

asan: $(BUILD)/asan/hostprof

# Fortified calls would bypass the sanitizer's own versions of them.
tsan:
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread -DCPUS_PER_LANE=1' \
		HARDEN=-fPIE HARDEN_LINK=-pie REPLACED= LIBS='$(SANITIZED_LIBS)'

.PHONY: asan tsan
