/* A guest's kernel: the places of its symbols, its variables, modules and BPF programs, and its BTF. */
#include "host/symbols/kernel/kernel_files.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_kernel.h"

/* No name may break a line of the files that guestmount saves. */
static void check_files(struct linux_guest *guest)
{
	SCOPED(file_source_release) struct file_source *files = NULL;
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = kernel_symbols_create("input");

	g_assert_null(linux_guest_files(guest, &no_warnings, &files));
	g_assert_null(kernel_files_read_module_list(files, kernel));
	g_assert_cmpuint(kernel->strays.count, ==, 0);
}

static bool read_kernel(struct guest_ram *ram, struct link *keeper)
{
	SCOPED(linux_guest_release) struct linux_guest *running = NULL;
	SCOPED(kernel_symbols_release) struct kernel_symbols *kernel = NULL;
	SCOPED(linux_kernel_info_release) struct linux_kernel_info *info = NULL;

	if (error_discard(linux_guest_open(ram, keeper, &running)) ||
	    error_discard(linux_guest_symbols(running, &no_warnings, &kernel, &info)))
		return false;
	g_autoptr(GArray) programs = linux_guest_programs(running);
	const struct x86_unwind_tables *tables = info ? info->unwind_tables : NULL;
	linux_guest_poll(running);
	check_files(running);
	return info && tables->orc.tables->len == 2 && info->vdso && programs && programs->len &&
	       kernel->modules->len && kernel->text.build_id.size && kernel->release;
}

/* It is read twice, the second time with the findings of the first. */
bool fuzz_one(const uint8_t *data, size_t size)
{
	static struct fake_guest guest;
	SCOPED(fake_keeper_deinit) struct fake_keeper keeper = fake_keeper_make();
	struct fake_kernel kernel;

	if (!guest.ram)
		fake_kernel_init_guest(&guest);
	fuzz_fill(&kernel, sizeof(kernel), data, size);
	fake_kernel_lay_out(&guest, &kernel);
	bool is_sound = read_kernel(guest.ram, &keeper.link);
	g_assert_true(!keeper.writes || read_kernel(guest.ram, &keeper.link) == is_sound);
	return is_sound && keeper.writes;
}

void fuzz_write_seeds(const char *directory)
{
	struct fake_kernel kernel = fake_kernel_make();

	fuzz_add_seed(directory, "kernel", &kernel, sizeof(kernel));
}
