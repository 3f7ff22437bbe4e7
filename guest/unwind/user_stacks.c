#include "guest/unwind/user_stacks.h"

#include "guest/unwind/binary_resolver.h"
#include "host/base/io.h"
#include "host/machine/guest_tasks.h"

enum {
	PATIENT_SIZE = 256 << 20, /* Beyond it the disks are read even though the recording goes on. */
	MAX_BACKLOG_SIZE = 1 << 30,
	RETRIES_AT_ONCE = 2000,
};

/* The bytes of the stack follow it. */
struct entry {
	uint64_t number;
	struct known_space *space; /* A share. */
	struct registers registers;
	uint64_t address, size;
};

/* One in the backlog whose file has come. */
struct ready_stack {
	uint64_t place;
	int32_t vm;
};

struct user_stacks {
	struct ledger *ledger;
	struct unwinder *unwinder;
	struct binary_resolver *binary_resolver;
	GHashTable *with_news; /* Files that have names to be written. */
	int backlog_fd;
	uint64_t backlog_size, waiting, last_number;
	GArray *ready; /* struct ready_stack */
	bool reads_disks;
	uint8_t bytes[CAPTURE_SEGMENT_SIZE];
};

struct lookup {
	struct user_stacks *stacks;
	const struct known_space *space;
	struct guest_file *needed;
};

struct user_stacks *user_stacks_create(struct ledger *ledger, struct unwinder *unwinder,
				       const struct symbol_sources *sources)
{
	struct user_stacks *stacks = g_new(struct user_stacks, 1);

	*stacks = (struct user_stacks){ ledger,
					unwinder,
					binary_resolver_create(sources),
					g_hash_table_new(NULL, NULL),
					-1,
					.ready = g_array_new(FALSE, FALSE, sizeof(struct ready_stack)) };
	warnings_take(sources->warnings,
		      error_wrap(io_spool_create(&stacks->backlog_fd), "guests' user stacks will be cut"));
	return stacks;
}

void user_stacks_destroy(struct user_stacks *stacks)
{
	binary_resolver_destroy(stacks->binary_resolver);
	fd_release(&stacks->backlog_fd);
	g_hash_table_unref(stacks->with_news);
	g_array_unref(stacks->ready);
	g_free(stacks);
}

static struct code_place find_code(void *context, uint64_t address)
{
	struct lookup *lookup = context;
	const struct known_map *map = known_space_find(lookup->space, address);

	if (!map)
		return (struct code_place){ 0 };
	if (map->file->state == FILE_UNUSED)
		binary_resolver_request(lookup->stacks->binary_resolver, map->file, lookup->space->reader);
	if (map->file->state == FILE_SOUGHT) {
		lookup->needed = map->file;
		return (struct code_place){ .pending = true };
	}
	struct code_place place = guest_file_visit(map->file, address - map->area.start + map->area.file_off);
	if (map->file->names)
		g_hash_table_add(lookup->stacks->with_news, map->file);
	return place;
}

/* Returns the file that it has to wait for, or NULL. */
static struct guest_file *try_unwinding(struct user_stacks *stacks, const struct known_space *space,
					const struct registers *registers, const struct stack_memory *memory,
					struct chain *chain)
{
	struct lookup lookup = { stacks, space };
	struct unwind_job job = { *registers, memory, find_code, &lookup, PERF_CONTEXT_GUEST_USER };

	return unwind(stacks->unwinder, &job, chain) ? NULL : lookup.needed;
}

static void count_drop(struct user_stacks *stacks, int32_t vm)
{
	drop_tally_add(stacks->ledger->drops, (struct drop){ vm, DROP_BACKLOG, 1 });
}

static bool add_to_backlog(struct user_stacks *stacks, struct guest_file *needed, struct entry entry,
			   const struct stack_memory *memory)
{
	uint64_t start = entry.registers.values[entry.registers.known >> X86_SP & 1 ? X86_SP : X86_BP];
	const uint8_t *bytes = stacks->bytes;

	for (const struct stack_segment *segment = memory->segments;
	     segment < memory->segments + memory->count; segment++) {
		if (segment->address == start) {
			entry.address = start;
			entry.size = segment->size;
			bytes = segment->bytes;
		}
	}
	if (stacks->backlog_size > MAX_BACKLOG_SIZE ||
	    lseek(stacks->backlog_fd, (off_t)stacks->backlog_size, SEEK_SET) < 0 ||
	    error_discard(io_spool_write(stacks->backlog_fd, &entry, sizeof(entry))) ||
	    error_discard(io_write_all(stacks->backlog_fd, bytes, entry.size)))
		return false;
	known_space_share(entry.space);
	g_array_append_val(needed->waiting, stacks->backlog_size);
	stacks->backlog_size += sizeof(entry) + entry.size;
	stacks->waiting++;
	return true;
}

