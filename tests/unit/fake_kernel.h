/* A small Linux kernel in a fake guest: its symbols, variables, BTF, a module and a BPF program. */
#pragma once

#include "guest/arch/x86_64/kernel_unwinder.h"
#include "guest/linux/linux_guest.h"
#include "tests/unit/fake_guest.h"
#include "tests/unit/fake_kallsyms.h"

#include <bpf/btf.h>
#include <elf.h>

#define DIRECT 0xffff888000000000ULL
#define AT(field) offsetof(struct fake_kernel, field)
#define GVA(field) (KERNEL_IMAGE_AREA + AT(field))

enum {
	SYMBOLS = 22,
	FILLERS = 1800, /* About the fewest symbols that are taken for a kernel's. */
	IMAGE = 0x600000,
	IMAGE_PAGES = 6,
	SMALL_PAGES = 0x200000,
	TOP_TABLE_PAGE = IMAGE_PAGES - 1,
};

/* It starts the kernel's image, and the symbol tables follow it. */
struct fake_kernel {
	uint32_t symbols[SYMBOLS];
	uint64_t direct_start, cpu_count, cpu_offsets[2], apic_id, modules[2], programs[2], vdso[2];
	int32_t orc_addresses[2];
	uint8_t orc_rules[16];
	struct {
		Elf64_Nhdr header;
		char owner[4], build_id[8];
	} notes;
	char version[24];
	/* In the order of their types. */
	struct module {
		uint64_t state, list[2], name, kallsyms, base, size, orc_count, orc_addresses, orc_rules;
		uint64_t symtab, symbol_count, strtab, typetab;
	} module;
	Elf64_Sym module_symbols[2];
	char module_names[8];
	struct {
		uint64_t start, end, name, list[2];
	} program;
	uint8_t btf[2560];
};

static const struct fake_symbol symbols[SYMBOLS] = {
	{ 0, "T_stext" },
	{ 0, "Tfind_module" },
	{ 0, "Djiffies" },
	{ 0, "Dpcpu_hot" },
	{ 0, "Dcurrent_task" },
	{ (uint64_t)TOP_TABLE_PAGE * GUEST_PAGE, "Dinit_top_pgt" },
	{ AT(direct_start), "Dpage_offset_base" },
	{ AT(cpu_count), "Dnr_cpu_ids" },
	{ AT(cpu_offsets), "D__per_cpu_offset" },
	{ AT(apic_id), "Dx86_cpu_to_apicid" },
	{ AT(modules), "dmodules" },
	{ AT(programs), "dbpf_kallsyms" },
	{ AT(vdso), "Rvdso_image_64" },
	{ AT(orc_addresses), "R__start_orc_unwind_ip" },
	{ AT(orc_rules), "R__stop_orc_unwind_ip" },
	{ AT(orc_rules), "R__start_orc_unwind" },
	{ AT(notes), "R__start_notes" },
	{ AT(version), "R__stop_notes" },
	{ AT(btf), "R__start_BTF" },
	{ sizeof(struct fake_kernel), "R__stop_BTF" },
	{ 0, "Dinit_stack" },
	{ 0, "D__end_init_task" },
};

/* A structure's name and its members, each a word unless ":STRUCT" says otherwise. */
static const char *const structures[] = {
	"list_head next prev",
	"module_memory base size",
	"arch num_orcs orc_unwind_ip orc_unwind",
	"module state list:list_head name kallsyms mem:module_memory arch:arch",
	"mod_kallsyms symtab num_symtab strtab typetab",
	"bpf_ksym start end name lnode:list_head",
	"thread fsbase sp",
	"task_struct pid tgid comm mm stack thread:thread",
	"context ctx_id tlb_gen vdso",
	"counts mm_users exec_vm",
	"mm_struct :counts pgd context:context start_stack mmap exe_file",
	"vm_area_struct vm_start vm_end vm_mm vm_flags vm_pgoff vm_file",
	"path mnt dentry",
	"file f_path:path f_inode",
	"qstr len name",
	"dentry d_parent d_name:qstr d_alias",
	"vfsmount mnt_root",
	"mount mnt:vfsmount mnt_parent mnt_mountpoint",
	"inode i_ino i_size i_mtime_sec i_ctime_sec i_ctime_nsec i_dentry i_sb i_mapping",
	"page mapping index",
	"pcpu_hot current_task",
};

