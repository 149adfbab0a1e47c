# Each tests/unit/test_*.c is one cmocka program; the other files here are linked into all of them.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: check check-sanitized
.SECONDARY: $(UNIT_TESTS:=.o) $(UNIT_SUPPORT)

$(BUILD)/tests/unit/%.o: tests/unit/%.c Makefile | libraries
	@mkdir -p $(@D)
	$(CC) $(MH_CFLAGS) -Wall $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(UNIT_SUPPORT) $(BUILD)/libmemherd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(MH_LIBS) $(shell $(PKG_CONFIG) --libs cmocka)

check: $(UNIT_TESTS) $(BUILD)/memherd
	@failed=; for test in $(UNIT_TESTS); do \
		MEMHERD=$(abspath $(BUILD)/memherd) $$test || failed="$$failed $$test"; \
	done; \
	test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }

check-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' check

-include $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
