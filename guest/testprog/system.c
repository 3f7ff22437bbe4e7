#include "guest/testprog/system.h"

#include "guest/arch/guest_arch.h"
#include "guest/unwind/program_unwinder.h"
#include "host/arch/address.h"
#include "host/arch/arch.h"
#include "host/base/clock.h"

#define REREAD_INTERVAL_NS (SECOND_NS / 4)

struct test_program {
	struct link *link;
	struct program_unwinder *unwinder;
	GArray *maps; /* struct hypervisor_map */
	uint64_t next_read_ns;
	uint32_t reads; /* Of the maps. */
	GHashTable *binaries; /* By file_id. NULL for a file that cannot be had. */
};

static void *create(struct guest *guest)
{
	struct test_program *program = g_new(struct test_program, 1);

	*program = (struct test_program){ guest->link, program_unwinder_create(),
					  g_array_new(FALSE, FALSE, sizeof(struct hypervisor_map)),
					  .binaries = g_hash_table_new_full(NULL, NULL, NULL,
									    (GDestroyNotify)binary_destroy) };
	return program;
}

static void destroy(void *state)
{
	struct test_program *program = state;

	program_unwinder_destroy(program->unwinder);
	g_hash_table_unref(program->binaries);
	g_array_unref(program->maps);
	g_free(program);
}

static void read_maps(struct test_program *program)
{
	struct cursor answer;

	if (!error_discard(link_ask(program->link, (struct request){ ASK_HYPERVISOR_MAPS }, &answer)))
		g_array_append_vals(g_array_set_size(program->maps, 0), answer.data,
				    (guint)(answer.size / sizeof(struct hypervisor_map)));
	program->reads++;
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

static bool has_code(const struct test_program *program, uint64_t address, const uint8_t *code)
{
	const struct hypervisor_map *map = find_map(program, address);
	const struct binary *binary = map ? binary_of(program, map) : NULL;
	size_t file_size = 0;
	const char *content = binary ? elf_rawfile(binary->file->elf, &file_size) : NULL;

	if (!content)
		return false;
	uint64_t file_off = address - map->start + map->file_off;
	return file_off < file_size && file_size - file_off >= CAPTURE_CODE_SIZE &&
	       !memcmp(content + file_off, code, CAPTURE_CODE_SIZE);
}

/* The guest runs the hypervisor's code if both have the same bytes at its program counter. */
static bool observe(void *state, struct observation *observation)
{
	struct test_program *program = state;
	const struct capture *capture = &observation->capture;
	uint64_t address = capture->code_address;

	if (!(capture->flags & CAPTURE_HAS_CODE) || address_is_high(address))
		return false;
	if (has_code(program, address, capture->code))
		return true;
	if (program->link->now_ns < program->next_read_ns)
		return false;
	read_maps(program);
	return has_code(program, address, capture->code);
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

static enum drop_cause unwind_sample(void *state, const struct observation *observation, uint64_t ip,
				     uint16_t *cpumode, struct chain *chain)
{
	struct test_program *program = state;
	struct stack_memory memory = observation_memory(observation);
	struct unwind_job job = { guest_arch_native()->capture_registers(&observation->capture, ip),
				  &memory,
				  find_code,
				  program,
				  cpumode_marker(*cpumode),
				  .bare = true,
				  .arch = arch_running() };

	program_unwind(program->unwinder, &(struct program_job){ job, find_code, .space = program->reads },
		       chain);
	return 0;
}

const struct guest_system test_program_system = { true, create, destroy, observe, unwind_sample };
