# Times the policy on generated hosts. $(BUILD)/bench-policy --help lists the sizes that can be set.
POLICY_BENCH_SOURCES := $(wildcard tests/bench/policy/*.c)

.PHONY: bench-policy

$(BUILD)/bench-policy: $(POLICY_BENCH_SOURCES) $(wildcard tests/bench/policy/*.h) $(BUILD)/libmemherd.a
	$(CC) $(MH_CFLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $(POLICY_BENCH_SOURCES) $(BUILD)/libmemherd.a $(MH_LIBS)

bench-policy: $(BUILD)/bench-policy
	$< $(BENCH)
