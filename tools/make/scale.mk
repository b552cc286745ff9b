# The replay of tests/scale, from the same objects as the binary. It loads a library, so it is
# linked dynamically.

REPLAY := $(BUILD)/scale/replay
REPLAY_SOURCES := $(filter-out %/call_chain.c,$(wildcard tests/scale/*.c))

$(REPLAY): $(REPLAY_SOURCES:%.c=$(BUILD)/obj/%.o) $(filter-out %/cli/main.o,$(OBJECTS)) \
	   | $(BUILD)/scale/call_chain.so
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--gc-sections -o $@ $^ $(LIBS) -ldl

# Small, since there will be thousands of copies.
$(BUILD)/scale/call_chain.so: tests/scale/call_chain.c tests/scale/call_chain.h
	@mkdir -p $(@D)
	$(CC) -O2 -fomit-frame-pointer -fasynchronous-unwind-tables -fno-stack-protector -fPIC \
		-shared -nostdlib -s -Wl,-z,noseparate-code,-z,norelro -o $@ $<

MADE_UP_STORE := $(BUILD)/scale/made_up_store

$(MADE_UP_STORE): $(BUILD)/obj/tests/scale/store/made_up_store.o \
		  $(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--gc-sections -o $@ $^ $(LIBS)

test-programs: $(REPLAY) $(MADE_UP_STORE)

scale: $(REPLAY)
	$(REPLAY) $(SCALE)

.PHONY: scale
