# Where the lab keeps things. The paths are the same inside the emulated host and outside it.
LAB_SOURCE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
LAB_BUILD=$(readlink -m "$LAB_SOURCE/../../build/lab")
LAB_KERNELS=$LAB_BUILD/kernels
LAB_PROGRAMS=$LAB_BUILD/programs
LIBGUESTFS_PATH=$LAB_BUILD/appliance
PATH=$PATH:/usr/sbin:/sbin
export LIBGUESTFS_PATH LAB_SOURCE LAB_BUILD LAB_KERNELS LAB_PROGRAMS

# usage: lab_release NAME     The release of a kernel that `prepare` unpacked, such as 6.1 or 6.12-cloud.
lab_release() {
	cat "$LAB_KERNELS/$1"
}
