#include "guest/runtimes/runtimes.h"

#include "guest/runtimes/hotspot.h"
#include "guest/runtimes/jit_file.h"
#include "guest/runtimes/python_code.h"
#include "guest/runtimes/python_frames.h"
#include "host/base/clock.h"

#define FIRST_REST_NS (SECOND_NS / 50)
#define PROOF_NS SECOND_NS /* No JIT frees code and uses its place again within this time of running it. */

enum {
	PYTHON_TRIES = 8, /* With twice the rest after each. */
	REST_FACTOR = 50, /* The search for a map that is not there takes a fiftieth of the time at most. */
	MAX_TABLES_SIZE = 128 << 20,
};

struct process_runtimes {
	uint32_t space_number; /* Its maps were last looked through when it had this space, */
	size_t map_count; /* and so many. */

	struct code_map python_map; /* Its file is NULL if it has none. */
	struct python_process python;
	const struct python_layout *layout; /* NULL until the interpreter is found. */
	int python_tries;
	uint64_t next_python_ns;

	bool has_jit, has_hotspot;
	uint64_t next_search_ns;
	struct jit_file jit;
	const char *jit_path; /* It stays when the file goes. */
	GList link; /* Its data is set while it is among those with a table. */
};

struct runtimes {
	struct guest *guest;
	struct runtime_names *names;
	struct python_codes *codes;
	GHashTable *python_places; /* By file. */
	struct python_process pythons[MOST_PYTHONS];
	size_t next_python;
	bool has_new_pythons;
	GQueue jits; /* A share of each process with a table. The last was sampled last. */
	size_t tables_size;
};

struct runtimes *runtimes_create(struct guest *guest)
{
	struct runtimes *runtimes = g_new0(struct runtimes, 1);

	runtimes->guest = guest;
	runtimes->names = runtime_names_create(guest);
	runtimes->codes = python_codes_create(runtimes->names);
	runtimes->python_places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return runtimes;
}

struct process_runtimes *process_runtimes_share(struct process_runtimes *process)
{
	return process ? g_rc_box_acquire(process) : NULL;
}

void process_runtimes_destroy(struct process_runtimes *process)
{
	if (process)
		g_rc_box_release(process);
}

static size_t size_of_table(const struct process_runtimes *process)
{
	return process->jit.table ? jit_table_size(process->jit.table) : 0;
}

static void forget_oldest_table(struct runtimes *runtimes)
{
	struct process_runtimes *process = g_queue_pop_head_link(&runtimes->jits)->data;

	runtimes->tables_size -= size_of_table(process);
	jit_file_forget(&process->jit);
	process->link.data = NULL;
	process_runtimes_destroy(process);
}

void runtimes_destroy(struct runtimes *runtimes)
{
	while (runtimes->jits.length)
		forget_oldest_table(runtimes);
	g_hash_table_unref(runtimes->python_places);
	python_codes_destroy(runtimes->codes);
	runtime_names_destroy(runtimes->names);
	g_free(runtimes);
}

/* A library of Python's counts before a program, which is then only its main(). */
static void look_through_maps(struct process_runtimes *process, const struct address_space *space)
{
	process->space_number = space->number;
	process->map_count = space->maps->len;
	for (size_t i = 0; i < space->maps->len; i++) {
		const struct code_map *map = &g_array_index(space->maps, struct code_map, i);
		const struct guest_file *file = map->file, *python = process->python_map.file;
		const char *name = strrchr(file->path, '/');
		if (python_may_be_in(file) && (!python || file->data_size >= python->data_size))
			process->python_map = *map;
		process->has_hotspot |= hotspot_is_in(file);
		process->has_jit |= !file->size || g_str_has_prefix(file->path, "/memfd:");
		if (name && jit_dump_has_name(name + 1) && file->cache && file->cache->stat &&
		    !process->jit.table)
			process->jit = (struct jit_file){ file, true };
	}
}

