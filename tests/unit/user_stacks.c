/* Which files a guest's user stacks are unwound with, and when its disks are read. Local programs stand in.
 */
#include "guest/unwind/user_stacks.h"

#include "guest/memory/page_digests.h"
#include "guest/memory/ram.h"
#include "guest/unwind/file_search.h"
#include "guest/vm/disk_order.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "tests/unit/lent_guest.h"

#include <errno.h>
#include <fcntl.h>

#define WITH_SYMBOLS "/proc/self/exe"
#define STRIPPED "/bin/true"

struct test_guest {
	struct lent_guest lent;
	struct symbol_sources sources;
	struct user_stacks *stacks;
	int spool;
	bool has_copies;
	unsigned disks_opened;
};

static struct error *open_locally(const struct file_source *source, const char *path, int *ret)
{
	*ret = g_str_equal(source->label, "disk:") ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	return *ret < 0 ? error_from_errno(ENOENT, "%s", path) : NULL;
}

static void free_source(struct file_source *source)
{
	g_free(source);
}

static struct file_source *local_files(bool has_files)
{
	static const struct file_source_methods methods = { .open = open_locally, .destroy = free_source };

	return g_memdup2(&(struct file_source){ &methods, has_files ? "disk:" : "empty:" },
			 sizeof(struct file_source));
}

static struct file_source *open_disks(void *context, int32_t pid)
{
	((struct test_guest *)context)->disks_opened++;
	return local_files(true);
}

static struct error *open_copies(void *context, int32_t pid, struct file_source **ret)
{
	*ret = local_files(((struct test_guest *)context)->has_copies);
	return NULL;
}

static void test_guest_init(struct test_guest *test, bool has_copies, bool disks_are_given, bool has_spool)
{
	*test = (struct test_guest){ .sources.disks = { open_disks, test, open_copies,
							.are_given = disks_are_given },
				     .spool = -1,
				     .has_copies = has_copies };
	lent_guest_init(&test->lent, &test->sources);
	if (has_spool)
		assert_null(io_spool_create(&test->spool));
	test->stacks = user_stacks_create(&test->lent.guest, test->spool);
}

static void test_guest_deinit(struct test_guest *test)
{
	user_stacks_destroy(test->stacks);
	lent_guest_deinit(&test->lent);
	fd_release(&test->spool);
}

static struct elf_file *read_elf(const char *path)
{
	SCOPED(fd_release) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct elf_file *elf = NULL;

	assert_null(elf_file_create(fd, &elf));
	return elf;
}

static struct guest_file *add_file(struct test_guest *test, const char *path)
{
	SCOPED(elf_file_release) struct elf_file *elf = read_elf(path);
	struct guest_file *file = user_stacks_add_file(test->stacks, path);

	file->build_id = elf->build_id;
	return file;
}

/* Returns the last word of the chain, or the one before if that is a number. */
static uint64_t sample_in(struct test_guest *test, struct guest_file *file)
{
	struct address_space *space = address_space_create(1);
	struct registers registers = { .known = 1ULL << REGISTER_PC, .values[REGISTER_PC] = 0x1100 };
	struct chain chain = { 0 };

	g_array_append_vals(space->maps, &(struct code_map){ 0x1000, 0x2000, 0, file }, 1);
	user_stacks_unwind(test->stacks, &(struct user_sample){ space, registers }, &chain);
	address_space_destroy(space);
	return chain.words[chain.count - 1 - !address_is_marker(chain.words[chain.count - 1])];
}

static bool opens_disks(const char *path, bool has_copies, bool are_given)
{
	SCOPED(test_guest_deinit) struct test_guest test;

	test_guest_init(&test, has_copies, are_given, true);
	struct guest_file *file = add_file(&test, path);
	bool waits = sample_in(&test, file) == CONTEXT_LATER;
	assert_false(user_stacks_advance(test.stacks));
	assert_int_equal(user_stacks_waiting(test.stacks), waits);
	assert_int_equal(test.disks_opened, 0);

	lender_rest(test.lent.lender, true);
	user_stacks_allow_disks(test.stacks);
	while (user_stacks_advance(test.stacks))
		continue;
	assert_int_equal(user_stacks_waiting(test.stacks), 0);
	assert_non_null(file->binary);
	return test.disks_opened;
}

TEST(an_earlier_copy_with_the_same_build_id_needs_no_disk)
{
	assert_true(opens_disks(WITH_SYMBOLS, false, false));
	assert_false(opens_disks(WITH_SYMBOLS, true, true));
}

