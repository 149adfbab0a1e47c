# One program holds every target. `make check` links it with replay.c, and `make fuzz` with libFuzzer.
FUZZ_SECONDS ?= 10
FUZZ_TARGETS ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fuzz/*.c))
FUZZ_SHARED := $(filter-out %/replay.o %/libfuzzer.o,$(FUZZ_OBJECTS)) $(BUILD)/tests/unit/tree.o \
	$(BUILD)/libmemherd.a
FUZZ_LIBS = $(MH_LIBS) $(shell $(PKG_CONFIG) --libs cmocka)

.PHONY: fuzz check-seeds

$(BUILD)/tests/fuzz/%.o: tests/fuzz/%.c Makefile | libraries
	@mkdir -p $(@D)
	$(CC) $(MH_CFLAGS) -Wall $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/tests/fuzz/replay: $(BUILD)/tests/fuzz/replay.o $(FUZZ_SHARED)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(FUZZ_LIBS)

$(BUILD)/fuzzer: $(BUILD)/tests/fuzz/libfuzzer.o $(FUZZ_SHARED)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(FUZZ_LIBS)

check: check-seeds

check-seeds: $(BUILD)/tests/fuzz/replay
	@$< tests/fuzz/seeds

fuzz:
	$(MAKE) CC=clang BUILD=$(BUILD)/fuzz \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,float-cast-overflow $(SANITIZERS)' $(BUILD)/fuzz/fuzzer
	@tests/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

-include $(FUZZ_OBJECTS:.o=.d)