static void find_python(struct runtimes *runtimes, const struct address_space *space,
			const struct capture *capture)
{
	struct process_runtimes *process = space->runtimes;
	const struct code_map *map = &process->python_map;
	struct python_place *place = g_hash_table_lookup(runtimes->python_places, map->file), found;

	if (!place && capture->time_ns >= process->next_python_ns && process->python_tries < PYTHON_TRIES) {
		if (python_locate(space, map, &found))
			g_hash_table_insert(runtimes->python_places, map->file,
					    place = g_memdup2(&found, sizeof(found)));
		process->next_python_ns =
			runtimes->guest->link->now_ns + (FIRST_REST_NS << process->python_tries++);
		if (!place && process->python_tries == PYTHON_TRIES)
			warnings_add(&runtimes->guest->warnings,
				     "the stacks of %s lack Python's frames, which are read only "
				     "from " PYTHON_VERSIONS,
				     map->file->path);
	}
	if (!place)
		return;
	process->layout = place->layout;
	process->python = (struct python_process){ capture->task.mm_start_stack,
						   map->start - map->file_off + place->threads,
						   place->layout->offsets };
}

static void tell_of_python(struct runtimes *runtimes, const struct python_process *python)
{
	size_t index = 0;

	while (index < MOST_PYTHONS && runtimes->pythons[index].start_stack != python->start_stack)
		index++;
	if (index == MOST_PYTHONS)
		index = runtimes->next_python++ % MOST_PYTHONS;
	runtimes->has_new_pythons |= memcmp(&runtimes->pythons[index], python, sizeof(*python)) != 0;
	runtimes->pythons[index] = *python;
}

bool runtimes_have_new_pythons(const struct runtimes *runtimes)
{
	return runtimes->has_new_pythons;
}

void runtimes_take_pythons(struct runtimes *runtimes, struct python_process *ret)
{
	memcpy(ret, runtimes->pythons, sizeof(runtimes->pythons));
	runtimes->has_new_pythons = false;
}

/* @bytes has the struct python_frames, or is NULL if they are missing. */
static GArray *name_python_frames(struct runtimes *runtimes, struct address_space *space,
				  struct cursor *bytes)
{
	const struct python_layout *layout = space->runtimes->layout;
	GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct runtime_frame));
	struct python_frame frame;

	if (!layout || !bytes)
		return g_array_append_vals(frames, &(struct runtime_frame){ CONTEXT_CUT, BEYOND_THE_STACK },
					   1);
	for (size_t anchored = 0; cursor_copy(bytes, &frame, sizeof(frame));) {
		uint64_t address = frame.code	  ? python_codes_name(runtimes->codes, space, layout, &frame)
				   : frame.anchor ? 0
						  : CONTEXT_CUT;
		if (address_is_of_runtime(address))
			runtime_names_use(runtimes->names, space, address);
		g_array_append_vals(frames, &(struct runtime_frame){ address }, address != 0);
		while (frame.anchor && anchored < frames->len)
			g_array_index(frames, struct runtime_frame, anchored++).anchor = frame.anchor;
	}
	return frames;
}

static void look_for_map(struct runtimes *runtimes, const struct address_space *space)
{
	const struct link *link = runtimes->guest->link;
	const struct file_cache *cache = address_space_cache(space);
	uint64_t start_ns = link->now_ns;

	space->runtimes->jit.file =
		cache && cache->find_perf_map ? cache->find_perf_map(cache->context, space->key) : NULL;
	space->runtimes->jit.is_dump = false;
	space->runtimes->next_search_ns =
		start_ns + MAX(SECOND_NS / 2, REST_FACTOR * (link->now_ns - start_ns));
}

