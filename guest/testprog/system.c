#include "guest/testprog/system.h"

#include "guest/testprog/bare_guest.h"
#include "host/base/clock.h"

#define REREAD_INTERVAL_NS (SECOND_NS / 4)

struct test_program {
	struct bare_guest bare;
	struct link *link;
	GArray *maps; /* struct hypervisor_map */
	uint64_t next_read_ns;
	GHashTable *binaries; /* By file_id. NULL for a file that cannot be had. */
};

static void read_maps(struct test_program *program)
{
	struct cursor answer;

	if (!error_discard(link_ask(program->link, (struct request){ ASK_HYPERVISOR_MAPS }, &answer)))
		g_array_append_vals(g_array_set_size(program->maps, 0), answer.data,
				    (guint)(answer.size / sizeof(struct hypervisor_map)));
	program->bare.space++;
	program->next_read_ns = program->link->now_ns + REREAD_INTERVAL_NS;
}

static const struct hypervisor_map *find_map(const struct test_program *program, uint64_t address)
{
	for (size_t i = 0; i < program->maps->len; i++) {
		const struct hypervisor_map *map = &g_array_index(program->maps, struct hypervisor_map, i);
		if (address - map->start < map->size)
			return map;
	}
	return NULL;
}

static struct binary *open_binary(struct link *link, const struct hypervisor_map *map)
{
	SCOPED(fd_release) int fd = -1;
	SCOPED(elf_file_release) struct elf_file *file = NULL;
	struct build_id id = build_id_make(map->build_id.bytes, MIN(map->build_id.size, sizeof(id.bytes)));

	if (error_discard(
		    link_ask_for_file(link, (struct request){ ASK_HYPERVISOR_FILE, { map->start } }, &fd)) ||
	    error_discard(elf_file_create(fd, &file)) || (id.size && !build_id_matches(&id, &file->build_id)))
		return NULL;
	return binary_create(TAKE(file), &(struct search_path){ 0 }, NULL);
}

static const struct binary *binary_of(const struct test_program *program, const struct hypervisor_map *map)
{
	void *key = GSIZE_TO_POINTER(map->file_id);

	if (!g_hash_table_contains(program->binaries, key))
		g_hash_table_insert(program->binaries, key, open_binary(program->link, map));
	return g_hash_table_lookup(program->binaries, key);
}

static struct code_place find_code(void *program, uint64_t address)
{
	const struct hypervisor_map *map = find_map(program, address);
	struct code_place place = { .is_code = map, .binary = map ? binary_of(program, map) : NULL };

	if (place.binary &&
	    !elf_file_address(place.binary->file, address - map->start + map->file_off, &place.address))
		place.binary = NULL;
	return place;
}

static void *create(struct guest *guest)
{
	struct test_program *program = g_new(struct test_program, 1);

	*program = (struct test_program){ { guest, find_code, program },
					  guest->link,
					  g_array_new(FALSE, FALSE, sizeof(struct hypervisor_map)),
					  .binaries = g_hash_table_new_full(NULL, NULL, NULL,
									    (GDestroyNotify)binary_destroy) };
	bare_guest_init(&program->bare);
	return program;
}

static void destroy(void *state)
{
	struct test_program *program = state;

	bare_guest_deinit(&program->bare);
	g_hash_table_unref(program->binaries);
	g_array_unref(program->maps);
	g_free(program);
}

static bool observe(void *state, struct observation *observation)
{
	struct test_program *program = state;

	if (bare_guest_recognise(&program->bare, observation))
		return true;
	if (!(observation->capture.flags & (CAPTURE_HAS_CODE | CAPTURE_EXCEPTION_LOOP)) ||
	    program->link->now_ns < program->next_read_ns)
		return false;
	read_maps(program);
	return bare_guest_recognise(&program->bare, observation);
}

const struct guest_system test_program_system = {
	true, create, destroy, observe, bare_guest_unwind, bare_guest_add_exit
};
