/* What the recorder refuses a worker, which may have been taken over by its guest. */
#include "guest/worker/lent.h"
#include "tests/unit/lent_guest.h"

#include <errno.h>
#include <sys/mman.h>

enum {
	RAM_SIZE = 32 << 20
};

static enum ram_state read_word(struct lent_guest *lent, const void *address, uint64_t *ret)
{
	struct ram_source ram = lent_ram(&lent->link);

	*ret = 0;
	return ram.read(ram.context, (uintptr_t)address, ret, sizeof(*ret));
}

TEST(only_resident_pages_of_the_vm_s_ram_are_lent)
{
	uint8_t *guarded =
		mmap(NULL, RAM_SIZE + 2 * GUEST_PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *memory = guarded + GUEST_PAGE;
	SCOPED(lent_guest_deinit) struct lent_guest lent;
	SCOPED(guest_ram_release) struct guest_ram *ram = NULL;
	uint64_t secret = 42, word = guarded[GUEST_PAGE + RAM_SIZE];

	mprotect(memory, RAM_SIZE, PROT_READ | PROT_WRITE);
	madvise(memory, RAM_SIZE, MADV_NOHUGEPAGE);
	memory[0] = memory[RAM_SIZE - 1] = 7;
	lent_guest_init(&lent, &(struct symbol_sources){ 0 });
	assert_null(guest_ram_create(lent_ram(&lent.link), &ram));

	assert_int_equal(read_word(&lent, memory, &word), RAM_WHOLE);
	assert_int_equal(word, 7);
	assert_int_equal(read_word(&lent, memory + GUEST_PAGE, &word), RAM_PARTLY_ABSENT);
	assert_int_equal(read_word(&lent, memory + RAM_SIZE - 4, &word), RAM_UNREADABLE);
	assert_int_equal(read_word(&lent, &secret, &word), RAM_UNREADABLE);
	assert_int_equal(word, 0);
	munmap(guarded, RAM_SIZE + 2 * GUEST_PAGE);
}

static struct error *open_anything(const struct file_source *source, const char *path, int *ret)
{
	*ret = dup(STDIN_FILENO);
	return NULL;
}

static int refusal_of(struct lent_guest *lent, struct request request)
{
	SCOPED(error_release) struct error *err = link_ask(&lent->link, request, NULL);

	fd_release(&lent->link.last.fd);
	return err ? error_code(err) : 0;
}

static int refusal_of_file(struct lent_guest *lent, uint64_t origin, const char *path)
{
	return refusal_of(lent, (struct request){ ASK_FILE, { origin }, path, strlen(path) + 1 });
}

TEST(the_cache_lends_files_only_by_build_id)
{
	struct file_source cache = { &(struct file_source_methods){ .open = open_anything }, "cache" };
	struct symbol_sources sources = { .host.cache = &cache };
	SCOPED(lent_guest_deinit) struct lent_guest lent;

	lent_guest_init(&lent, &sources);
	assert_int_equal(refusal_of_file(&lent, FILES_BUILD_ID_CACHE, "/.build-id/ab/cdef/elf"), 0);
	assert_int_equal(refusal_of_file(&lent, FILES_BUILD_ID_CACHE, "/.build-id/ab/cdef/kallsyms"), EPERM);
	assert_int_equal(refusal_of_file(&lent, FILES_BUILD_ID_CACHE, "/.build-id/ab/../../usr/bin/app"),
			 EPERM);
	assert_int_equal(refusal_of(&lent, (struct request){ ASK_FILE, { FILES_BUILD_ID_CACHE }, "/.b", 3 }),
			 EPERM);
}

TEST(what_the_user_has_not_allowed_is_refused)
{
	SCOPED(lent_guest_deinit) struct lent_guest lent;

	lent_guest_init(&lent, &(struct symbol_sources){ 0 });
	lent.options.no_memory = true;
	lent.vm.identity.uuid = "a domain";
	assert_int_equal(refusal_of(&lent, (struct request){ ASK_RAM_SLOTS }), EPERM);
	assert_int_equal(refusal_of(&lent, (struct request){ ASK_RAM_BLOCKS }), EPERM);
	assert_int_equal(refusal_of(&lent, (struct request){ ASK_RAM, { 0, UINT64_MAX } }), EPERM);
	assert_int_equal(refusal_of(&lent, (struct request){ ASK_AGENT_READ }), EPERM);
	assert_int_equal(refusal_of(&lent, (struct request){ TELL_RESULTS + 1 }), EPERM);
	assert_int_equal(refusal_of_file(&lent, FILES_DISKS, "/bin/sh"), EPERM);
	assert_int_equal(refusal_of_file(&lent, FILE_ORIGINS, "/bin/sh"), EPERM);
}

RUN_TESTS(cmocka_unit_test(only_resident_pages_of_the_vm_s_ram_are_lent),
	  cmocka_unit_test(the_cache_lends_files_only_by_build_id),
	  cmocka_unit_test(what_the_user_has_not_allowed_is_refused))
