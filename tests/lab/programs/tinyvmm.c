/*
 * usage: tinyvmm BZIMAGE INITRD COMMAND_LINE
 * Boots Linux with a serial console and no other device. It is linked statically at 0x400000, so its own
 * functions lie at the addresses of its guest's static programs: the case that can pass for a test program.
 */
#include "vm.h"

#include <asm/bootparam.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	RAM_SIZE = 256 << 20,
	BOOT_PARAMS = 0x10000,
	COMMAND_LINE = 0x20000,
	LOW_RAM_END = 0x9f000,
	HIGH_RAM = 0x100000,
	INITRD = 192 << 20,
	ENTRY_64 = 0x200,
	SERIAL_DATA = 0x3f8,
	SERIAL_STATUS = 0x3fd,
	SERIAL_IDLE = 0x60,
	E820_USABLE = 1,
};

static size_t load(const char *path, off_t offset, void *to, size_t room)
{
	int fd = must(open(path, O_RDONLY), path);
	size_t size = must((int)pread(fd, to, room, offset), path);
	close(fd);
	return size;
}

static void load_linux(const struct vm *vm, const char *kernel, const char *initrd, const char *command_line)
{
	struct boot_params *params = (struct boot_params *)(vm->ram + BOOT_PARAMS);

	load(kernel, offsetof(struct boot_params, hdr), &params->hdr, sizeof(params->hdr));
	load(kernel, (params->hdr.setup_sects + 1L) * 512, vm->ram + HIGH_RAM, INITRD - HIGH_RAM);
	params->hdr.ramdisk_size = load(initrd, 0, vm->ram + INITRD, RAM_SIZE - INITRD);
	params->hdr.ramdisk_image = INITRD;
	params->hdr.type_of_loader = 0xff;
	params->hdr.cmd_line_ptr = COMMAND_LINE;
	snprintf((char *)vm->ram + COMMAND_LINE, 2048, "%s", command_line);
	params->e820_table[0] = (struct boot_e820_entry){ 0, LOW_RAM_END, E820_USABLE };
	params->e820_table[1] = (struct boot_e820_entry){ HIGH_RAM, RAM_SIZE - HIGH_RAM, E820_USABLE };
	params->e820_entries = 2;
}

static void handle_port(struct kvm_run *run)
{
	uint8_t *data = (uint8_t *)run + run->io.data_offset;

	if (run->io.direction == KVM_EXIT_IO_IN)
		memset(data, run->io.port == SERIAL_STATUS ? SERIAL_IDLE : 0, run->io.size);
	else if (run->io.port == SERIAL_DATA)
		putchar(*data);
}

int main(int argc, char **argv)
{
	struct vm vm;
	struct vcpu vcpu;
	struct kvm_pit_config pit = { .flags = KVM_PIT_SPEAKER_DUMMY };
	struct kvm_regs regs = { .rip = HIGH_RAM + ENTRY_64, .rsi = BOOT_PARAMS, .rflags = 2 };

	if (argc != 4)
		errx(2, "usage: tinyvmm BZIMAGE INITRD COMMAND_LINE");
	setvbuf(stdout, NULL, _IOLBF, 0);
	vm_init(&vm, RAM_SIZE);
	must(ioctl(vm.fd, KVM_CREATE_IRQCHIP, 0), "KVM_CREATE_IRQCHIP");
	must(ioctl(vm.fd, KVM_CREATE_PIT2, &pit), "KVM_CREATE_PIT2");
	load_linux(&vm, argv[1], argv[2], argv[3]);
	vcpu_init(&vcpu, &vm, 0, &regs);
	for (;;) {
		vcpu_run(&vcpu);
		if (vcpu.run->exit_reason == KVM_EXIT_IO)
			handle_port(vcpu.run);
		else if (vcpu.run->exit_reason != KVM_EXIT_MMIO)
			errx(1, "unexpected exit %u", vcpu.run->exit_reason);
	}
}
