PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
BUILD ?= build
CFLAGS ?= -O2 -g -flto=auto
VERSION := 0.1.0

PACKAGES := glib-2.0 libelf libdw libzstd liblzma liblz4 zlib jansson libtraceevent libbpf ncursesw libprotobuf-c libseccomp
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE
# Debian puts bpftool outside an ordinary user's PATH.
BPFTOOL ?= PATH="$$PATH:/usr/sbin" bpftool
# Each architecture has its own sampler. One that has none gets x86-64's, which its kernel refuses with a message.
MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
SAMPLER_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,x86_64)
SAMPLER := $(BUILD)/obj/sampler.bpf.o
SKELETON := $(BUILD)/skeleton/sampler.skel.h
BPF_FLAGS := -target bpf -O2 -g -std=gnu11 -I. -DARCH=$(SAMPLER_ARCH) -I$(SYSROOT)/usr/include/$(MACHINE)-linux-gnu
GENERATED := $(BUILD)/generated
# The other scripts only declare things, so their order does not matter.
PAGE_MAIN := host/output/page/script/main.js
PAGE_SCRIPTS := $(filter-out $(PAGE_MAIN),$(sort $(wildcard host/output/page/script/*.js))) $(PAGE_MAIN)
INCLUDES := -I. -isystem $(GENERATED) -DPAGE_SCRIPT='"$(GENERATED)/page.js"' -idirafter $(SYSROOT)/usr/include/libiberty -idirafter /usr/local/include/kvmprof -DKVMPROF_VERSION='"$(VERSION)"' $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
LIBRARIES := $(shell pkg-config --libs $(PACKAGES)) -liberty -lm -pthread

SOURCES := $(shell find host guest guestmount -name '*.c' -not -path '*/bpf/*' -not -path '*/module/*') guest/arch/$(SAMPLER_ARCH)/bpf/kvm_features.c
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o) $(GENERATED)/pprof.pb-c.o

.PHONY: all arm64 install install-module uninstall deb rpm clean
all: $(BUILD)/kvmprof

ARM64_ROOT := $(CURDIR)/build/arm64/root

arm64: build/arm64/root/ready
	PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
		$(MAKE) BUILD=build/arm64 SYSROOT=$(ARM64_ROOT) CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' all

# The packages' links are absolute, and would lead out of the root.
build/arm64/root/ready:
	scripts/fetch arm64 bookworm $(@D) libc6-dev $$(scripts/setup --list libraries)
	find $(@D) -type l -lname '/*' -exec sh -c 'ln -sfn "$(ARM64_ROOT)$$(readlink "$$0")" "$$0"' {} \;
	cp $(firstword $(wildcard /usr/include/guestfs.h /usr/local/include/kvmprof/guestfs.h)) $(@D)/usr/include/
	touch $@

$(BUILD)/kvmprof: $(OBJECTS)
	$(CC) $(CFLAGS) $(WARNINGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(WARNINGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/guest/capture/bpf_sampler.o tidy/guest/capture/bpf_sampler.c: $(SKELETON)
$(BUILD)/obj/guest/capture/bpf_sampler.o tidy/guest/capture/bpf_sampler.c: INCLUDES += -I$(dir $(SKELETON))
$(BUILD)/obj/host/output/page/page.o: $(GENERATED)/page.js host/output/page/style.css host/output/page/body.html
$(BUILD)/obj/host/output/page/page.o: override CFLAGS += -fno-lto
$(BUILD)/obj/host/output/report/format_pprof.o: $(GENERATED)/pprof.pb-c.c

$(GENERATED)/page.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	cat $^ > $@

$(GENERATED)/pprof.pb-c.c: host/output/pprof/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(GENERATED)/pprof.pb-c.o: $(GENERATED)/pprof.pb-c.c
	$(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(SAMPLER): guest/arch/bpf/sampler.bpf.c Makefile
	@mkdir -p $(@D)
	clang $(BPF_FLAGS) $(WARNINGS) -fdebug-compilation-dir=. -MMD -MP -c -o $@ $<

$(SKELETON): $(SAMPLER)
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name sampler_bpf > $@.new
	mv $@.new $@

SHARE = $(DESTDIR)$(PREFIX)/share
UNITS := kvmprof-record.service kvmprof-serve.service

install: $(BUILD)/kvmprof
	install -D -m 755 $< "$(DESTDIR)$(PREFIX)/bin/kvmprof"
	install -D -m 644 scripts/completion.bash "$(SHARE)/bash-completion/completions/kvmprof"
	install -D -m 644 -t "$(SHARE)/doc/kvmprof" README.md LICENSE
	install -D -m 644 -t "$(SHARE)/doc/kvmprof/docs" $(wildcard docs/*.md docs/*.png)
	install -D -m 644 -t "$(SHARE)/doc/kvmprof/docs/prometheus" $(wildcard docs/prometheus/*)
	for unit in $(UNITS); do sed 's,/usr/\(bin\|share/doc\)/kvmprof,$(PREFIX)/\1/kvmprof,' scripts/$$unit | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/$$unit" || exit; done
	scripts/man-pages $< "$(SHARE)/man/man1" "$(PREFIX)/share/doc/kvmprof"

# Only its source, for DKMS.
install-module:
	install -D -m 644 -t "$(DESTDIR)/usr/src/kvmprof-vmcs-$(VERSION)" $(addprefix guest/arch/x86_64/module/,Kbuild kvmprof_vmcs.c)
	sed 's/@VERSION@/$(VERSION)/' guest/arch/x86_64/module/dkms.conf | \
		install -m 644 /dev/stdin "$(DESTDIR)/usr/src/kvmprof-vmcs-$(VERSION)/dkms.conf"

uninstall:
	rm -rf "$(DESTDIR)$(PREFIX)/bin/kvmprof" "$(SHARE)/doc/kvmprof" "$(SHARE)/bash-completion/completions/kvmprof"
	rm -f "$(SHARE)"/man/man1/kvmprof.1 "$(SHARE)"/man/man1/kvmprof-*.1 $(UNITS:%="$(DESTDIR)$(UNITDIR)/%")

deb: $(BUILD)/kvmprof
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/debian/kvmprof PREFIX=/usr UNITDIR=/lib/systemd/system
	$(MAKE) install-module DESTDIR=$(BUILD)/deb/debian/kvmprof-vmcs-dkms
	scripts/pack-deb $(BUILD)/deb $(VERSION) $(BUILD)

rpm:
	mkdir -p $(BUILD)/rpm/SOURCES
	git archive --prefix=kvmprof-$(VERSION)/ -o $(BUILD)/rpm/SOURCES/kvmprof-$(VERSION).tar.gz HEAD
	rpmbuild -bb --define '_topdir $(abspath $(BUILD))/rpm' --define 'kvmprof_version $(VERSION)' $(RPMFLAGS) scripts/kvmprof.spec

clean:
	rm -rf $(BUILD)

include tests/tests.mk
-include $(OBJECTS:.o=.d) $(SAMPLER:.o=.d) $(wildcard $(BUILD)/obj/tests/unit/*.d)