TEST(a_stripped_file_that_is_at_hand_opens_only_disks_that_were_given)
{
	assert_false(opens_disks(STRIPPED, true, false));
	assert_true(opens_disks(STRIPPED, true, true));
}

TEST(disks_are_read_for_the_busiest_guest_first_and_for_one_at_a_time)
{
	struct vm_state vms[] = { { true, .waiting_stacks = 5 },
				  { true, .waiting_stacks = 9 },
				  { true, .waiting_stacks = 1 } };

	assert_int_equal(disk_order_next(vms, 3, false), 3);
	assert_int_equal(disk_order_next(vms, 3, true), 1);
	vms[1].holds_disks = true;
	assert_int_equal(disk_order_next(vms, 3, true), 3);
	vms[1] = (struct vm_state){ true };
	assert_int_equal(disk_order_next(vms, 3, true), 0);
}

TEST(a_stack_that_cannot_wait_for_its_file_is_cut_and_counted)
{
	SCOPED(test_guest_deinit) struct test_guest test;
	struct message result = { 0 };

	test_guest_init(&test, false, false, false);
	assert_int_equal(sample_in(&test, add_file(&test, WITH_SYMBOLS)), CONTEXT_CUT);
	const GByteArray *results = test.lent.guest.results;
	struct cursor cur = cursor_make(results->data, results->len, false);
	assert_true(message_next(&cur, &result));
	assert_int_equal(result.kind, RESULT_BACKLOG_DROP);
}

/* The guest's file has no build id, the copy's size, and in memory the page at @file_off with @change added.
 */
static bool accepts_copy(uint64_t file_off, uint8_t change)
{
	SCOPED(elf_file_release) struct elf_file *elf = read_elf(STRIPPED);
	SCOPED(file_source_release) struct file_source *root = local_files(true);
	struct guest_file *file = guest_file_create(1, STRIPPED);
	struct file_search search = { file, page_digests_create() };
	uint8_t page[GUEST_PAGE];

	memcpy(page, elf_rawfile(elf->elf, &file->size) + file_off, sizeof(page));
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

/* The file, padded to 100 MiB. */
static GBytes *read_padded(void *context, const struct guest_file *file)
{
	SCOPED(elf_file_release) struct elf_file *elf = read_elf(file->path);
	size_t size, padded_size = 100 << 20;
	const char *content = elf_rawfile(elf->elf, &size);

	return g_bytes_new_take(memcpy(g_malloc0(padded_size), content, size), padded_size);
}

TEST(ever_new_large_programs_take_bounded_memory_and_one_that_was_given_up_is_read_again)
{
	SCOPED(test_guest_deinit) struct test_guest test;
	const struct file_cache cache = { read_padded };
	struct guest_file *files[12];

	test_guest_init(&test, false, false, true);
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		size_t held = 0;
		files[i] = add_file(&test, STRIPPED);
		files[i]->cache = &cache;
		sample_in(&test, files[i]);
		for (size_t j = 0; j <= i; j++)
			held += files[j]->binary != NULL;
		assert_non_null(files[i]->binary);
		assert_in_range(held, 1, 4);
	}
	assert_null(files[0]->binary);
	sample_in(&test, files[0]);
	assert_non_null(files[0]->binary);
}

TEST(no_file_is_looked_for_long_after_sampling_has_ended)
{
	SCOPED(test_guest_deinit) struct test_guest test;

	test_guest_init(&test, true, false, true);
	struct guest_file *in_time = add_file(&test, STRIPPED), *late = add_file(&test, STRIPPED);
	user_stacks_hurry(test.stacks, 0);
	sample_in(&test, in_time);
	test.lent.link.now_ns = 6 * SECOND_NS;
	sample_in(&test, late);
	assert_non_null(in_time->binary);
	assert_string_equal(late->unresolved_reason, "the recording ended before /bin/true was read");
}

RUN_TESTS(
	cmocka_unit_test(an_earlier_copy_with_the_same_build_id_needs_no_disk),
	cmocka_unit_test(a_stripped_file_that_is_at_hand_opens_only_disks_that_were_given),
	cmocka_unit_test(disks_are_read_for_the_busiest_guest_first_and_for_one_at_a_time),
	cmocka_unit_test(a_stack_that_cannot_wait_for_its_file_is_cut_and_counted),
	cmocka_unit_test(without_a_build_id_a_copy_must_have_the_code_that_is_in_memory),
	cmocka_unit_test(ever_new_large_programs_take_bounded_memory_and_one_that_was_given_up_is_read_again),
	cmocka_unit_test(no_file_is_looked_for_long_after_sampling_has_ended))
