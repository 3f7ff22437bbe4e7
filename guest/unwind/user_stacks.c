#include "guest/unwind/user_stacks.h"

#include "guest/capture/capture.h"
#include "guest/unwind/binary_resolver.h"
#include "guest/unwind/program_unwinder.h"
#include "host/arch/address.h"
#include "host/arch/arch.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/perfdata/notes/task_notes.h"

#define LAST_SEARCHES_NS (5 * SECOND_NS)

enum {
	MAX_SPOOL_SIZE = (1 << 30) - (1 << 20),
	RETRIES_AT_ONCE = 2000,
};

/* A stack in the spool. The bytes of its segments follow it. */
struct spooled_stack {
	uint64_t number;
	struct address_space *space; /* One of those that are kept. */
	struct registers registers;
	struct stack_memory memory; /* Without the pointers. */
};

struct user_stacks {
	struct guest *guest;
	struct program_unwinder *unwinder;
	struct binary_resolver *resolver;
	GPtrArray *files;
	GPtrArray *with_news; /* The files that have names to be given. */
	uint64_t last_search_ns;

	int spool_fd;
	uint64_t spool_size, waiting, last_number;
	GHashTable *kept_spaces; /* A share of each that a stack in the spool has. */
	GArray *ready; /* The offsets in the spool of the stacks whose file has come. */
	bool may_read_disks;
	uint8_t bytes[CAPTURE_BYTES + CAPTURE_PAGE];
};

struct code_lookup {
	struct user_stacks *stacks;
	const struct address_space *space;
	struct guest_file *needed;
};

struct user_stacks *user_stacks_create(struct guest *guest, int spool_fd)
{
	struct user_stacks *stacks = g_new(struct user_stacks, 1);

	*stacks = (struct user_stacks){
		.guest = guest,
		.unwinder = program_unwinder_create(),
		.resolver = binary_resolver_create(guest),
		.files = g_ptr_array_new_with_free_func((GDestroyNotify)guest_file_destroy),
		.with_news = g_ptr_array_new(),
		.last_search_ns = UINT64_MAX,
		.spool_fd = spool_fd,
		.kept_spaces = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)address_space_destroy, NULL),
		.ready = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	return stacks;
}

void user_stacks_destroy(struct user_stacks *stacks)
{
	program_unwinder_destroy(stacks->unwinder);
	binary_resolver_destroy(stacks->resolver);
	g_hash_table_unref(stacks->kept_spaces);
	g_ptr_array_unref(stacks->files);
	g_ptr_array_unref(stacks->with_news);
	g_array_unref(stacks->ready);
	g_free(stacks);
}

struct guest_file *user_stacks_add_file(struct user_stacks *stacks, const char *path)
{
	struct guest_file *file = guest_file_create(stacks->files->len + 1, path);

	g_ptr_array_add(stacks->files, file);
	return file;
}

void user_stacks_hurry(struct user_stacks *stacks, uint64_t end_ns)
{
	stacks->last_search_ns = end_ns + LAST_SEARCHES_NS;
}

/* A guest that runs ever new programs must not keep the recorder from ending. */
static void search(struct user_stacks *stacks, struct guest_file *file)
{
	if (stacks->guest->link->now_ns < stacks->last_search_ns || stacks->may_read_disks) {
		binary_resolver_search(stacks->resolver, file);
		return;
	}
	file->state = FILE_SETTLED;
	if (!file->unresolved_reason)
		file->unresolved_reason =
			g_strdup_printf("the recording ended before %s was read", file->path);
}

static struct code_place look_up(struct code_lookup *lookup, uint64_t address, bool is_frame)
{
	const struct code_map *map = address_space_find(lookup->space, address);

	if (!map)
		return (struct code_place){ 0 };
	struct guest_file *file = map->file;
	if (file->state == FILE_UNUSED)
		search(lookup->stacks, file);
	if (file->state == FILE_AWAITS_DISKS) {
		lookup->needed = file;
		return (struct code_place){ .pending = true };
	}
	if (!is_frame)
		return guest_file_place(file, address - map->start + map->file_off);
	bool had_news = file->names;
	struct code_place place = guest_file_visit(file, address - map->start + map->file_off);
	if (file->names && !had_news)
		g_ptr_array_add(lookup->stacks->with_news, file);
	return place;
}

static struct code_place find_code(void *lookup, uint64_t address)
{
	return look_up(lookup, address, true);
}

static struct code_place peek_code(void *lookup, uint64_t address)
{
	return look_up(lookup, address, false);
}

/* Any of the process's files knows whether its kernel is still there. */
static bool read_word(void *context, uint64_t address, uint64_t *ret)
{
	const struct address_space *space = ((struct code_lookup *)context)->space;
	const struct file_cache *cache = g_array_index(space->maps, struct code_map, 0).file->cache;

	return cache && cache->read_word && cache->read_word(cache->context, space->key, address, ret);
}

/* Returns the file that the stack has to wait for, or NULL. */
static struct guest_file *try_unwinding(struct user_stacks *stacks, const struct address_space *space,
					const struct registers *registers, const struct stack_memory *memory,
					struct chain *chain)
{
	struct code_lookup lookup = { stacks, space };
	struct program_job job = { { *registers, memory, find_code, &lookup, PERF_CONTEXT_GUEST_USER,
				     .arch = arch_running() },
				   peek_code,
				   read_word,
				   space ? space->number : 0 };

	if (binary_resolver_trim(stacks->resolver)) {
		program_unwinder_destroy(stacks->unwinder);
		stacks->unwinder = program_unwinder_create();
	}
	return program_unwind(stacks->unwinder, &job, chain) ? NULL : lookup.needed;
}

