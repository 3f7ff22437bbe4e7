/*
 * usage: tinyvmm [--layout NAME] [--truth FILE] [--id ID] BZIMAGE INITRD COMMAND_LINE
 * Boots Linux with a serial console and no other device. It is linked statically at 0x400000, so its own
 * functions lie at the addresses of its guest's static programs: the case that can pass for a test program.
 *
 * --layout lays RAM out as another hypervisor does. --truth gets what the guest has left for it when it says
 * that it is ready. --id does nothing, but is how Firecracker is given its name.
 */
#include "vm.h"

#include <asm/bootparam.h>
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define GIB (1UL << 30)

enum {
	BOOT_PARAMS = 0x10000,
	COMMAND_LINE = 0x20000,
	LOW_RAM_END = 0x9f000,
	VIDEO_RAM = 0xa0000,
	KERNEL = 0x100000,
	TRUTH = 176 << 20,
	INITRD = 192 << 20,
	BOOT_RAM = 256 << 20,
	ENTRY_64 = 0x200,
	SERIAL_DATA = 0x3f8,
	SERIAL_STATUS = 0x3fd,
	SERIAL_IDLE = 0x60,
	E820_USABLE = 1,
};

/* The guest is told of only BOOT_RAM of the low RAM, and so keeps most of its data in the high. */
static const struct layout {
	const char *name;
	uint64_t low_size, high_start, high_size;
	enum {
		ONE_MAP,
		HIGH_FIRST, /* Two anonymous maps, the high RAM just below the low. Linux merges them. */
		MAP_FOR_EACH, /* Of one memfd, and the first MiB is two slots of its own. */
	} maps;
} layouts[] = {
	{ "plain", BOOT_RAM },
	{ "firecracker", 3 * GIB, 4 * GIB, 512 * MIB, HIGH_FIRST }, /* And Cloud Hypervisor. */
	{ "crosvm", 3328 * MIB, 4 * GIB, 512 * MIB, MAP_FOR_EACH },
	{ 0 },
};

static uint8_t *map(size_t size, int fd, uint64_t offset)
{
	uint8_t *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE,
		     MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd, (off_t)offset);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

/* Returns where the guest's address KERNEL is mapped, less KERNEL. */
static uint8_t *add_ram(struct vm *vm, const struct layout *layout)
{
	if (layout->maps != MAP_FOR_EACH) {
		uint8_t *high = map(layout->high_size + layout->low_size, -1, 0);
		vm_add_slot(vm, 0, high + layout->high_size, layout->low_size);
		if (layout->high_size)
			vm_add_slot(vm, layout->high_start, high, layout->high_size);
		return vm->ram;
	}
	int fd = must(memfd_create("guest", 0), "memfd_create");
	must(ftruncate(fd, (off_t)(layout->low_size + layout->high_size)), "ftruncate");
	vm_add_slot(vm, 0, map(VIDEO_RAM, fd, 0), VIDEO_RAM);
	vm_add_slot(vm, VIDEO_RAM, map(KERNEL - VIDEO_RAM, fd, VIDEO_RAM), KERNEL - VIDEO_RAM);
	uint8_t *rest = map(layout->low_size - KERNEL, fd, KERNEL);
	vm_add_slot(vm, KERNEL, rest, layout->low_size - KERNEL);
	vm_add_slot(vm, layout->high_start, map(layout->high_size, fd, layout->low_size), layout->high_size);
	return rest - KERNEL;
}

static size_t load(const char *path, off_t offset, void *to, size_t room)
{
	int fd = must(open(path, O_RDONLY), path);
	size_t size = must((int)pread(fd, to, room, offset), path);
	close(fd);
	return size;
}

