# Gives a guest the programs that are slow in known ways: tests/lab/programs/slowness.c, and Debian's dd.

# usage: set_slow_work GUEST SCRIPT     The script's processes run in the service slow.service.
set_slow_work() {
	lab "tar -c -C \$LAB_PROGRAMS slowness -C /usr/bin dd | dd of=/run/$1.disk conv=notrunc status=none"
	set_work "$1" "[ -e /opt/dd ] || { mkdir -p /opt /cg; dd if=/dev/vda iflag=direct bs=1M count=4 | tar -C /opt -x; \
		mount -t cgroup2 none /cg; mkdir /cg/slow.service; }; echo 0 > /cg/slow.service/cgroup.procs; PATH=/opt:\$PATH; $2"
}

# usage: read_for_ever DISK     A script for that.
read_for_ever() {
	echo "while :; do /opt/dd if=/dev/$1 of=/dev/null bs=4k iflag=direct; done"
}
