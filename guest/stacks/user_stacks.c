#include "guest/stacks/user_stacks.h"

#include "guest/stacks/fetcher.h"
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

struct user_stacks {
	struct ledger *ledger;
	struct unwinder *unwinder;
	struct fetcher *fetcher;
	GHashTable *with_news; /* Files that have names to be written. */
	int backlog_fd;
	uint64_t backlog_size, waiting, last_number;
	GArray *ready; /* Places in the backlog. */
	uint8_t bytes[CAPTURE_PIECE_SIZE];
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
					fetcher_create(sources),
					g_hash_table_new(NULL, NULL),
					-1,
					.ready = g_array_new(FALSE, FALSE, sizeof(uint64_t)) };
	warnings_take(sources->warnings,
		      error_wrap(io_spool_create(&stacks->backlog_fd), "guests' user stacks will be cut"));
	return stacks;
}

void user_stacks_destroy(struct user_stacks *stacks)
{
	fetcher_destroy(stacks->fetcher);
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
		fetcher_request(lookup->stacks->fetcher, map->file, lookup->space->view);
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

static bool add_to_backlog(struct user_stacks *stacks, struct guest_file *needed, struct entry entry,
			   const struct stack_memory *memory)
{
	uint64_t start = entry.registers.values[entry.registers.known >> X86_SP & 1 ? X86_SP : X86_BP];
	const uint8_t *bytes = stacks->bytes;

	for (const struct stack_piece *piece = memory->pieces; piece < memory->pieces + memory->count;
	     piece++) {
		if (piece->address == start) {
			entry.address = start;
			entry.size = piece->size;
			bytes = piece->bytes;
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
	chain_add(chain, PERF_CONTEXT_GUEST_USER);
	chain_add(chain, registers->values[REGISTER_PC]);
	if (add_to_backlog(stacks, needed, (struct entry){ ++stacks->last_number, space, *registers },
			   memory)) {
		chain_add(chain, CONTEXT_LATER);
		chain_add(chain, stacks->last_number);
	} else {
		chain_add(chain, CONTEXT_CUT);
	}
}

static void retry(struct user_stacks *stacks, uint64_t place, struct note *chains)
{
	struct entry entry;
	struct chain chain;

	if (error_discard(io_read_at(stacks->backlog_fd, &entry, sizeof(entry), place)) ||
	    error_discard(io_read_at(stacks->backlog_fd, stacks->bytes, entry.size, place + sizeof(entry))))
		return;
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

static gboolean write_names(void *key, void *value, void *ledger)
{
	struct guest_file *file = key;

	ledger_write(ledger, TAKE(file->names));
	return TRUE;
}

void user_stacks_advance(struct user_stacks *stacks, bool recording_has_ended)
{
	SCOPED(note_release) struct note *chains = note_create(NOTE_CHAINS, HOST_PID, 0);

	if (recording_has_ended || stacks->backlog_size > PATIENT_SIZE)
		fetcher_release_disks(stacks->fetcher);
	for (struct guest_file *file; (file = fetcher_take(stacks->fetcher));
	     g_array_set_size(file->waiting, 0))
		g_array_append_vals(stacks->ready, file->waiting->data, file->waiting->len);
	for (int i = 0; i < RETRIES_AT_ONCE && stacks->ready->len; i++) {
		retry(stacks, g_array_index(stacks->ready, uint64_t, stacks->ready->len - 1), chains);
		g_array_set_size(stacks->ready, stacks->ready->len - 1);
	}
	if (chains->payload->len)
		ledger_write(stacks->ledger, TAKE(chains));
	if (!stacks->waiting && stacks->backlog_size && !ftruncate(stacks->backlog_fd, 0))
		stacks->backlog_size = 0;
	g_hash_table_foreach_remove(stacks->with_news, write_names, stacks->ledger);
}

bool user_stacks_are_idle(const struct user_stacks *stacks)
{
	return fetcher_is_idle(stacks->fetcher) && !stacks->ready->len;
}
