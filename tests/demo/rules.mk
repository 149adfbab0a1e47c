.PHONY: demo

demo: $(BUILD)/memherd $(BUILD)/workload
	@BUILD="$(abspath $(BUILD))" tests/demo/run
