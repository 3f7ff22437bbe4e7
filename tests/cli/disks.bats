#!/usr/bin/env bats
# Guests' disks, through a mock of libguestfs: its privileges, its time, the cache and backing chains.
# bats file_tags=reading
load ../helpers

setup_file() {
	# shellcheck disable=SC2046 # The flags are words.
	gcc -shared -fpic -o "$BATS_FILE_TMPDIR/libguestfs.so.0" "$ROOT/tests/tools/mock-guestfs.c" $(pkg-config --cflags --libs glib-2.0)
}

# The guest 30 runs /usr/bin/app, and the directory "disk" is what its disk will hold.
setup() {
	enter_own_directory
	export LD_LIBRARY_PATH=$BATS_FILE_TMPDIR
	mkdir -p disk/root/etc
	: > disk/root/etc/fstab
	forge guest=30 > kvmprof.data <<- END
		comm 1 30 31 CPU%200/KVM
		$(map_line 1 10 "$SUBJECT" "$BASE")
		sample 2 u 10 10 0 $(at main)
		inside 0
		$(map_line 1 10 "$SUBJECT" "$BASE" | sed "s| u | gu |; s|$(readlink -f "$SUBJECT")|/usr/bin/app|")
		sample 3 gu 10 10 0 $(at work)
	END
}

teardown() {
	end_jobs
}

# An existing image is rewritten in place, so that it keeps its inode. Only its owner can read it.
pack() {
	(umask 077 && tar -C disk -c . > disk.img)
}

with_app() {
	install -D "$SUBJECT" "disk/${1:-root/usr}/bin/app"
}

# usage: named [FLAG...]     The guest's samples that have their name, and how often libguestfs was started.
named() {
	echo "$(count machine,symbol guest/30,work "$@") $(awk '/starting libguestfs/ { n++ } END { print n + 0 }' rows.err)"
}

# The mock's stand-in for QEMU prints its pid and directory, and never answers.
hang() {
	# shellcheck disable=SC2016 # The mock expands it.
	export LIBGUESTFS_MOCK_LAUNCH='echo "qemu $$ $PWD" >&2; exec sleep 200'
}

# usage: hanging LOG     Sets QEMU and SCRATCH.
hanging() {
	await grep -q '^qemu ' "$1"
	read -r _ QEMU SCRATCH <<< "$(grep '^qemu ' "$1")"
}

is_gone() {
	[ ! -e "/proc/$QEMU" ] && [ ! -e "$SCRATCH" ]
}

@test "libguestfs has neither root's user, groups, capabilities nor environment, and still reads root's image" {
	[ "$(id -u)" = 0 ] || skip "this needs root"
	with_app
	pack
	export SECRET=kept LIBGUESTFS_MOCK_LAUNCH='cat /proc/self/status >&2; env >&2'
	setpriv --groups 0,6 kvmprof report --guest-disk disk.img --format csv --sort machine,symbol > rows.csv 2> log
	grep -q guest/30,work rows.csv
	same "$(grep -E '^(Uid|Gid|Cap(Inh|Prm|Eff|Amb)|NoNewPrivs):' log | tr -s '\t0' ' 0')" 'Uid: 65529 65529 65529 65529' \
		'Gid: 65529 65529 65529 65529' 'CapInh: 0' 'CapPrm: 0' 'CapEff: 0' 'CapAmb: 0' 'NoNewPrivs: 1'
	same "$(awk '$1 == "Groups:" { $1 = ""; print "groups" $0 }' log)" "$(echo groups "$(stat -c %g /dev/kvm | grep -vx 0)" | xargs)"
	run -1 grep SECRET log
}

@test "where root cannot become another user, libguestfs does not start" {
	unshare -r true || skip "this needs user namespaces"
	with_app
	pack
	LIBGUESTFS_MOCK_LAUNCH='echo launched >&2' run -0 unshare -r kvmprof report --guest-disk disk.img
	contains "$output" 'libguestfs never runs as root'
	[[ $output != *launched* ]]
}

@test "--disk-time ends an appliance that hangs, and keeps the other names" {
	pack
	hang
	same "$(rows machine,symbol --guest-disk disk.img --disk-time 3 | grep -v guest/30)" 1,host,main
	contains "$(cat rows.err)" "the 3 s for guests' disks ran out (raise --disk-time)"
	same "$(grep -c 'starting libguestfs' rows.err)" 1
	hanging rows.err
	is_gone
}

@test "--disk-time 0 opens no disk" {
	with_app
	pack
	same "$(named --guest-disk disk.img --disk-time 0)" '0 0'
	contains "$(kvmprof report --guest-disk disk.img --disk-time 0)" '--disk-time 0 keeps its disks closed'
	refused 2 --disk-time report --disk-time soon
}

@test "Ctrl-C ends the appliance, and the report goes on" {
	pack
	hang
	kvmprof report --guest-disk disk.img --format csv --sort machine,symbol > rows.csv 2> log 3>&- &
	hanging log
	kill -INT $!
	wait $!
	is_gone
	grep -q host,main rows.csv
	contains "$(cat log)" 'reading disks was interrupted'
}

@test "the appliance does not outlive a kvmprof that is killed" {
	pack
	hang
	kvmprof report --guest-disk disk.img &> log 3>&- &
	hanging log
	kill -KILL $!
	await is_gone
}

