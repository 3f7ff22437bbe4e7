/*
 * A KVM test program whose guest exits in known ways, or fails at a line that a comment marks.
 *
 *   exiter count N    Makes 3N writes and N reads of a port, 2N writes and N reads of MMIO, 4N reads of an
 *                     MSR and N halts, each from a function of its own. The hypervisor works a while on each
 *                     write of the port.
 *   exiter storm N    Writes to another port N times, then fails an assertion.
 *   exiter nap N      Waits N times for a timer of 5 ms, halted in KVM.
 *   exiter assert | undefined | fault | spin
 */
#include "vm.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define GUEST_CODE __attribute__((noinline, no_stack_protector))

enum {
	RAM_SIZE = 16 << 20,
	DEVICE = 0x2000000, /* Mapped, with no RAM behind it. */
	WORK_PORT = 0x510,
	CHEAP_PORT = 0x511,
	DONE_PORT = 0x600,
	FAILED_PORT = 0x601,
	TSC_ADJUST = 0x3b,
	APIC_BASE = 0x1b,
	X2APIC_SPURIOUS = 0x80f,
	X2APIC_TIMER = 0x832,
	X2APIC_TIMER_COUNT = 0x838,
	X2APIC_TIMER_DIVIDER = 0x83e,
	TIMER_VECTOR = 32,
	TIMER_REPEATS = 1 << 17,
	TABLES = 0x8000,
};

extern const char program_start[] __asm__("__executable_start"), program_text_end[] __asm__("etext");

/* A macro, so that the line of each use is that of its instruction. */
#define OUT(port) __asm__ volatile("outb %%al, %%dx" : : "d"(port), "a"(0))
#define AT(address) ((volatile uint32_t *)(address)) /* NOLINT(performance-no-int-to-ptr) */

GUEST_CODE static void write_port(void)
{
	OUT(WORK_PORT);
}

GUEST_CODE static void read_port(void)
{
	__asm__ volatile("inb %%dx, %%al" : : "d"(CHEAP_PORT) : "rax");
}

GUEST_CODE static void write_device(void)
{
	*AT(DEVICE) = 1;
}

GUEST_CODE static void read_device(void)
{
	(void)*AT(DEVICE + 8);
}

GUEST_CODE static void read_msr(void)
{
	__asm__ volatile("rdmsr" : : "c"(TSC_ADJUST) : "rax", "rdx");
}

GUEST_CODE static void write_msr(uint32_t number, uint32_t value)
{
	__asm__ volatile("wrmsr" : : "c"(number), "a"(value), "d"(0));
}

GUEST_CODE static void halt(void)
{
	__asm__ volatile("hlt");
}

GUEST_CODE static void guest_count(long count)
{
	for (long i = 0; i < 4 * count; i++) {
		if (i < 3 * count)
			write_port();
		if (i < 2 * count)
			write_device();
		read_msr();
		if (i >= count)
			continue;
		read_port();
		read_device();
		halt();
	}
	OUT(DONE_PORT);
}

GUEST_CODE static void report_failure(void)
{
	OUT(FAILED_PORT); /* reports */
}

GUEST_CODE static void check(long value)
{
	if (value != -1)
		report_failure(); /* asserts */
	OUT(DONE_PORT);
}

GUEST_CODE static void guest_storm(long count)
{
	for (long i = 0; i < count; i++)
		OUT(CHEAP_PORT);
	check(count);
	halt();
}

GUEST_CODE static void guest_undefined(long count)
{
	__asm__ volatile("ud2"); /* undefined */
}

GUEST_CODE static void stumble(void)
{
	*AT(0x7deadb000) = 1; /* faults */
}

GUEST_CODE static void guest_fault(long count)
{
	stumble();
	halt();
}

GUEST_CODE static void guest_spin(long count)
{
	__asm__ volatile("1: jmp 1b"); /* spins */
}

/* It ends the interrupt itself, and the timer repeats, so one that comes just before a halt is no hang. */
void on_timer(void);
__asm__("on_timer: push %rax; push %rcx; push %rdx\n"
	"mov $0x80b, %ecx; xor %eax, %eax; xor %edx, %edx; wrmsr\n" /* X2APIC_EOI */
	"pop %rdx; pop %rcx; pop %rax; iretq");

/* An interrupt needs a gate, and a table with the segments that it returns to. */
GUEST_CODE static void guest_nap(long count)
{
	struct __attribute__((packed)) {
		uint16_t limit;
		uint64_t base;
	} tables = { 4095, TABLES };
	volatile uint32_t *gate = AT(TABLES + 16UL * TIMER_VECTOR);

	AT(TABLES)[5] = 0x209b00;
	AT(TABLES)[7] = 0x9300;
	gate[0] = 0x100000 | ((uintptr_t)on_timer & 0xffff);
	gate[1] = ((uintptr_t)on_timer & 0xffff0000) | 0x8e00;
	__asm__ volatile("lgdt %0; lidt %0" : : "m"(tables));
	write_msr(APIC_BASE, 0xfee00d00);
	write_msr(X2APIC_SPURIOUS, 0x1ff);
	write_msr(X2APIC_TIMER, TIMER_VECTOR | TIMER_REPEATS);
	write_msr(X2APIC_TIMER_DIVIDER, 0xb);
	for (long i = 0; i < count; i++) {
		write_msr(X2APIC_TIMER_COUNT, 5000000);
		__asm__ volatile("sti; hlt; cli");
	}
	OUT(DONE_PORT);
}

__attribute__((noinline)) static void serve_port(void)
{
	for (volatile int i = 0; i < 100000; i++)
		continue;
}

static int run(const struct vcpu *vcpu)
{
	for (const struct kvm_run *state = vcpu->run;;) {
		vcpu_run(vcpu);
		int port = state->exit_reason == KVM_EXIT_IO ? state->io.port : 0;
		if (port == WORK_PORT)
			serve_port();
		if (port == DONE_PORT)
			return 0;
		if (port == FAILED_PORT || state->exit_reason == KVM_EXIT_SHUTDOWN ||
		    state->exit_reason == KVM_EXIT_INTERNAL_ERROR)
			errx(1, "the guest failed");
	}
}

int main(int argc, char **argv)
{
	static const struct mode {
		const char *name;
		void (*guest)(long count);
	} modes[] = { { "count", guest_count },	 { "storm", guest_storm },
		      { "assert", guest_storm }, { "undefined", guest_undefined },
		      { "fault", guest_fault },	 { "spin", guest_spin },
		      { "nap", guest_nap },	 { 0 } };
	const struct mode *mode = modes;
	struct vm vm;
	struct vcpu vcpu;

	while (argc > 1 && mode->name && strcmp(mode->name, argv[1]) != 0)
		mode++;
	if (argc < 2 || !mode->name)
		errx(2, "usage: exiter count|storm|nap N, or exiter assert|undefined|fault|spin");
	vm_init(&vm, RAM_SIZE);
	if (mode->guest == guest_nap)
		must(ioctl(vm.fd, KVM_CREATE_IRQCHIP, 0), "KVM_CREATE_IRQCHIP");
	memcpy(vm.ram + (uintptr_t)program_start, program_start,
	       (uintptr_t)program_text_end - (uintptr_t)program_start);
	vcpu_init(&vcpu, &vm, 0,
		  &(struct kvm_regs){ .rip = (uintptr_t)mode->guest,
				      .rdi = argc > 2 ? strtoul(argv[2], NULL, 10) : 0,
				      .rsp = RAM_SIZE - 8,
				      .rflags = mode->guest == guest_nap ? 2 : INTERRUPTS_ON });
	return run(&vcpu);
}
