# The tests' part of the Makefile.

SANITIZED := build/sanitized
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CXX_WARNINGS := $(filter-out -Wstrict-prototypes -Wmissing-prototypes,$(WARNINGS))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(SANITIZED)/unit/%,$(wildcard tests/unit/*.c))
TOOLS := $(addprefix build/tools/,forge forge-traces subject filter inlined plugins first.so second.so toucher hung-mount)

.PHONY: check test-programs test-tools sanitized tsan replay-benchmarks
check: test-programs
	tests/run unit sanitized+reading capped

WEB := build/web/node_modules

test-programs: all sanitized test-tools
test-tools: $(TOOLS) $(WEB)

$(WEB): tests/web/package.json tests/web/package-lock.json
	@mkdir -p $(@D)
	cp $^ $(@D)
	npm ci --prefix $(@D) --loglevel=error --ignore-scripts --no-audit --no-fund > /dev/null

# The sanitizers wrap libvirt's XDR calls, and look for the real ones before libvirt is loaded.
XDR := -Wl,--push-state,--no-as-needed,-l:libtirpc.so.3,--pop-state

sanitized:
	$(MAKE) BUILD=$(SANITIZED) CFLAGS='$(SANITIZE)' LDFLAGS=$(XDR) all $(SANITIZED)/replay $(UNIT_TESTS)

tsan:
	$(MAKE) BUILD=build/tsan CFLAGS='-O1 -g -fsanitize=thread' LDFLAGS='$(XDR) $(TSAN_WRAPS)' all build/tsan/replay

TSAN_WRAPS = $(shell awk -F', ' '/^WRAP/ { print "-Wl,--wrap=" $$2 }' tests/tools/tsan-glib.c)
build/tsan/kvmprof build/tsan/replay: build/tsan/obj/tests/tools/tsan-glib.o

include tests/fuzz/fuzz.mk

.SECONDARY:
$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(filter-out %/cli/main.o,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

# Only for the builds in subdirectories: build/replay itself holds the inputs that the lab saves.
ifneq ($(BUILD),build)
$(BUILD)/replay: $(addprefix $(BUILD)/obj/tests/replay/,main.o replayer.o) $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)
endif

# Link-time optimisation would bind the calls that these two wrap.
replay-benchmarks:
	$(MAKE) BUILD=build/plain CFLAGS='-O2 -g' build/plain/replay-cost build/plain/replay-fleet

$(BUILD)/replay-cost: $(addprefix $(BUILD)/obj/tests/replay/,cost.o replayer.o replayed_arch.o) $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=arch_running -o $@ $^ $(LIBRARIES)
$(BUILD)/replay-fleet: $(addprefix $(BUILD)/obj/tests/replay/,fleet.o saved_guest.o replayer.o) $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=lender_answer -o $@ $^ $(LIBRARIES)
-include $(wildcard $(BUILD)/obj/tests/replay/*.d)

build/tools/%: tests/tools/%.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(INCLUDES) $(WARNINGS) -O0 -g -o $@ $< -Wl,--build-id,--as-needed $(LIBRARIES)

build/tools/%.so: tests/tools/plugins.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O0 -g -shared -fpic -DNAME=in_$* -o $@ $< -Wl,--build-id

# Without frame pointers, as distributions build programs.
build/tools/inlined: tests/tools/inlined.cc
	@mkdir -p $(@D)
	$(CXX) $(CXX_WARNINGS) -O2 -g -o $@ $< -Wl,--build-id

C_FILES := $(shell find host guest guestmount tests -name '*.[ch]' -o -name '*.cc')
SHELL_FILES := $(shell grep -rlE '^.!.*(bash|bats|sh)$$' scripts tests .ci; find tests -name '*.bash')
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c %.cc,$(C_FILES)))

.PHONY: lint format lint-format lint-go lint-python lint-shell lint-page lint-includes lint-suites lint-arm64 $(TIDY_TARGETS)
lint: lint-format lint-go lint-python lint-shell lint-page lint-includes lint-suites lint-arm64 $(TIDY_TARGETS)

format:
	clang-format -i $(C_FILES)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-go:
	for name in spinner services; do GOCACHE=$(CURDIR)/build/go-cache env -C tests/lab/programs/$$name go vet || exit; done
	test -z "$$(gofmt -l tests/lab/programs)"

lint-python:
	pyflakes3 tests/lab/programs/services/app.py

lint-shell:
	shellcheck -x $(SHELL_FILES)

lint-page: $(WEB) $(GENERATED)/page.js
	$(WEB)/.bin/eslint --no-eslintrc -c tests/web/eslint.json $(GENERATED)/page.js tests/web/browse.js tests/lab/programs/services/app.js
	$(WEB)/.bin/tsc --noEmit --strict --allowJs --checkJs --target es2022 $(PAGE_SCRIPTS)

lint-includes:
	tests/check-includes

lint-suites:
	tests/check-suites

# The cache of tests/tidy has one entry for each path.
lint-arm64:
	@tests/tidy guest/arch/bpf/../bpf/sampler.bpf.c $(filter-out -DARCH=%,$(BPF_FLAGS)) -DARCH=arm64 $(WARNINGS)

tidy_flags = $(if $(filter %.cc,$1),$(CXX_WARNINGS),$(if $(filter %.bpf.c,$1),$(BPF_FLAGS),$(LANGUAGE) $(INCLUDES)) $(WARNINGS))
tidy/guest/arch/x86_64/module/kvmprof_vmcs.c: tidy_flags = $$(tests/lab/build-module 6.1 flags)
tidy/guest/arch/x86_64/module/kvmprof_vmcs.c: build/lab/kernels/6.1
$(TIDY_TARGETS): tidy/%: $(GENERATED)/pprof.pb-c.c
	@tests/tidy $* $(call tidy_flags,$*)

LAB := build/lab
LAB_PROGRAMS := $(addprefix $(LAB)/programs/,workload varied threads testprog tinyvmm exiter keeper filter slowness)
GUEST_PROGRAMS := $(addprefix $(LAB)/programs/,workload varied threads testprog filter) tests/lab/guest-mix $(addprefix /usr/bin/,xz sort jq)
LAB_CFLAGS := $(LANGUAGE) $(WARNINGS) -O1 -g -fno-omit-frame-pointer -fno-pie -static -pthread

BUILT_KERNELS := 6.1-fp 6.1-bare
GUEST_KERNELS := 5.10 6.1 6.1-cloud 6.1-rt 6.12 6.12-cloud 6.12-rt newest $(BUILT_KERNELS)

.PHONY: demo-lab gate-lab lab
demo-lab: all $(LAB_PROGRAMS) $(LAB)/kernels/6.1 $(LAB)/guest-6.12.cpio
gate-lab: $(LAB)/selftests/6.1 $(LAB)/programs/multiboot $(LAB)/guest-6.1-cloud.cpio $(LAB)/appliance $(LAB)/system.qcow2 demo-lab
lab: $(LAB)/prometheus/ready $(LAB)/services.qcow2 $(LAB)/programs/spinner $(GUEST_KERNELS:%=$(LAB)/guest-%.cpio) $(addprefix $(LAB)/modules/,6.1.ko 6.12.ko newest.ko) $(LAB)/selftests/6.12 $(LAB)/selftests/newest gate-lab

ARM64_LAB := build/arm64/lab
ARM64_GUESTS := 6.1 6.12 6.12-16k newest 6.1-64k 6.1-bare
ARM64_PROGRAMS := $(addprefix $(ARM64_LAB)/programs/,workload slowness app)
PYTHON_FILES := /usr/bin/python3.11 /usr/lib/python3.11 /usr/lib/ld-linux-aarch64.so.1 \
	$(addprefix /usr/lib/aarch64-linux-gnu/,libc.so.6 libm.so.6 libz.so.1 libexpat.so.1)

.PHONY: arm64-lab
arm64-lab: arm64 $(ARM64_GUESTS:%=$(ARM64_LAB)/guest-%.cpio) $(addprefix $(ARM64_LAB)/selftests/,6.1 6.12 newest)
$(ARM64_LAB)/%: export LAB_ARCH := arm64

$(ARM64_LAB)/root/ready:
	tests/lab/prepare root

$(ARM64_LAB)/kernels/%:
	tests/lab/prepare $*

$(addprefix $(ARM64_LAB)/kernels/,6.1-64k 6.1-bare): $(ARM64_LAB)/kernels/%: tests/lab/build-kernel
	LAB_ARCH=amd64 $(MAKE) $(LAB)/linux-6.1
	$< $*

$(ARM64_LAB)/selftests-%:
	tests/lab/prepare selftests-$*

$(ARM64_LAB)/selftests/%: tests/lab/build-selftests tests/lab/programs/planted.h | $(ARM64_LAB)/selftests-%
	$< $*

# Their return addresses are signed.
$(ARM64_LAB)/programs/%: tests/lab/programs/%.c
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc $(LAB_CFLAGS) -fno-optimize-sibling-calls -mbranch-protection=pac-ret -o $@ $<

$(ARM64_LAB)/programs/app: tests/lab/programs/services/app.go
	cd $(<D) && GOARCH=arm64 GOCACHE=$(CURDIR)/build/go-cache go build -buildvcs=false -ldflags='-s -w' -o $(CURDIR)/$@

$(ARM64_LAB)/guest-%.cpio: tests/lab/guest.init tests/lab/initramfs $(ARM64_PROGRAMS) tests/lab/programs/services/app.py \
		| $(ARM64_LAB)/kernels/% $(ARM64_LAB)/root/ready
	tests/lab/initramfs $* $< 'virtio_pci virtio_blk algif_hash wp512' $(wordlist 3,9,$^) $(if $(findstring -,$(*:6.12-16k=)),,$(PYTHON_FILES)) > $@.new
	mv $@.new $@

MODULE := guest/arch/x86_64/module/kvmprof_vmcs.c
$(LAB)/modules/%.ko: $(MODULE) | $(LAB)/kernels/%
	tests/lab/build-module $*
$(LAB)/modules/newest.ko: | $(LAB)/debian-13/ready

# Two runs of apt cannot share its lists.
$(LAB)/debian-13/ready: | $(LAB)/kernels/newest
	tests/lab/prepare debian-13

$(LAB)/kernels/%:
	tests/lab/prepare $*

$(BUILT_KERNELS:%=$(LAB)/kernels/%): $(LAB)/kernels/%: tests/lab/build-kernel | $(LAB)/linux-6.1
	$< $*

$(LAB)/linux-%:
	tests/lab/prepare linux-$*

$(LAB)/selftests/%: tests/lab/build-selftests tests/lab/selftests tests/lab/programs/planted.h | $(LAB)/selftests-%
	$< $*

$(LAB)/selftests-%:
	tests/lab/prepare selftests-$*
$(LAB)/selftests-newest: | $(LAB)/debian-13/ready

$(LAB)/appliance: | $(LAB)/kernels/6.1-cloud
	tests/lab/prepare appliance

$(LAB)/system.qcow2: tests/lab/system-disk $(addprefix $(LAB)/programs/,workload movable contained) | $(LAB)/kernels/6.1-cloud $(LAB)/kernels/6.12
	tests/lab/system-disk $@

# Unpacked, since installing it would start it.
$(LAB)/prometheus/ready:
	scripts/fetch amd64 bookworm $(@D) prometheus
	touch $@

$(LAB)/services.qcow2: tests/lab/services-disk $(wildcard tests/lab/programs/services/*) $(LAB)/programs/workload
	$< $@

$(addprefix $(LAB)/programs/,testprog tinyvmm exiter keeper): tests/lab/programs/vm.c tests/lab/programs/vm.h
$(LAB)/programs/%: tests/lab/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(LAB_CFLAGS) -o $@ $(filter %.c,$^)

$(LAB)/programs/filter: tests/tools/filter.c
	@mkdir -p $(@D)
	$(CC) $(LAB_CFLAGS) -o $@ $<

$(LAB)/programs/spinner: $(wildcard tests/lab/programs/spinner/*)
	cd $(<D) && GOCACHE=$(CURDIR)/build/go-cache go build -buildvcs=false -ldflags='-s -w' -o $(CURDIR)/$@

$(LAB)/programs/threads: LAB_CFLAGS = $(LANGUAGE) $(WARNINGS) -O2 -fpie -pie -pthread
$(LAB)/programs/multiboot: LAB_CFLAGS = $(LANGUAGE) $(WARNINGS) -O2 -g -m32 -mgeneral-regs-only -ffreestanding -fno-pie -static -nostdlib \
	-Wl,-Ttext-segment=0x100000,--section-start=.multiboot=0x100400,-Ttext=0x101000,--build-id=none
$(LAB)/programs/slowness: LAB_CFLAGS += -pthread -fno-optimize-sibling-calls
$(LAB)/programs/testprog: LAB_CFLAGS += -fomit-frame-pointer

# Position-independent, and without frame pointers. The padding keeps their symbols out of a guest's page cache.
$(LAB)/programs/movable $(LAB)/programs/contained: tests/lab/programs/workload.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -fomit-frame-pointer -fpie -pie -Wl,--build-id=uuid -o $@ $<
	head -c 8M /dev/zero > $@.padding
	objcopy --add-section .padding=$@.padding $@

GUEST_MODULES := virtio_pci virtio_blk virtio_console ext4 algif_hash wp512
LATER_MODULES := overlay kvm_amd virtio_mem
$(LAB)/guest-6.1-fp.cpio: GUEST_MODULES := wp512
$(LAB)/guest-6.1-fp.cpio: LATER_MODULES :=
$(LAB)/guest-%.cpio: tests/lab/guest.init tests/lab/initramfs $(GUEST_PROGRAMS) | $(LAB)/kernels/%
	LATER_MODULES='$(LATER_MODULES)' tests/lab/initramfs $* $< '$(GUEST_MODULES)' $(GUEST_PROGRAMS) > $@.new
	mv $@.new $@
