#include "guest/unwind/user_stacks.h"

#include "guest/arch/guest_arch.h"
#include "guest/capture/capture.h"
#include "guest/unwind/binary_resolver.h"
#include "host/arch/arch.h"
#include "host/base/clock.h"
#include "host/base/io.h"
#include "host/perfdata/notes/task_notes.h"

#define LAST_SEARCHES_NS (5 * SECOND_NS)

enum {
	MAX_SPOOL_SIZE = (1 << 30) - (1 << 20),
	RETRIES_AT_ONCE = 2000,
};

/* A stack in the spool. Its bytes follow it. */
struct spooled_stack {
	uint64_t number;
	struct address_space *space; /* One of those that are kept. */
	struct registers registers;
	uint64_t address, size;
};

struct user_stacks {
	struct guest *guest;
	struct unwinder *unwinder;
	struct binary_resolver *resolver;
	GPtrArray *files;
	GPtrArray *with_news; /* The files that have names to be given. */
	uint64_t last_search_ns;

	int spool_fd;
	uint64_t spool_size, waiting, last_number;
	GHashTable *kept_spaces; /* A share of each that a stack in the spool has. */
	GArray *ready; /* The offsets in the spool of the stacks whose file has come. */
	bool may_read_disks;
	uint8_t bytes[CAPTURE_SEGMENT_SIZE];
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
		.unwinder = unwinder_create(),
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
	unwinder_destroy(stacks->unwinder);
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

static struct code_place find_code(void *context, uint64_t address)
{
	struct code_lookup *lookup = context;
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
	bool had_news = file->names;
	struct code_place place = guest_file_visit(file, address - map->start + map->file_off);
	if (file->names && !had_news)
		g_ptr_array_add(lookup->stacks->with_news, file);
	return place;
}

/* Returns the file that the stack has to wait for, or NULL. */
static struct guest_file *try_unwinding(struct user_stacks *stacks, const struct address_space *space,
					const struct registers *registers, const struct stack_memory *memory,
					struct chain *chain)
{
	struct code_lookup lookup = { stacks, space };
	struct unwind_job job = {
		*registers, memory, find_code, &lookup, PERF_CONTEXT_GUEST_USER, .arch = arch_running()
	};

	if (binary_resolver_trim(stacks->resolver)) {
		unwinder_destroy(stacks->unwinder);
		stacks->unwinder = unwinder_create();
	}
	return unwind(stacks->unwinder, &job, chain) ? NULL : lookup.needed;
}

static bool add_to_spool(struct user_stacks *stacks, struct guest_file *needed, struct spooled_stack stack,
			 const struct stack_memory *memory)
{
	const struct guest_arch *arch = guest_arch_native();
	uint64_t start =
		stack.registers.values[stack.registers.known >> arch->sp_register & 1 ? arch->sp_register
										      : arch->fp_register];
	const uint8_t *bytes = stacks->bytes;

	for (const struct stack_segment *segment = memory->segments;
	     segment < memory->segments + memory->count; segment++) {
		if (segment->address == start) {
			stack.address = start;
			stack.size = segment->size;
			bytes = segment->bytes;
		}
	}
	if (stacks->spool_size > MAX_SPOOL_SIZE ||
	    lseek(stacks->spool_fd, (off_t)stacks->spool_size, SEEK_SET) < 0 ||
	    error_discard(io_spool_write(stacks->spool_fd, &stack, sizeof(stack))) ||
	    error_discard(io_write_all(stacks->spool_fd, bytes, stack.size)))
		return false;
	if (!g_hash_table_contains(stacks->kept_spaces, stack.space))
		g_hash_table_add(stacks->kept_spaces, address_space_share(stack.space));
	g_array_append_val(needed->waiting, stacks->spool_size);
	stacks->spool_size += sizeof(stack) + stack.size;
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

static void retry(struct user_stacks *stacks, uint64_t offset, struct note *chains)
{
	struct spooled_stack stack;
	struct chain chain;

	if (error_discard(io_read_at(stacks->spool_fd, &stack, sizeof(stack), offset)) ||
	    error_discard(io_read_at(stacks->spool_fd, stacks->bytes, stack.size, offset + sizeof(stack)))) {
		guest_put_result(stacks->guest, RESULT_BACKLOG_DROP, NULL, 0, NULL, 0);
		stacks->waiting--;
		return;
	}
	struct stack_memory memory = { 1, { { stack.address, stack.size, stacks->bytes } } };
	chain.count = 0;
	struct guest_file *needed = try_unwinding(stacks, stack.space, &stack.registers, &memory, &chain);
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
