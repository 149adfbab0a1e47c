.PHONY: check-host

# The guest tests may be building the Debian package at the same time.
check-host: $(BUILD)/memherd $(MANUALS)
	@flock $(BUILD) $(MAKE) -s deb >/dev/null
	@$(MAKE) -s rpm >/dev/null
	@BUILD="$(abspath $(BUILD))" tests/host/run
