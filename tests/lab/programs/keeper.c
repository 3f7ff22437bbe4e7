/*
 * usage: keeper ID...
 * Linux patches its hot code for the first VM, the first perf event and each tracepoint, and again after the
 * last. QEMU 7.2 can translate such code on one thread while the other patches it, and the emulated host then
 * hangs or panics. This runs while it has one CPU, and keeps one of each for good, with the tracepoints of
 * these ids.
 */
#include "vm.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A descriptor that is on its way through a socket stays open,
 * but makes no process look like a hypervisor. */
static void hide(int socket, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))];
	struct msghdr message = { .msg_iov = &(struct iovec){ control, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };

	*CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
	must((int)sendmsg(socket, &message, 0), "sendmsg");
	close(fd);
}

/* One vCPU has no APIC in the kernel, and the other has one that is switched off. */
static void keep_vm(int socket, int has_apic)
{
	struct vm vm;
	struct kvm_sregs registers;

	vm_init(&vm, 1 << 20);
	if (has_apic)
		must(ioctl(vm.fd, KVM_CREATE_IRQCHIP, 0), "KVM_CREATE_IRQCHIP");
	int vcpu = must(ioctl(vm.fd, KVM_CREATE_VCPU, 0), "KVM_CREATE_VCPU");
	must(ioctl(vcpu, KVM_GET_SREGS, &registers), "KVM_GET_SREGS");
	registers.apic_base = 0;
	must(ioctl(vcpu, KVM_SET_SREGS, &registers), "KVM_SET_SREGS");
	hide(socket, vcpu);
	hide(socket, vm.fd);
}

static void keep_event(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = { type, sizeof(attr), config, .disabled = 1 };

	must((int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0), "perf_event_open");
}

int main(int argc, char **argv)
{
	int sockets[2];

	must(socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets), "socketpair");
	keep_vm(sockets[0], 0);
	keep_vm(sockets[0], 1);
	keep_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	for (int i = 1; i < argc; i++)
		keep_event(PERF_TYPE_TRACEPOINT, strtoull(argv[i], NULL, 10));
	if (must(fork(), "fork"))
		return 0;
	for (;;)
		pause();
}
