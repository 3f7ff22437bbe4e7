# Where the lab keeps things. The paths are the same inside the emulated host and outside it.
LAB_SOURCE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# LAB_ARCH is Debian's name for the emulated host's architecture.
LAB_ARCH=${LAB_ARCH:-amd64}
LAB_BUILD=$(readlink -m "$LAB_SOURCE/../../build/${LAB_ARCH#amd64}/lab")
LAB_KERNELS=$LAB_BUILD/kernels
# LAB_ROOT has the emulated host's programs. The rest are for building them, and the kernel's name for the architecture.
# shellcheck disable=SC2034 # The scripts use them.
case $LAB_ARCH in
amd64) LAB_ROOT='' LAB_CROSS='' LAB_KERNEL_ARCH=x86 ;;
arm64) LAB_ROOT=$LAB_BUILD/root LAB_CROSS=aarch64-linux-gnu- LAB_KERNEL_ARCH=arm64 ;;
esac
LAB_PROGRAMS=$LAB_BUILD/programs
LIBGUESTFS_PATH=$LAB_BUILD/appliance
PATH=$PATH:/usr/sbin:/sbin
export LIBGUESTFS_PATH LAB_ARCH LAB_SOURCE LAB_BUILD LAB_KERNELS LAB_PROGRAMS

# usage: lab_fetch RELEASE DIR PACKAGE...
lab_fetch() {
	"$LAB_SOURCE/../../scripts/fetch" "$LAB_ARCH" "$@"
}

# usage: lab_release NAME     The release of a kernel that `prepare` unpacked, such as 6.1 or 6.12-cloud.
lab_release() {
	cat "$LAB_KERNELS/$1"
}