bool user_stacks_try(struct user_stacks *stacks, const struct address_space *space,
		     const struct registers *registers, const struct stack_memory *memory,
		     struct chain *chain)
{
	return !try_unwinding(stacks, space, registers, memory, chain);
}

static bool add_to_spool(struct user_stacks *stacks, struct guest_file *needed, struct spooled_stack stack,
			 const struct stack_memory *memory)
{
	size_t size = 0;

	for (const struct stack_segment *segment = memory->segments;
	     segment < memory->segments + memory->count; segment++) {
		if (address_is_high(segment->address) || segment->size > sizeof(stacks->bytes) - size)
			continue;
		stack.memory.segments[stack.memory.count++] =
			(struct stack_segment){ segment->address, segment->size };
		memcpy(stacks->bytes + size, segment->bytes, segment->size);
		size += segment->size;
	}
	if (stacks->spool_size > MAX_SPOOL_SIZE ||
	    lseek(stacks->spool_fd, (off_t)stacks->spool_size, SEEK_SET) < 0 ||
	    error_discard(io_spool_write(stacks->spool_fd, &stack, sizeof(stack))) ||
	    error_discard(io_write_all(stacks->spool_fd, stacks->bytes, size)))
		return false;
	if (!g_hash_table_contains(stacks->kept_spaces, stack.space))
		g_hash_table_add(stacks->kept_spaces, address_space_share(stack.space));
	g_array_append_val(needed->waiting, stacks->spool_size);
	stacks->spool_size += sizeof(stack) + size;
	stacks->waiting++;
	return true;
}

void user_stacks_unwind(struct user_stacks *stacks, struct address_space *space,
			const struct registers *registers, const struct stack_memory *memory,
			struct chain *chain)
{
	struct guest_file *needed = try_unwinding(stacks, space, registers, memory, chain);

	if (!needed)
		return;
	chain_add(chain, PERF_CONTEXT_GUEST_USER);
	chain_add(chain, registers->values[REGISTER_PC]);
	if (add_to_spool(stacks, needed, (struct spooled_stack){ ++stacks->last_number, space, *registers },
			 memory)) {
		chain_add(chain, CONTEXT_LATER);
		chain_add(chain, stacks->last_number);
	} else {
		chain_add(chain, CONTEXT_CUT);
		guest_put_result(stacks->guest, RESULT_BACKLOG_DROP, NULL, 0, NULL, 0);
	}
}

static struct error *read_spooled(struct user_stacks *stacks, uint64_t offset, struct spooled_stack *ret)
{
	size_t size = 0;

	TRY(io_read_at(stacks->spool_fd, ret, sizeof(*ret), offset));
	for (size_t i = 0; i < ret->memory.count; size += ret->memory.segments[i++].size)
		ret->memory.segments[i].bytes = stacks->bytes + size;
	return io_read_at(stacks->spool_fd, stacks->bytes, size, offset + sizeof(*ret));
}

static void retry(struct user_stacks *stacks, uint64_t offset, struct note *chains)
{
	struct spooled_stack stack;
	struct chain chain;

	if (error_discard(read_spooled(stacks, offset, &stack))) {
		guest_put_result(stacks->guest, RESULT_BACKLOG_DROP, NULL, 0, NULL, 0);
		stacks->waiting--;
		return;
	}
	chain.count = 0;
	struct guest_file *needed =
		try_unwinding(stacks, stack.space, &stack.registers, &stack.memory, &chain);
	if (needed) {
		g_array_append_val(needed->waiting, offset);
		return;
	}
	/* The sample itself has the marker and the first address. */
	if (chain.count >= 2)
		guest_note_put_chain(chains, stack.number, chain.words + 2, chain.count - 2);
	stacks->waiting--;
}

uint64_t user_stacks_waiting(const struct user_stacks *stacks)
{
	return stacks->waiting;
}

void user_stacks_allow_disks(struct user_stacks *stacks)
{
	stacks->may_read_disks = true;
}

static void read_from_disks(struct user_stacks *stacks)
{
	SCOPED(note_release) struct note *chains = note_create(NOTE_CHAINS, OWN_VM, 0);
	GArray *ready = stacks->ready;
	struct guest_file *file = ready->len ? NULL : binary_resolver_search_disks(stacks->resolver);

	if (file) {
		g_array_append_vals(ready, file->waiting->data, file->waiting->len);
		g_array_set_size(file->waiting, 0);
	}
	for (int i = 0; i < RETRIES_AT_ONCE && ready->len; i++) {
		retry(stacks, g_array_index(ready, uint64_t, ready->len - 1), chains);
		g_array_set_size(ready, ready->len - 1);
	}
	if (chains->payload->len)
		guest_put_note(stacks->guest, TAKE(chains));
	stacks->may_read_disks = stacks->waiting;
	if (!stacks->waiting && !ftruncate(stacks->spool_fd, 0)) {
		stacks->spool_size = 0;
		g_hash_table_remove_all(stacks->kept_spaces);
	}
}

bool user_stacks_advance(struct user_stacks *stacks)
{
	if (stacks->may_read_disks)
		read_from_disks(stacks);
	for (size_t i = 0; i < stacks->with_news->len; i++)
		guest_put_note(stacks->guest,
			       TAKE(((struct guest_file *)stacks->with_news->pdata[i])->names));
	g_ptr_array_set_size(stacks->with_news, 0);
	return stacks->may_read_disks;
}