void user_stacks_unwind(struct user_stacks *stacks, struct known_space *space,
			const struct registers *registers, const struct stack_memory *memory,
			struct chain *chain)
{
	struct guest_file *needed = try_unwinding(stacks, space, registers, memory, chain);

	if (!needed)
		return;
	binary_resolver_count_stack(stacks->binary_resolver, needed->vm);
	chain_add(chain, PERF_CONTEXT_GUEST_USER);
	chain_add(chain, registers->values[REGISTER_PC]);
	if (add_to_backlog(stacks, needed, (struct entry){ ++stacks->last_number, space, *registers },
			   memory)) {
		chain_add(chain, CONTEXT_LATER);
		chain_add(chain, stacks->last_number);
	} else {
		chain_add(chain, CONTEXT_CUT);
		count_drop(stacks, needed->vm);
	}
}

static void retry(struct user_stacks *stacks, struct ready_stack stack, struct note *chains)
{
	uint64_t place = stack.place;
	struct entry entry;
	struct chain chain;

	if (error_discard(io_read_at(stacks->backlog_fd, &entry, sizeof(entry), place)) ||
	    error_discard(io_read_at(stacks->backlog_fd, stacks->bytes, entry.size, place + sizeof(entry)))) {
		count_drop(stacks, stack.vm);
		stacks->waiting--;
		return;
	}
	struct stack_memory memory = { 1, { { entry.address, entry.size, stacks->bytes } } };
	chain.count = 0;
	struct guest_file *needed = try_unwinding(stacks, entry.space, &entry.registers, &memory, &chain);
	if (needed) {
		g_array_append_val(needed->waiting, place);
		return;
	}
	/* The sample itself has the marker and the first address. */
	if (chain.count >= 2)
		guest_note_put_chain(chains, entry.number, chain.words + 2, chain.count - 2);
	known_space_destroy(entry.space);
	stacks->waiting--;
}

static void make_ready(struct user_stacks *stacks, struct guest_file *file)
{
	for (size_t i = 0; i < file->waiting->len; i++) {
		struct ready_stack stack = { g_array_index(file->waiting, uint64_t, i), file->vm };
		g_array_append_val(stacks->ready, stack);
	}
	g_array_set_size(file->waiting, 0);
}

static gboolean write_names(void *key, void *value, void *ledger)
{
	struct guest_file *file = key;

	ledger_write(ledger, TAKE(file->names));
	return TRUE;
}

void user_stacks_advance(struct user_stacks *stacks, bool recording_has_ended)
{
	SCOPED(note_release) struct note *chains = note_create(NOTE_CHAINS, HOST_PID, 0);

	for (struct guest_file *file; (file = binary_resolver_take(stacks->binary_resolver));)
		make_ready(stacks, file);
	for (int i = 0; i < RETRIES_AT_ONCE && stacks->ready->len; i++) {
		retry(stacks, g_array_index(stacks->ready, struct ready_stack, stacks->ready->len - 1),
		      chains);
		g_array_set_size(stacks->ready, stacks->ready->len - 1);
	}
	stacks->reads_disks |= recording_has_ended || stacks->backlog_size > PATIENT_SIZE;
	if (stacks->reads_disks && !stacks->ready->len) {
		binary_resolver_release_disks(stacks->binary_resolver);
		stacks->reads_disks = !binary_resolver_is_idle(stacks->binary_resolver);
	}
	if (chains->payload->len)
		ledger_write(stacks->ledger, TAKE(chains));
	if (!stacks->waiting && stacks->backlog_size && !ftruncate(stacks->backlog_fd, 0))
		stacks->backlog_size = 0;
	g_hash_table_foreach_remove(stacks->with_news, write_names, stacks->ledger);
}

bool user_stacks_are_idle(const struct user_stacks *stacks)
{
	return binary_resolver_is_idle(stacks->binary_resolver) && !stacks->ready->len;
}
