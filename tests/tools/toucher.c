/* Faults in each page of a variable with a value, of a zeroed one, and of anonymous memory. */
#include <stddef.h>
#include <sys/mman.h>

enum {
	PAGE = 4096,
	SIZE = 64 * PAGE,
};

static volatile char with_value[SIZE] __attribute__((aligned(PAGE))) = { 1 };
static volatile char zeroed[SIZE] __attribute__((aligned(PAGE)));

__attribute__((noinline)) static void touch(volatile char *memory)
{
	for (size_t at = 0; at < SIZE; at += PAGE)
		memory[at] = 2;
}

int main(void)
{
	touch(with_value);
	touch(zeroed);
	touch(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	return 0;
}
