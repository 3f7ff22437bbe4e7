/* When a guest's disks are read, and which copy of a file is accepted. This program stands in for the file.
 */
#include "guest/unwind/binary_resolver.h"
#include "guest/unwind/file_search.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>

#define WITH_SYMBOLS "/proc/self/exe"
#define STRIPPED "/bin/true"

struct fake_disks {
	GString *opened; /* The guests' pids. */
	bool has_copies;
};

static struct error *open_locally(const struct file_source *source, const char *path, int *ret)
{
	*ret = *source->label ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	return *ret < 0 ? error_from_errno(ENOENT, "%s", path) : NULL;
}

static void free_source(struct file_source *source)
{
	g_free(source);
}

static struct file_source *local_files(bool has_files)
{
	static const struct file_source_methods methods = { .open = open_locally, .destroy = free_source };

	return g_memdup2(&(struct file_source){ &methods, has_files ? "disk:" : "" },
			 sizeof(struct file_source));
}

static struct file_source *open_disks(void *context, int32_t pid)
{
	g_string_append_printf(((struct fake_disks *)context)->opened, "%d ", pid);
	return local_files(true);
}

static struct error *open_copies(void *context, int32_t pid, struct file_source **ret)
{
	*ret = local_files(((struct fake_disks *)context)->has_copies);
	return NULL;
}

static struct elf_file *read_elf(const char *path)
{
	SCOPED(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct elf_file *elf = NULL;

	assert_null(elf_file_create(fd, &elf));
	return elf;
}

/* The guests 1, 2 and 3 each run @path, and have 5, 9 and 1 stacks in it. */
static void assert_disks_opened(const char *path, bool has_copies, bool are_given, const char *expected)
{
	g_autoptr(GString) opened = g_string_new(NULL);
	struct fake_disks disks = { opened, has_copies };
	struct symbol_sources sources = { .disks = { open_disks, &disks, open_copies,
						     .are_given = are_given } };
	struct binary_resolver *binary_resolver = binary_resolver_create(&sources);
	SCOPED(elf_file_release) struct elf_file *elf = read_elf(path);
	static const int stacks[] = { 5, 9, 1 };
	size_t found = 0;

	for (int32_t vm = 1; vm <= 3; vm++) {
		struct guest_file *file = guest_file_create(1, vm, path);
		file->build_id = elf->build_id;
		binary_resolver_request(binary_resolver, file, NULL);
		for (int i = 0; i < stacks[vm - 1]; i++)
			binary_resolver_count_stack(binary_resolver, vm);
	}
	for (; !binary_resolver_is_idle(binary_resolver); g_usleep(1000)) {
		for (struct guest_file *file; (file = binary_resolver_take(binary_resolver));
		     guest_file_destroy(file))
			found += file->binary != NULL;
		binary_resolver_release_disks(binary_resolver);
	}
	binary_resolver_destroy(binary_resolver);
	assert_int_equal(found, 3);
	assert_string_equal(opened->str, expected);
}

TEST(disks_are_read_for_the_busiest_guest_first)
{
	assert_disks_opened(WITH_SYMBOLS, false, false, "2 1 3 ");
}

TEST(an_earlier_copy_with_the_same_build_id_needs_no_disk)
{
	assert_disks_opened(WITH_SYMBOLS, true, true, "");
}

TEST(a_stripped_file_that_is_at_hand_opens_only_disks_that_were_given)
{
	assert_disks_opened(STRIPPED, true, false, "");
	assert_disks_opened(STRIPPED, true, true, "2 1 3 ");
}

/* The guest's file has no build id, the copy's size, and in memory the page at @file_off with @change added.
 */
static bool accepts_copy(uint64_t file_off, uint8_t change)
{
	SCOPED(elf_file_release) struct elf_file *elf = read_elf(STRIPPED);
	SCOPED(file_source_release) struct file_source *root = local_files(true);
	struct guest_file *file = guest_file_create(1, 1, STRIPPED);
	struct file_search search = { file, page_digests_create() };
	uint8_t page[GUEST_PAGE];

	memcpy(page, elf_rawfile(elf->elf, &file->identity.size) + file_off, sizeof(page));
	page[100] += change;
	page_digests_add(search.digests, file_off, page, sizeof(page));
	file_search_look_in(&search, &(struct search_path){ root });
	file_search_finish(&search);
	bool accepted = file->binary;
	guest_file_destroy(file);
	return accepted;
}

TEST(without_a_build_id_a_copy_must_have_the_code_that_is_in_memory)
{
	SCOPED(elf_file_release) struct elf_file *elf = read_elf(STRIPPED);
	uint64_t code_off = elf->header.e_entry / GUEST_PAGE * GUEST_PAGE;

	assert_true(accepts_copy(code_off, 0));
	assert_false(accepts_copy(code_off, 1));
	assert_false(accepts_copy(0, 0));
}

RUN_TESTS(cmocka_unit_test(disks_are_read_for_the_busiest_guest_first),
	  cmocka_unit_test(an_earlier_copy_with_the_same_build_id_needs_no_disk),
	  cmocka_unit_test(a_stripped_file_that_is_at_hand_opens_only_disks_that_were_given),
	  cmocka_unit_test(without_a_build_id_a_copy_must_have_the_code_that_is_in_memory))
