/*
 * A 32-bit program for QEMU's -kernel, with no operating system. Its command line ends in what it is to do:
 * "spin", "fault" with no handler, "paged" for the same with paging on, or "exit" as a failed kvm-unit-test
 * does.
 */
#include <stdint.h>

#define NOINLINE __attribute__((noinline))

enum {
	LARGE_WRITABLE_PAGE = 0x83
};

void multiboot_main(const uint32_t *information);

__asm__(".section .multiboot, \"a\"; .align 4; .long 0x1badb002, 0, -0x1badb002\n"
	".bss; .align 16; .skip 8192; stack_top:\n"
	".text; .globl _start; _start: mov $stack_top, %esp; lidt no_handlers; push %ebx; call "
	"multiboot_main; hlt\n"
	".data; no_handlers: .skip 6; .text");

static volatile uint32_t sink;
static uint32_t directory[1024] __attribute__((aligned(4096))) = { LARGE_WRITABLE_PAGE };

NOINLINE static void spin(void)
{
	for (;;)
		sink++; /* spins */
}

NOINLINE static void stumble(void)
{
	__asm__ volatile("ud2"); /* faults */
}

NOINLINE static void start_paging(void)
{
	__asm__ volatile("mov %0, %%cr3; mov %1, %%cr4; mov %2, %%cr0"
			 :
			 : "r"(directory), "r"(0x10), "r"(0x80000011));
}

NOINLINE static void fail(void)
{
	__asm__ volatile("out %0, $0xf4" : : "a"(1)); /* exits */
}

NOINLINE static void act(char letter)
{
	if (letter == 'p')
		start_paging();
	if (letter == 's')
		spin();
	if (letter == 'e')
		fail();
	stumble();
	sink++;
}

void multiboot_main(const uint32_t *information)
{
	const char *word = (const char *)(uintptr_t)information[4]; /* NOLINT(performance-no-int-to-ptr) */

	for (const char *at = word; *at; at++)
		word = *at == ' ' ? at + 1 : word;
	act(*word);
	sink++;
}
