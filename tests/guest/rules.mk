# CASES narrows the run: make check-guest CASES='place-two-jobs reload'
GUEST_PROGRAMS := $(BUILD)/workload $(BUILD)/tests/guest/breeder $(BUILD)/tests/guest/firmware.bin \
	$(BUILD)/tests/guest/firmware-quarter.bin

.PHONY: check-guest guest-programs

guest-programs: $(GUEST_PROGRAMS)

$(BUILD)/tests/guest/breeder: tests/guest/breeder.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -pthread -D_GNU_SOURCE $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $< $(shell $(PKG_CONFIG) --cflags --libs numa)

$(BUILD)/tests/guest/firmware-quarter.bin: FIRMWARE_FLAGS := -DHOT_SHIFT=2
$(BUILD)/tests/guest/firmware.bin $(BUILD)/tests/guest/firmware-quarter.bin: tests/guest/firmware.S
	@mkdir -p $(@D)
	$(CC) $(FIRMWARE_FLAGS) -c -o $(@:.bin=.o) $<
	objcopy -O binary -j .text $(@:.bin=.o) $@

check-guest: $(BUILD)/memherd $(GUEST_PROGRAMS)
	@set -f; BUILD="$(abspath $(BUILD))" tests/guest/run $(CASES)
