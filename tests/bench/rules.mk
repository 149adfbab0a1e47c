# BENCH holds options for tests/bench/run, such as BENCH='--runs 5 --scenes redis'.
PYTHON ?= python3
PROBE_SOURCES := $(wildcard tests/bench/probe/*.c)

.PHONY: bench-programs bench-place bench-place-docs bench-reclaim bench-reclaim-docs check-bench

$(BUILD)/bench-probe: $(PROBE_SOURCES) $(wildcard tests/bench/probe/*.h)
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $(PROBE_SOURCES) $(shell $(PKG_CONFIG) --cflags --libs numa)

bench-programs: $(BUILD)/workload $(BUILD)/bench-probe $(BUILD)/memherd

bench-place bench-reclaim: bench-%: bench-programs
	tests/bench/run $* --build $(BUILD) --results $(or $(RESULTS),$(BUILD)/bench-$*) $(BENCH)

bench-place-docs bench-reclaim-docs: bench-%-docs:
	$(PYTHON) -B tests/bench/report $* $(or $(RESULTS),$(BUILD)/bench-$*) --into docs/bench-$*.md

check: check-bench

check-bench:
	@$(PYTHON) -B -m unittest discover --quiet --start-directory tests/bench/report