/* The file is looked at after each sample, so that all which the JIT had listed by then is known. */
static void follow_jit(struct runtimes *runtimes, const struct address_space *space, uint64_t time_ns)
{
	struct process_runtimes *process = space->runtimes;

	if (!process->jit.file && time_ns >= process->next_search_ns)
		look_for_map(runtimes, space);
	if (!process->jit.file || time_ns < process->jit.looked_ns)
		return;
	process->jit_path = process->jit.file->path;
	if (process->link.data)
		g_queue_unlink(&runtimes->jits, &process->link);
	else
		process->link.data = process_runtimes_share(process);
	g_queue_push_tail_link(&runtimes->jits, &process->link);
	runtimes->tables_size -= size_of_table(process);
	jit_file_update(&process->jit, runtimes->guest->link);
	runtimes->tables_size += size_of_table(process);
	while (runtimes->tables_size > MAX_TABLES_SIZE && runtimes->jits.length > 1)
		forget_oldest_table(runtimes);
}

bool runtimes_observe_blocked(struct runtimes *runtimes, struct address_space *space,
			      const struct capture *capture)
{
	if (!space->runtimes)
		space->runtimes = g_rc_box_new0(struct process_runtimes);
	struct process_runtimes *process = space->runtimes;
	if (process->space_number != space->number || process->map_count != space->maps->len)
		look_through_maps(process, space);
	if (process->has_jit)
		follow_jit(runtimes, space, capture->time_ns);
	if (process->python_map.file && !process->layout)
		find_python(runtimes, space, capture);
	return process->layout || (process->python_map.file && process->python_tries < PYTHON_TRIES);
}

GArray *runtimes_read_frames(struct runtimes *runtimes, struct address_space *space, uint64_t thread_pointer)
{
	if (!space->runtimes->layout)
		return name_python_frames(runtimes, space, NULL);
	g_autoptr(GArray) read = python_frames_read(space, &space->runtimes->python, thread_pointer);
	struct cursor bytes = cursor_make(read->data, read->len * sizeof(struct python_frame), false);
	return name_python_frames(runtimes, space, &bytes);
}

GArray *runtimes_observe(struct runtimes *runtimes, struct address_space *space,
			 const struct capture *capture)
{
	size_t size = MIN(capture->python_frames, CAPTURE_PYTHON_FRAMES) * sizeof(struct python_frame);
	struct cursor bytes = cursor_make(capture + 1, MIN(capture->size, size), false);

	if (!runtimes_observe_blocked(runtimes, space, capture))
		return NULL;
	if (space->runtimes->layout && !(capture->flags & CAPTURE_HAS_PYTHON))
		tell_of_python(runtimes, &space->runtimes->python);
	return name_python_frames(runtimes, space, capture->flags & CAPTURE_HAS_PYTHON ? &bytes : NULL);
}

/*
 * A JVM's map is a snapshot, and a jitdump file is written out late. Code that is still there was
 * there then.
 */
static bool is_proved(struct runtimes *runtimes, const struct address_space *space, struct jit_entry *entry,
		      uint64_t time_ns)
{
	const struct process_runtimes *process = space->runtimes;

	if ((!process->jit.is_dump && !process->has_hotspot) ||
	    (entry->proved_ns && time_ns <= entry->proved_ns + PROOF_NS))
		return true;
	entry->is_refuted = entry->is_refuted ||
			    !(process->jit.is_dump ? jit_file_has_code(&process->jit, space, entry)
						   : hotspot_has_code(space, entry->start, entry->end));
	entry->proved_ns = entry->is_refuted ? entry->proved_ns : runtimes->guest->link->now_ns;
	return !entry->is_refuted;
}

uint64_t runtimes_name_code(struct runtimes *runtimes, struct address_space *space, uint64_t address,
			    uint64_t time_ns)
{
	const struct process_runtimes *process = space->runtimes;
	struct jit_entry *entry = process && process->jit.table && time_ns <= process->jit.looked_ns
					  ? jit_table_find(process->jit.table, address, time_ns)
					  : NULL;

	if (!entry || !is_proved(runtimes, space, entry, time_ns))
		return 0;
	if (!entry->runtime_address)
		entry->runtime_address = runtime_names_add(runtimes->names, process->jit_path, entry->name);
	if (entry->runtime_address)
		runtime_names_use(runtimes->names, space, entry->runtime_address);
	return entry->runtime_address;
}
