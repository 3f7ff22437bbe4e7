#include "host/names/function_code.h"

#include "host/arch/arch.h"
#include "host/perfdata/chain.h"
#include "host/symbols/decoder.h"

#include <inttypes.h>

enum {
	LONGEST_FUNCTION = 1 << 20
};

uint64_t function_start(struct names *names, const struct locations *locations, uint32_t location_id)
{
	const struct frame *frame = names_frame(names, location_id);
	struct location location = locations_at(locations, location_id);

	if (address_is_of_runtime(location.address))
		return location.file_off >> RUNTIME_LINE_BITS << RUNTIME_LINE_BITS;
	if (frame->is_in_dso || location.dso == DSO_TRAMPOLINE)
		return location.file_off - frame->offset;
	return kernel_layout_unalias(layout_cache_get(names_kernels(names), location.kernel),
				     location.address) -
	       frame->offset;
}

static void load_stored(struct function_code *code, const struct machines *machines, const struct dso *dso,
			uint64_t file_off)
{
	struct cursor bytes = task_file_code(dso, file_off);
	const char *absence = names_open_dso(code->names, dso->id)->absence;

	if (!bytes.size) {
		code->problem = absence ? absence : "a JIT's or an interpreter's code is in no file";
		return;
	}
	code->size = code->known = bytes.size;
	code->bytes = g_memdup2(bytes.data, bytes.size);
	code->origin = CODE_SAVED;
	code->elf_machine = arch_named(machines->metadata->arch)->elf_machine;
}

static void load_from_file(struct function_code *code, const struct machines *machines, const struct dso *dso,
			   uint64_t file_off, uint64_t last_offset)
{
	const struct dso_file *file = names_open_dso(code->names, dso->id);
	uint64_t address, start = 0;

	code->address = file_off + dso->stored.bias;
	if (!file->binary) {
		load_stored(code, machines, dso, file_off);
		return;
	}
	/* A name that the recording has stored has not been checked against this file. */
	if (!elf_file_address(file->binary->file, file_off, &address) ||
	    (symtab_find(file->binary->symbols, address, &start) && start != address)) {
		code->problem = names_format(
			code->names,
			"%s has no function there, so it is another build. Give the file that was recorded",
			file->path);
		return;
	}
	struct cursor bytes = elf_file_bytes_at(file->binary->file, address);
	code->address = code->binary_address = address;
	code->binary = file->binary;
	code->root = layout_cache_search_path(names_kernels(code->names), dso->machine).root;
	code->size = symtab_size_at(file->binary->symbols, address);
	code->known =
		MIN(bytes.size, MIN(MAX(code->size, last_offset + LONGEST_INSTRUCTION), LONGEST_FUNCTION));
	code->bytes = g_memdup2(bytes.data, code->known);
	code->origin = code->known ? CODE_FILE : CODE_NONE;
	code->elf_machine = file->binary->file->header.e_machine;
	if (!code->known)
		code->problem = names_format(code->names, "%s holds no code there", file->path);
}

static const char *explain_kernel(const struct machine *machine, const struct kernel_hit *hit)
{
	if (machine_is_host(machine))
		return hit->module
			       ? "the recording has no copy of this module's code, and /proc/kcore gives "
				 "none. Annotate as root on the host that recorded, while the module is "
				 "still loaded"
			       : "the recording has no copy of this code, and /proc/kcore gives none. Give "
				 "--vmlinux, or annotate as root on the host that recorded before it reboots";
	return hit->module ? "the recording has no copy of this module's code. kvmprof record keeps one if "
			     "it reads the guest's memory, and the guest still runs at the end"
			   : "the recording has no copy of this code. Give the guest's vmlinux or vmlinuz as "
			     "--guestvmlinux, or have kvmprof record end while the guest still runs";
}

static void load_from_kernel(struct function_code *code, const struct machines *machines,
			     const struct location *location)
{
	const struct machine *machine = location->kernel->machine;

	code->layout = layout_cache_get(names_kernels(code->names), location->kernel);
	struct kernel_hit hit = kernel_layout_find(code->layout, code->address);
	if (dso_is_kernel_code(dsos_at(&machines->dsos, location->dso)) ||
	    (hit.module && module_is_generated(hit.module))) {
		code->problem = "the kernel generated this code, and the recording has no copy of it";
		return;
	}
	code->size = hit.symbol_size;
	code->bytes = g_malloc(MIN(code->size, LONGEST_FUNCTION) + 1);
	code->known = kernel_layout_read(code->layout, code->address, code->bytes,
					 MIN(code->size, LONGEST_FUNCTION), &code->origin);
	code->elf_machine = hit.image ? hit.image->file->header.e_machine
				      : arch_named(machines->metadata->arch)->elf_machine;
	code->binary = hit.image;
	code->binary_address = hit.image_address;
	code->root = layout_cache_search_path(names_kernels(code->names), machine).root;
	if (!code->known)
		code->problem = explain_kernel(machine, &hit);
}

void function_code_init(struct function_code *code, struct names *names, const struct locations *locations,
			uint32_t location_id, uint64_t last_offset)
{
	struct location location = locations_at(locations, location_id);

	*code = (struct function_code){ names, function_start(names, locations, location_id) };
	if (names_frame(names, location_id)->is_in_dso)
		load_from_file(code, locations->machines, dsos_at(&locations->machines->dsos, location.dso),
			       code->address, last_offset);
	else
		load_from_kernel(code, locations->machines, &location);
}

void function_code_deinit(struct function_code *code)
{
	g_free(code->bytes);
}

const char *function_code_name(const struct function_code *code, uint64_t address, bool is_code)
{
	const char *symbol = NULL;
	uint64_t start = 0;

	if (code->layout) {
		struct kernel_hit hit = kernel_layout_find_data(code->layout, address);
		/* kallsyms gives no sizes,
		 * so data that it does not list seems part of the function before. */
		symbol = is_code || !hit.symbol_size || !hit.symbol_offset ? hit.symbol : NULL;
		start = address - hit.symbol_offset;
	} else if (code->binary) {
		symbol = symtab_find(code->binary->symbols, address, &start);
		symbol = symbol ? symbol : symtab_find(binary_variables(code->binary), address, &start);
	}
	symbol = names_demangle(code->names, symbol);
	return symbol && start != address
		       ? names_format(code->names, "%s+0x%" PRIx64, symbol, address - start)
		       : symbol;
}