static void load_linux(const struct vm *vm, uint8_t *ram, const struct layout *layout, char **files,
		       const char *command_line)
{
	struct boot_params *params = (struct boot_params *)(vm->ram + BOOT_PARAMS);

	load(files[0], offsetof(struct boot_params, hdr), &params->hdr, sizeof(params->hdr));
	load(files[0], (params->hdr.setup_sects + 1L) * 512, ram + KERNEL, TRUTH - KERNEL);
	params->hdr.ramdisk_size = load(files[1], 0, ram + INITRD, BOOT_RAM - INITRD);
	params->hdr.ramdisk_image = INITRD;
	params->hdr.type_of_loader = 0xff;
	params->hdr.cmd_line_ptr = COMMAND_LINE;
	snprintf((char *)vm->ram + COMMAND_LINE, 2048, "%s", command_line);
	params->e820_table[0] = (struct boot_e820_entry){ 0, LOW_RAM_END, E820_USABLE };
	params->e820_table[1] = (struct boot_e820_entry){ KERNEL, TRUTH - KERNEL, E820_USABLE };
	params->e820_table[2] = (struct boot_e820_entry){ INITRD, BOOT_RAM - INITRD, E820_USABLE };
	params->e820_table[3] =
		(struct boot_e820_entry){ layout->high_start, layout->high_size, E820_USABLE };
	params->e820_entries = layout->high_size ? 4 : 3;
}

/* The file is whole before the line is. */
static void save_if_ready(char byte, const char *path, const uint8_t *truth)
{
	static const char ready[] = "the guest is ready";
	static size_t matched;

	matched = byte == ready[matched] ? matched + 1 : 0;
	if (ready[matched])
		return;
	matched = 0;
	int fd = must(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), path);
	must((int)write(fd, truth, INITRD - TRUTH), path);
	close(fd);
}

static void handle_port(struct kvm_run *run, const char *truth_path, const uint8_t *ram)
{
	uint8_t *data = (uint8_t *)run + run->io.data_offset;

	if (run->io.direction == KVM_EXIT_IO_IN) {
		memset(data, run->io.port == SERIAL_STATUS ? SERIAL_IDLE : 0, run->io.size);
	} else if (run->io.port == SERIAL_DATA) {
		if (truth_path)
			save_if_ready((char)*data, truth_path, ram + TRUTH);
		putchar(*data);
	}
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "layout", 1, NULL, 'l' }, { "truth", 1, NULL, 't' }, { "id", 1, NULL, 'i' }, { 0 }
	};
	const struct layout *layout = layouts;
	const char *truth = NULL;
	struct vm vm;
	struct vcpu vcpu;
	struct kvm_pit_config pit = { .flags = KVM_PIT_SPEAKER_DUMMY };
	struct kvm_regs regs = { .rip = KERNEL + ENTRY_64, .rsi = BOOT_PARAMS, .rflags = 2 };
	char command_line[2048];

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		truth = option == 't' ? optarg : truth;
		while (option == 'l' && layout->name && strcmp(layout->name, optarg) != 0)
			layout++;
	}
	if (argc - optind != 3 || !layout->name)
		errx(2, "usage: tinyvmm [--layout firecracker|crosvm] [--truth FILE] BZIMAGE INITRD "
			"COMMAND_LINE");
	snprintf(command_line, sizeof(command_line), "%s %s=%d", argv[optind + 2],
		 truth ? "truth_at_mib" : "unused", TRUTH >> 20);
	setvbuf(stdout, NULL, _IOLBF, 0);
	vm_create(&vm);
	/* Linux makes its thunks against Indirect Target Selection only with this, which no emulator has. */
	vm.claims_auto_ibrs = strstr(command_line, "spectre_v2=eibrs");
	uint8_t *ram = add_ram(&vm, layout);
	must(ioctl(vm.fd, KVM_CREATE_IRQCHIP, 0), "KVM_CREATE_IRQCHIP");
	must(ioctl(vm.fd, KVM_CREATE_PIT2, &pit), "KVM_CREATE_PIT2");
	load_linux(&vm, ram, layout, argv + optind, command_line);
	vcpu_init(&vcpu, &vm, 0, &regs);
	for (;;) {
		vcpu_run(&vcpu);
		if (vcpu.run->exit_reason == KVM_EXIT_IO)
			handle_port(vcpu.run, truth, ram);
		else if (vcpu.run->exit_reason != KVM_EXIT_MMIO)
			errx(1, "unexpected exit %u", vcpu.run->exit_reason);
	}
}
