#include "host/record/synthesis/synthesize_host.h"

#include "host/base/scoped.h"
#include "host/perfdata/record_encode.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

enum {
	MOST_FUNCTIONS = 256, /* The kernel's limit for one program. */
	LONGEST_NAME = 400,
};

struct program {
	struct bpf_prog_info info;
	uint64_t addresses[MOST_FUNCTIONS];
	uint32_t sizes[MOST_FUNCTIONS];
	uint8_t tags[MOST_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[MOST_FUNCTIONS];
};

/* The kernel withholds the addresses from who may not see them. */
static bool read_program(uint32_t id, struct program *program)
{
	SCOPED(fd_release) int fd = bpf_prog_get_fd_by_id(id);

	program->info = (struct bpf_prog_info){
		.nr_jited_ksyms = MOST_FUNCTIONS,
		.jited_ksyms = (uintptr_t)program->addresses,
		.nr_jited_func_lens = MOST_FUNCTIONS,
		.jited_func_lens = (uintptr_t)program->sizes,
		.nr_prog_tags = MOST_FUNCTIONS,
		.prog_tags = (uintptr_t)program->tags,
		.nr_func_info = MOST_FUNCTIONS,
		.func_info = (uintptr_t)program->functions,
		.func_info_rec_size = sizeof(struct bpf_func_info),
	};
	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, &program->info, &(uint32_t){ sizeof(program->info) }) &&
	       program->info.jited_ksyms && program->info.jited_func_lens;
}

/* As kallsyms has it. */
static char *function_name(const struct program *program, const struct btf *types, uint32_t index)
{
	const struct btf_type *type = types && index < program->info.nr_func_info
					      ? btf__type_by_id(types, program->functions[index].type_id)
					      : NULL;
	const char *own = type				     ? btf__name_by_offset(types, type->name_off)
			  : program->info.nr_jited_ksyms > 1 ? "F"
							     : program->info.name;
	GString *name = g_string_new("bpf_prog_");

	for (size_t i = 0; i < BPF_TAG_SIZE; i++)
		g_string_append_printf(name, "%02x", program->tags[index][i]);
	if (own && *own)
		g_string_append_printf(name, "_%.*s", LONGEST_NAME, own);
	return g_string_free(name, FALSE);
}

void synthesize_bpf_programs(const struct event *event, GByteArray *out)
{
	g_autofree struct program *program = g_new0(struct program, 1);

	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);) {
		if (!read_program(id, program))
			continue;
		struct btf *types =
			program->info.btf_id ? btf__load_from_kernel_by_id(program->info.btf_id) : NULL;
		for (uint32_t i = 0; i < MIN(program->info.nr_jited_ksyms, MOST_FUNCTIONS); i++) {
			g_autofree char *name = function_name(program, types, i);
			struct record record = { .type = PERF_RECORD_KSYMBOL, .event = event };
			record.ksymbol = (struct ksymbol_record){ program->addresses[i], program->sizes[i],
								  PERF_RECORD_KSYMBOL_TYPE_BPF, 0, name };
			if (program->sizes[i])
				record_encode(&record, out);
		}
		btf__free(types);
	}
}
