# BENCH holds options for tests/bench/run, such as BENCH='--runs 5 --scenes redis'.
PYTHON ?= python3
RESULTS ?= $(BUILD)/bench-place
PROBE_SOURCES := $(wildcard tests/bench/probe/*.c)

.PHONY: bench-programs bench-place bench-place-docs check-bench

$(BUILD)/bench-probe: $(PROBE_SOURCES) $(wildcard tests/bench/probe/*.h)
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $(PROBE_SOURCES) $(shell $(PKG_CONFIG) --cflags --libs numa)

bench-programs: $(BUILD)/workload $(BUILD)/bench-probe $(BUILD)/memherd

bench-place: bench-programs
	tests/bench/run place --build $(BUILD) --results $(RESULTS) $(BENCH)

bench-place-docs:
	$(PYTHON) -B tests/bench/report place $(RESULTS) --into docs/benchmarks.md

check: check-bench

check-bench:
	@$(PYTHON) -B -m unittest discover --quiet --start-directory tests/bench/report
