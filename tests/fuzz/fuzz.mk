# The fuzzers' part of the Makefile. They need clang, so they have a build of their own.

FUZZ := build/fuzz
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ_COVERAGE := -fsanitize=fuzzer-no-link
NEVER_FUZZED := host/tui/% host/cli/main.c
FUZZED := $(filter-out $(NEVER_FUZZED:%=$(BUILD)/obj/%) $(NEVER_FUZZED:%.c=$(BUILD)/obj/%.o),$(OBJECTS))

.PHONY: fuzzers
fuzzers: $(addprefix build/tools/,forge forge-traces subject inlined) build/lab/programs/spinner
	$(MAKE) BUILD=$(FUZZ) CC=clang CFLAGS='$(SANITIZE) -gline-tables-only $$(FUZZ_COVERAGE)' \
		$(FUZZ_TARGETS:%=$(FUZZ)/targets/%) $(FUZZ)/write-notes

# Only kvmprof's own code guides the search.
$(BUILD)/obj/tests/%.o: FUZZ_COVERAGE :=

# A target gets only the objects that it needs, and can stand in for one.
$(BUILD)/fuzzed.a: $(FUZZED)
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/targets/%: $(BUILD)/obj/tests/fuzz/targets/%.o $(BUILD)/obj/tests/fuzz/driver.o $(BUILD)/fuzzed.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -fuse-ld=lld $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) -Wl,--as-needed $(LIBRARIES) -lcmocka

$(BUILD)/targets/replay: $(addprefix $(BUILD)/obj/tests/replay/,replayer.o replayed_arch.o)
$(BUILD)/targets/replay: LDFLAGS += -Wl,--wrap=arch_running

$(BUILD)/write-notes: $(BUILD)/obj/tests/fuzz/write-notes.o $(BUILD)/fuzzed.a
	$(CC) $(CFLAGS) -fuse-ld=lld $(LDFLAGS) -o $@ $^ -Wl,--as-needed $(LIBRARIES)

-include $(wildcard $(BUILD)/obj/tests/fuzz/*.d $(BUILD)/obj/tests/fuzz/*/*.d)
