#include "guest/unwind/user_stacks.h"

#include "guest/runtimes/interleave.h"
#include "guest/unwind/binary_resolver.h"
#include "guest/unwind/program_unwinder.h"
#include "guest/unwind/sampled_code.h"
#include "guest/unwind/spool.h"
#include "host/arch/arch.h"
#include "host/base/clock.h"
#include "host/perfdata/notes/task_notes.h"

#define LAST_SEARCHES_NS (5 * SECOND_NS)

enum {
	RETRIES_AT_ONCE = 200
};

struct user_stacks {
	struct guest *guest;
	struct program_unwinder *unwinder;
	struct binary_resolver *resolver;
	GPtrArray *files;
	GPtrArray *with_news; /* The files that have names to be given. */
	struct sampled_code *code;
	uint64_t last_search_ns;

	struct spool *spool;
	uint64_t waiting, last_number;
	GArray *ready; /* The offsets in the spool of the stacks whose file has come. */
	bool may_read_disks;
};

struct code_lookup {
	struct user_stacks *stacks;
	const struct user_sample *sample;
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
		.code = sampled_code_create(),
		.spool = spool_create(spool_fd),
		.ready = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	return stacks;
}

void user_stacks_destroy(struct user_stacks *stacks)
{
	program_unwinder_destroy(stacks->unwinder);
	binary_resolver_destroy(stacks->resolver);
	spool_destroy(stacks->spool);
	sampled_code_destroy(stacks->code);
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
static bool has_time(const struct user_stacks *stacks)
{
	return stacks->guest->link->now_ns < stacks->last_search_ns || stacks->may_read_disks;
}

static void search(struct user_stacks *stacks, struct guest_file *file)
{
	if (has_time(stacks)) {
		binary_resolver_search(stacks->resolver, file);
		return;
	}
	file->state = FILE_SETTLED;
	if (!file->unresolved_reason)
		file->unresolved_reason =
			g_strdup_printf("the recording ended before %s was read", file->path);
}

static struct code_place visit_file(struct user_stacks *stacks, struct guest_file *file, uint64_t file_off)
{
	bool had_news = file->names || file->lines;
	struct code_place place = guest_file_visit(file, file_off);

	if ((file->names || file->lines) && !had_news)
		g_ptr_array_add(stacks->with_news, file);
	return place;
}

/* A JIT lists some code that lies in its own file too, such as V8's builtins. */
static struct code_place look_up(struct code_lookup *lookup, uint64_t address, bool is_frame)
{
	struct user_stacks *stacks = lookup->stacks;
	const struct user_sample *sample = lookup->sample;
	const struct code_map *map = address_space_find(sample->space, address);

	if (!map)
		return (struct code_place){ 0 };
	struct guest_file *file = map->file;
	if (file->state == FILE_UNUSED)
		search(stacks, file);
	if (file->state != FILE_SETTLED && !stacks->guest->options.is_live) {
		lookup->needed = file;
		return (struct code_place){ .pending = true };
	}
	if (!is_frame)
		return guest_file_place(file, address - map->start + map->file_off);
	struct code_place place = visit_file(stacks, file, address - map->start + map->file_off);
	if (sample->time_ns &&
	    (!place.binary || !symtab_find(place.binary->symbols, place.address, &(uint64_t){ 0 })))
		place.runtime_address =
			runtimes_name_code(stacks->guest->runtimes, sample->space, address, sample->time_ns);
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

static bool read_word(void *lookup, uint64_t address, uint64_t *ret)
{
	return address_space_read(((struct code_lookup *)lookup)->sample->space, address, ret, sizeof(*ret));
}

/* It remembers what it has met, and so must go when a file gains or loses its binary. */
static void renew_unwinder(struct user_stacks *stacks)
{
	program_unwinder_destroy(stacks->unwinder);
	stacks->unwinder = program_unwinder_create();
}

/* Returns the file that the stack has to wait for, or NULL. */
static struct guest_file *try_unwinding(struct user_stacks *stacks, const struct user_sample *sample,
					struct chain *chain)
{
	struct code_lookup lookup = { stacks, sample };
	struct interleaver interleaver;
	struct program_job job = { { sample->registers, &sample->memory, find_code, &lookup,
				     PERF_CONTEXT_GUEST_USER, .arch = arch_running(),
				     .trace = sample->frame_count ? &interleaver.trace : NULL,
				     .address_bits = sample->space ? sample->space->address_bits : 0 },
				   peek_code,
				   read_word,
				   sample->space ? sample->space->number : 0 };

	if (binary_resolver_trim(stacks->resolver))
		renew_unwinder(stacks);
	interleaver_init(&interleaver, sample->frames, sample->frame_count, chain);
	if (!program_unwind(stacks->unwinder, &job, chain))
		return lookup.needed;
	interleaver_finish(&interleaver);
	uint64_t pc = sample->registers.values[REGISTER_PC];
	const struct code_map *map = sample->is_in_program ? address_space_find(sample->space, pc) : NULL;
	if (map)
		sampled_code_count(stacks->code, map->file, pc - map->start + map->file_off);
	return NULL;
}

bool user_stacks_try(struct user_stacks *stacks, const struct user_sample *sample, struct chain *chain)
{
	return !try_unwinding(stacks, sample, chain);
}

void user_stacks_unwind(struct user_stacks *stacks, const struct user_sample *sample, struct chain *chain)
{
	struct guest_file *needed = try_unwinding(stacks, sample, chain);

	if (!needed)
		return;
	chain_add(chain, PERF_CONTEXT_GUEST_USER);
	chain_add(chain, sample->registers.values[REGISTER_PC]);
	if (spool_add(stacks->spool, ++stacks->last_number, sample, needed->waiting)) {
		stacks->waiting++;
		chain_add(chain, CONTEXT_LATER);
		chain_add(chain, stacks->last_number);
	} else {
		chain_add(chain, CONTEXT_CUT);
		guest_put_result(stacks->guest, RESULT_BACKLOG_DROP, NULL, 0, NULL, 0);
	}
}

static void retry(struct user_stacks *stacks, uint64_t offset, struct note *chains)
{
	struct user_sample sample;
	struct chain chain;
	uint64_t number;

	if (error_discard(spool_read(stacks->spool, offset, &number, &sample))) {
		guest_put_result(stacks->guest, RESULT_BACKLOG_DROP, NULL, 0, NULL, 0);
		stacks->waiting--;
		return;
	}
	chain.count = 0;
	struct guest_file *needed = try_unwinding(stacks, &sample, &chain);
	if (needed) {
		g_array_append_val(needed->waiting, offset);
		return;
	}
	/* The sample itself has the marker and the first address. */
	if (chain.count >= 2)
		guest_note_put_chain(chains, number, chain.words + 2, chain.count - 2);
	stacks->waiting--;
}

void user_stacks_poll(struct user_stacks *stacks)
{
	if (stacks->guest->options.is_live && binary_resolver_take_fetched(stacks->resolver))
		renew_unwinder(stacks);
}

uint64_t user_stacks_waiting(const struct user_stacks *stacks)
{
	return stacks->waiting;
}

void user_stacks_allow_disks(struct user_stacks *stacks)
{
	stacks->may_read_disks = true;
}

/* The file whose search has ended with this step, or NULL. */
static struct guest_file *search_on(struct user_stacks *stacks)
{
	if (binary_resolver_is_reading(stacks->resolver))
		return binary_resolver_read_on(stacks->resolver, has_time(stacks));
	return stacks->may_read_disks ? binary_resolver_search_disks(stacks->resolver) : NULL;
}

static void finish_waiting_stacks(struct user_stacks *stacks)
{
	SCOPED(note_release) struct note *chains = note_create(NOTE_CHAINS, OWN_VM, 0);
	GArray *ready = stacks->ready;
	struct guest_file *file = ready->len ? NULL : search_on(stacks);

	if (file && file->state == FILE_SETTLED) {
		g_array_append_vals(ready, file->waiting->data, file->waiting->len);
		g_array_set_size(file->waiting, 0);
	}
	if (file && stacks->guest->options.is_live)
		renew_unwinder(stacks);
	for (int i = 0; i < RETRIES_AT_ONCE && ready->len; i++) {
		retry(stacks, g_array_index(ready, uint64_t, ready->len - 1), chains);
		g_array_set_size(ready, ready->len - 1);
	}
	if (chains->payload->len)
		guest_put_note(stacks->guest, TAKE(chains));
	stacks->may_read_disks &= stacks->waiting > 0;
	if (!stacks->waiting)
		spool_clear(stacks->spool);
}

static bool has_work(const struct user_stacks *stacks)
{
	return stacks->may_read_disks || stacks->ready->len || binary_resolver_is_reading(stacks->resolver);
}

bool user_stacks_advance(struct user_stacks *stacks)
{
	if (has_work(stacks))
		finish_waiting_stacks(stacks);
	for (size_t i = 0; i < stacks->with_news->len; i++) {
		struct guest_file *file = stacks->with_news->pdata[i];
		if (file->names)
			guest_put_note(stacks->guest, TAKE(file->names));
		if (file->lines)
			guest_put_note(stacks->guest, TAKE(file->lines));
	}
	g_ptr_array_set_size(stacks->with_news, 0);
	if (stacks->last_search_ns != UINT64_MAX && !stacks->waiting)
		sampled_code_give(stacks->code, stacks->guest);
	return has_work(stacks);
}