@test "no disk is opened for a file that the build-id cache has" {
	pack
	kvmprof buildid-cache --add "$SUBJECT"
	same "$(named --guest-disk disk.img)" '1 0'
}

@test "no disk is opened for a file with no build id, since its copy could not be checked" {
	with_app
	pack
	forge guest=30 > kvmprof.data <<- END
		inside 0
		$(map_line 1 10 "$SUBJECT" "$BASE" '' | sed "s| u | gu |; s|$(readlink -f "$SUBJECT")|/usr/bin/app|")
		sample 3 gu 10 10 0 $(at work)
	END
	same "$(named --guest-disk disk.img)" '0 0'
	contains "$(kvmprof report --guest-disk disk.img)" '/usr/bin/app has no build id'
}

@test "no disk is opened for a kernel with too few samples to place an image" {
	pack
	for n in {10..24}; do echo "sample $n gk 30 30 0 0xffffffff8100${n}00"; done > samples
	forge < samples > kvmprof.data
	same "$(named --guest-disk disk.img)" '0 0'
	echo 'sample 25 gk 30 30 0 0xffffffff81002500' | cat samples - | forge > kvmprof.data
	same "$(named --guest-disk disk.img)" '0 1'
}

@test "the cache serves a file, or its absence, only until the disk changes" {
	pack
	same "$(named --guest-disk disk.img)" '0 1'
	same "$(named --guest-disk disk.img)" '0 0'
	with_app
	pack
	same "$(named --guest-disk disk.img)" '1 1'
	same "$(named --guest-disk disk.img)" '1 0'
	cp /bin/true disk/root/usr/bin/app
	pack
	same "$(named --guest-disk disk.img)" '0 1'
}

@test "debug symbols that were installed after a first report are found by the next" {
	local id
	id=$(build_id_of "$SUBJECT")
	with_app
	strip disk/root/usr/bin/app
	pack
	same "$(named --guest-disk disk.img)" '0 1'
	install -D "$SUBJECT" "disk/root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	pack
	same "$(named --guest-disk disk.img)" '1 1'
}

@test "a file system that cannot be mounted is named, and is no absence" {
	echo '/usr second' > disk/root/etc/fstab
	pack
	same "$(named --guest-disk disk.img)" '0 1'
	run -0 kvmprof report --guest-disk disk.img
	contains "$output" 'cannot mount its /usr'
	contains "$output" 'starting libguestfs'
	with_app second
	pack
	same "$(named --guest-disk disk.img)" '1 1'
}

@test "the cache drops what was used longest ago beyond 2 GiB, and all that is a month old" {
	local cache=.cache/kvmprof/guests
	mkdir -p $cache/folder
	truncate -s 1500M $cache/{older,newer}
	touch -d '2 days ago' $cache/older
	touch -d '1 day ago' $cache/newer
	with_app
	pack
	same "$(named --guest-disk disk.img)" '1 1'
	same "$(cd $cache && find . -name '*er')" ./newer
	touch -d '31 days ago' $cache/newer
	pack
	same "$(named --guest-disk disk.img)" '1 1'
	[ ! -e $cache/newer ]
}

@test "of several systems on a disk, the one that was used last is read" {
	cp -r disk/root disk/a-snapshot
	cp -r disk/root disk/z-other
	touch -d '1 year ago' disk/{a-snapshot,z-other}/etc
	with_app
	pack
	same "$(named --guest-disk disk.img)" '1 1'
}

@test "a chain of 15 images is read, with no lock on any, and a longer one is refused" {
	with_app
	pack
	mkdir images
	qemu-img create -q -f qcow2 -F raw -b ../disk.img images/2.qcow2
	for n in {3..16}; do
		qemu-img create -q -f qcow2 -u -F qcow2 -b $((n - 1)).qcow2 "images/$n.qcow2" "$(stat -c %s disk.img)"
	done
	# As a block commit does, this writer shares the base with no reader.
	qemu-io -f qcow2 -c 'read 0 512' -c 'sleep 200000' images/2.qcow2 > /dev/null 3>&- &
	await grep -q ":$(stat -c %i images/2.qcow2) " /proc/locks
	same "$(named --guest-disk images/15.qcow2)" '1 1'
	contains "$(kvmprof report --guest-disk images/16.qcow2)" 'more than the limit of 15 images'
}

@test "a backing file whose format is not stated, and an encrypted image, are named and not opened" {
	with_app
	pack
	qemu-img create -q -f qcow2 -F raw -b disk.img top.qcow2
	cp top.qcow2 locked.qcow2
	printf '\2' | dd of=locked.qcow2 bs=1 seek=35 conv=notrunc status=none
	sed -i 's/\xe2\x79[*]\xca/none/' top.qcow2
	same "$(named --guest-disk top.qcow2) $(named --guest-disk locked.qcow2)" '0 0 0 0'
	contains "$(kvmprof report --guest-disk top.qcow2)" 'top.qcow2 does not state the format of its backing file'
	contains "$(kvmprof report --guest-disk locked.qcow2)" 'locked.qcow2 is encrypted'
}

# libvirt's test driver waits for a writer to the FIFO.
@test "a libvirt that hangs is given up on" {
	mkfifo hung.xml
	refused 1 'libvirt did not answer within 10 s' list --connect "test://$PWD/hung.xml" --domain web
}
