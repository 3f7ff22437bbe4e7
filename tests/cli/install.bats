#!/usr/bin/env bats
# `make install` and `make deb`, from one unoptimised build of a fresh clone, which is gone before the tests start.
# The package is unpacked, never installed.
# bats file_tags=install
load ../helpers
load ../commands

setup_file() {
	git -C "$ROOT" rev-parse HEAD &> /dev/null || skip "this is no git checkout"
	cd "$BATS_FILE_TMPDIR" || return
	export INSTALLED="$PWD/stage dir/opt/k" UNPACKED=$PWD/unpacked DEB=$PWD/kvmprof.deb
	git clone -q "$ROOT" clone
	local make=(env -u BUILD -u WERROR make -s -C clone -j"$(nproc)" CFLAGS=-O0)
	(umask 077 && "${make[@]}" deb)
	"${make[@]}" install DESTDIR="$PWD/stage dir" PREFIX=/opt/k
	cp -a "stage dir" removed
	"${make[@]}" uninstall DESTDIR="$PWD/removed" PREFIX=/opt/k
	git -C clone status --porcelain > changes
	mv clone/build/kvmprof_*.deb "$DEB"
	mv clone/build/kvmprof-vmcs-dkms_*.deb module.deb
	rm -rf clone
	dpkg-deb -x "$DEB" "$UNPACKED"
}

# usage: records_and_reports PROGRAM
records_and_reports() {
	needs_recording
	# shellcheck disable=SC2016 # The inner shell expands it.
	"$1" record -g -- sh -c 'i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done'
	holds "$("$1" report --format csv --sort comm | awk -F, '$4 == "sh" { print $1 }') > 20"
	"$1" report --format html -o page.html
	grep -q '<script' page.html
}

# usage: packages_in FIELD...
packages_in() {
	for field; do dpkg-deb -f "$DEB" "$field"; done | sed 's/ ([^)]*)//g; s/, /\n/g'
}

# usage: packages_of FILE     Those that hold the libraries that it lists.
packages_of() {
	sed "s|^|*/$(gcc -dumpmachine)/|" "$1" | xargs dpkg -S | cut -d: -f1 | sort -u
}

@test "the program that make install puts under DESTDIR and PREFIX records and reports" {
	records_and_reports "$INSTALLED/bin/kvmprof"
}

@test "the package's program records and reports" {
	records_and_reports "$UNPACKED/usr/bin/kvmprof"
}

@test "building changes nothing in the clone, and uninstall leaves no file" {
	same "$(cat "$BATS_FILE_TMPDIR/changes")" ''
	same "$(find "$BATS_FILE_TMPDIR/removed" ! -type d)" ''
}

@test "the package depends on each library that is linked, and names each that is loaded later" {
	local program=$UNPACKED/usr/bin/kvmprof
	readelf -d "$program" | sed -n 's/.*(NEEDED).*\[\(lib.*\)\]/\1/p' > linked
	strings "$program" | grep -xE 'lib[a-z-]+\.so\.[0-9]+' | grep -vxFf linked > loaded
	holds "$(wc -l < linked) > 5 && $(wc -l < loaded) > 3"
	same "$(packages_in Depends | sort)" "$(packages_of linked)"
	same "$(packages_in Recommends Suggests | grep ^lib | sort)" "$(packages_of loaded)"
	same "kvmprof $(dpkg-deb -f "$DEB" Version)" "$("$program" --version)"
}

@test "lintian finds no error in the packages" {
	lintian --fail-on error "$DEB" "$BATS_FILE_TMPDIR/module.deb"
}

# DKMS is unpacked, since installing it would build for this machine's kernel.
@test "DKMS builds the module from its package, which loads nothing" {
	local release
	release=$(cat "$ROOT/build/lab/kernels/6.1")
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download dkms
	dpkg-deb -x dkms_*.deb .
	dpkg-deb -x "$BATS_FILE_TMPDIR/module.deb" package
	mkdir tree
	usr/sbin/dkms build "kvmprof-vmcs/$(dpkg-deb -f "$DEB" Version)" -k "$release" --dkmstree "$PWD/tree" --sourcetree "$PWD/package/usr/src" \
		--kernelsourcedir "$ROOT/build/lab/headers-6.1/usr/src/linux-headers-$release"
	same "$(modinfo -F depends tree/kvmprof-vmcs/*/"$release"/*/module/kvmprof_vmcs.ko*)" kvm
	same "$(modinfo -F alias tree/kvmprof-vmcs/*/"$release"/*/module/kvmprof_vmcs.ko*)" ''
	same "$(find package -mindepth 1 -maxdepth 2 | sort)" package/usr package/usr/{share,src}
}

@test "each command has a manual page, with all of its help's words and no roff warning" {
	PATH=$INSTALLED/bin:$PATH
	all_commands > commands
	same "$(find "$UNPACKED/usr/share/man" -type f | wc -l)" "$(wc -l < commands)"
	while read -ra command; do
		MANWIDTH=200 MANPATH=$UNPACKED/usr/share/man man --warnings "$(tr ' ' - <<< "kvmprof${command[*]:+ ${command[*]}}")" > page 2> warnings
		same "$(cat warnings)" ''
		kvmprof "${command[@]}" --help | sed -E 's/^usage: //; /^[A-Z].*:$/d; s/ \[=/[=/' | tr -s ' ' '\n' | grep . > words
		same "$(grep -vxFf <(tr -s ' ' '\n' < page) words)" ''
	done < commands
	contains "$(man -l "$INSTALLED/share/man/man1/kvmprof-report.1")" "-i, --input FILE"
	contains "$(lexgrog "$INSTALLED/share/man/man1/kvmprof-report.1")" "kvmprof-report - show where the time went"
}

@test "bash-completion finds the installed completion, and every doc is installed" {
	# shellcheck disable=SC2016 # The inner shell expands it.
	XDG_DATA_DIRS=$UNPACKED/usr/share bash -c '. /usr/share/bash-completion/bash_completion
		__load_completion kvmprof; complete -p kvmprof' | grep -w _kvmprof
	same "$(ls "$UNPACKED/usr/share/doc/kvmprof/docs")" "$(git -C "$ROOT" ls-tree --name-only HEAD:docs)"
}

@test "the unit starts the program where it was installed, and the package does not enable it" {
	grep '^ExecStart=/opt/k/bin/kvmprof ' "$INSTALLED/lib/systemd/system/kvmprof-record.service"
	grep '^ExecStart=/usr/bin/kvmprof ' "$UNPACKED/lib/systemd/system/kvmprof-record.service"
	same "$(systemctl --root "$UNPACKED" is-enabled kvmprof-record)" disabled
	same "$(dpkg-deb --ctrl-tarfile "$DEB" | tar t | sort)" ./ ./control ./md5sums
}
