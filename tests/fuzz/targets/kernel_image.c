/* Input: a vmlinux or a vmlinuz. Compressed modules go through the same code. */
#include "host/symbols/kernel/kernel_files.h"
#include "tests/fuzz/fuzz.h"

bool fuzz_one(const uint8_t *data, size_t size)
{
	SCOPED(fd_release) int fd = fuzz_file(data, size);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = NULL;

	if (error_discard(kernel_files_read_paths(&(struct kernel_paths){ .vmlinux = path }, &kernel)))
		return false;
	elf_file_bytes_at(kernel->image->file, kernel->text.start);
	binary_variables(kernel->image);
	return symtab_find(kernel->text.symbols, kernel->text.origin + 16, &(uint64_t){ 0 });
}
