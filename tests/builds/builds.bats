#!/usr/bin/env bats
# Builds of HEAD for systems other than this one.
load ../helpers

setup() {
	enter_own_directory
	git -C "$ROOT" archive HEAD | tar -x
	unset BUILD MAKEFLAGS WERROR
}

@test "it builds on Debian 13 without a warning, and reports there" {
	cp "$ROOT/tests/data/version-1.data" kvmprof.data
	"$ROOT/tests/lab/in-debian-13" "$PWD" make -s -k -j"$(nproc)" WERROR=1 CFLAGS=-O2
	same "$("$ROOT/tests/lab/in-debian-13" "$PWD" build/kvmprof report --format csv)" "$(kvmprof report --format csv)"
}

# conda-forge's sysroot is AlmaLinux 9's C library and kernel headers. Red Hat has demangle.h with no directory.
@test "it compiles against glibc 2.34 with Red Hat's header paths, and calls nothing newer" {
	local sysroot=$ROOT/build/lab/glibc-2.34/x86_64-conda-linux-gnu/sysroot
	[ -d "$sysroot" ] || micromamba create -q -y -p "$ROOT/build/lab/glibc-2.34" -c conda-forge sysroot_linux-64=2.34
	mkdir redhat
	cp -rs /usr/include/* redhat
	(cd "$sysroot/usr/include" && ls) | sed 's,^,redhat/,' | xargs rm -rf
	cp -s /usr/include/libiberty/* redhat 2> /dev/null || true
	rm -r redhat/libiberty redhat/"$(gcc -dumpmachine)"
	sed -i 's, -idirafter /usr/include/libiberty,,' Makefile
	make -s -k -j"$(nproc)" CFLAGS='-O0 -Werror=implicit-function-declaration' CPPFLAGS="-nostdinc -isystem $(gcc -print-file-name=include) -isystem $sysroot/usr/include -isystem redhat"
	same "$(objdump -T build/kvmprof | grep -oP 'GLIBC_2\.\K[0-9]+' | sort -n | tail -n 1)" 34
}

@test "the RPM spec makes a package whose program runs, and one of the module's source" {
	git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm test
	make -s rpm RPMFLAGS="--nodeps --define 'optflags -O0' --define '_smp_mflags -j$(nproc)'"
	rpm2cpio build/rpm/RPMS/x86_64/kvmprof-[0-9]*.rpm | cpio -id --quiet
	same "$(usr/bin/kvmprof --version)" "$(kvmprof --version)"
	same "$(rpm -qlp build/rpm/RPMS/noarch/kvmprof-vmcs-dkms-*.rpm | sed 's,.*/,,' | tail -n 3)" Kbuild dkms.conf kvmprof_vmcs.c
}