static inline int compare_symbols(const void *left, const void *right)
{
	const struct fake_symbol *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static inline void fake_kernel_lay_out(struct fake_guest *guest, const struct fake_kernel *kernel)
{
	g_autoptr(GByteArray) out = g_byte_array_new();
	struct fake_symbol all[FILLERS + SYMBOLS];

	for (size_t i = 0; i < FILLERS; i++)
		all[i] = (struct fake_symbol){ KERNEL_IMAGE_AREA, "dd" };
	for (size_t i = 0; i < SYMBOLS; i++)
		all[FILLERS + i] =
			(struct fake_symbol){ KERNEL_IMAGE_AREA | kernel->symbols[i], symbols[i].name };
	qsort(all + FILLERS, SYMBOLS, sizeof(*all), compare_symbols);
	bytes_put(out, kernel, sizeof(*kernel));
	fake_kallsyms_put(out, &(struct fake_kallsyms){ { 4, 8, .offsets_last = true },
							KERNEL_IMAGE_AREA,
							KERNEL_IMAGE_AREA,
							all,
							G_N_ELEMENTS(all) });
	g_assert_cmpuint(out->len, <=, (size_t)TOP_TABLE_PAGE * GUEST_PAGE);
	memcpy(guest->memory + IMAGE, out->data, out->len);
}

static inline void add_structure(struct btf *types, int word, const char *description)
{
	g_auto(GStrv) names = g_strsplit(description, " ", -1);
	int id = btf__add_struct(types, names[0], 0), size = 0;

	for (char **name = names + 1; *name; name++) {
		char *rest = *name;
		const char *member = strsep(&rest, ":");
		int type = rest ? btf__find_by_name_kind(types, rest, BTF_KIND_STRUCT) : word;
		btf__add_field(types, member, type, 8 * size, 0);
		size += (int)btf__resolve_size(types, (uint32_t)type);
	}
	((struct btf_type *)btf__type_by_id(types, (uint32_t)id))->size = (uint32_t)size;
}

static inline void put_types(struct fake_kernel *kernel)
{
	struct btf *types = btf__new_empty();
	int number = btf__add_int(types, "long", 8, 0);
	int word = btf__add_typedef(types, "word", btf__add_array(types, number, number, 1));
	uint32_t size;

	for (size_t i = 0; i < G_N_ELEMENTS(structures); i++)
		add_structure(types, word, structures[i]);
	btf__add_enum(types, "pageflags", 4);
	btf__add_enum_value(types, "PG_uptodate", 3);
	const void *bytes = btf__raw_data(types, &size);
	g_assert_cmpuint(size, <=, sizeof(kernel->btf));
	memcpy(kernel->btf, bytes, size);
	btf__free(types);
}

static inline struct fake_kernel fake_kernel_make(void)
{
	const uint64_t cpu_offset = DIRECT + IMAGE - KERNEL_IMAGE_AREA;
	struct fake_kernel kernel = {
		.direct_start = DIRECT,
		.cpu_count = 2,
		.cpu_offsets = { cpu_offset, cpu_offset },
		.modules = { GVA(module.list), GVA(module.list) },
		.programs = { GVA(program.list), GVA(program.list) },
		.vdso = { GVA(notes), 16 },
		.orc_rules = { 8, 0, 0, 0, ORC_SP, ORC_CALL, 8, 0, 0, 0, ORC_SP, ORC_CALL },
		.notes = { { 4, 8, NT_GNU_BUILD_ID }, "GNU", "1234567" },
		.version = "Linux version 6.1 # ",
		.module = { 0,
			    { GVA(modules), GVA(modules) },
			    'm',
			    GVA(module.symtab),
			    KERNEL_MODULE_AREA,
			    GUEST_PAGE,
			    2,
			    GVA(orc_addresses),
			    GVA(orc_rules),
			    GVA(module_symbols),
			    2,
			    GVA(module_names),
			    GVA(module_names) },
		.module_symbols = { [1] = { 1, .st_value = KERNEL_MODULE_AREA } },
		.module_names = "\0task",
		.program = { KERNEL_MODULE_AREA,
			     KERNEL_MODULE_AREA + 64,
			     'p',
			     { GVA(programs), GVA(programs) } },
	};

	for (size_t i = 0; i < SYMBOLS; i++)
		kernel.symbols[i] = (uint32_t)symbols[i].address;
	put_types(&kernel);
	return kernel;
}

static inline void fake_kernel_init_guest(struct fake_guest *guest)
{
	fake_guest_init(guest);
	set_entry(guest, KERNEL_TABLE + GUEST_PAGE, 0, SMALL_PAGES);
	for (size_t page = 0; page < IMAGE_PAGES; page++)
		set_entry(guest, SMALL_PAGES, page, IMAGE + page * GUEST_PAGE);
	set_entry(guest, IMAGE + TOP_TABLE_PAGE * GUEST_PAGE, 511, KERNEL_TABLE);
}

static inline void ignore_warning(void *context, const char *message)
{
}

static const struct warnings no_warnings = { ignore_warning };

/* Stands in for the recorder's cache of findings. */
struct fake_keeper {
	struct link link;
	GByteArray *kept;
	unsigned writes;
};

static inline bool answer_as_keeper(struct link *link, const struct request *request, struct answer *answer)
{
	struct fake_keeper *keeper = (struct fake_keeper *)link;

	if (request->kind == ASK_FINDINGS)
		bytes_put(answer->payload, keeper->kept->data, keeper->kept->len);
	else
		bytes_put(g_byte_array_set_size(keeper->kept, 0), request->payload, request->size);
	keeper->writes += request->kind == ASK_TO_KEEP;
	return true;
}

static inline struct fake_keeper fake_keeper_make(void)
{
	return (struct fake_keeper){ { answer_as_keeper }, g_byte_array_new() };
}

static inline void fake_keeper_deinit(struct fake_keeper *keeper)
{
	link_deinit(&keeper->link);
	g_byte_array_unref(keeper->kept);
}
