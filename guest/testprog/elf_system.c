#include "guest/testprog/bare_guest.h"
#include "guest/testprog/system.h"
#include "host/machine/guest_elf.h"
#include "host/perfdata/notes/vcpu_notes.h"
#include "host/symbols/elf_symbols.h"
#include "host/symbols/kernel/kernel_image.h"

#include <sys/stat.h>

struct candidate {
	uint32_t index; /* Among the recorder's. */
	struct binary *binary;
	uint64_t inode, bias;
};

struct elf_guest {
	struct bare_guest bare;
	GArray *candidates; /* NULL until they are asked for. */
	const struct candidate *file; /* The one that is being tried, or has fitted. */
	bool is_settled;
};

static void candidate_clear(void *candidate)
{
	binary_destroy(((struct candidate *)candidate)->binary);
}

static struct code_place find_code(void *context, uint64_t address)
{
	const struct candidate *file = ((struct elf_guest *)context)->file;
	const GArray *segments = file->binary->file->segments;

	for (size_t i = 0; i < segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
		if (segment->p_flags & PF_X && address - file->bias - segment->p_vaddr < segment->p_filesz)
			return (struct code_place){ .is_code = true,
						    .binary = file->binary,
						    .address = address - file->bias };
	}
	return (struct code_place){ 0 };
}

static void *create(struct guest *guest)
{
	struct elf_guest *elf = g_new(struct elf_guest, 1);

	*elf = (struct elf_guest){ { guest, find_code, elf, EVENT_IS_OF_ELF } };
	bare_guest_init(&elf->bare);
	return elf;
}

static void destroy(void *state)
{
	struct elf_guest *elf = state;

	bare_guest_deinit(&elf->bare);
	g_clear_pointer(&elf->candidates, g_array_unref);
	g_free(elf);
}

/* The first is the one that a flag gives, if any. */
static void add_candidate(struct elf_guest *elf, uint32_t index)
{
	const struct worker_options *options = &elf->bare.guest->options;
	SCOPED(fd_release) int fd = -1;
	SCOPED(elf_file_release) struct elf_file *file = NULL;
	struct stat status;

	if (error_discard(link_ask_for_file(elf->bare.guest->link,
					    (struct request){ ASK_GUEST_ELF, { index } }, &fd)) ||
	    fstat(fd, &status) || error_discard(elf_file_create(fd, &file)) || !elf_has_symtab(file) ||
	    kernel_image_is_linux(file))
		return;
	uint64_t bias = guest_elf_bias(
		file, (struct load_address){ !index && options->has_elf_address, options->elf_address });
	struct candidate candidate = { index, binary_create(TAKE(file), &(struct search_path){ 0 }, NULL),
				       status.st_ino, bias };
	g_array_append_val(elf->candidates, candidate);
}

static void find_candidates(struct elf_guest *elf)
{
	g_autoptr(GArray) indexes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct cursor answer;

	elf->candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	g_array_set_clear_func(elf->candidates, candidate_clear);
	if (!error_discard(link_ask(elf->bare.guest->link, (struct request){ ASK_GUEST_ELFS }, &answer)))
		g_array_append_vals(indexes, answer.data, (guint)(answer.size / sizeof(uint32_t)));
	for (size_t i = 0; i < indexes->len; i++)
		add_candidate(elf, g_array_index(indexes, uint32_t, i));
}

static void settle(struct elf_guest *elf)
{
	const struct candidate *file = elf->file;
	SCOPED(note_release)
	struct note *note = guest_elf_note(OWN_VM, "", file->inode, file->binary->file, file->bias);

	elf->is_settled = true;
	guest_put_result(elf->bare.guest, RESULT_GUEST_ELF, &file->index, sizeof(file->index),
			 note->payload->data, note->payload->len);
}

static bool observe(void *state, struct observation *observation)
{
	struct elf_guest *elf = state;

	if (elf->is_settled)
		return bare_guest_recognise(&elf->bare, observation);
	if (!(observation->capture.flags & (CAPTURE_HAS_CODE | CAPTURE_TRIPLE_FAULT)))
		return false;
	if (!elf->candidates)
		find_candidates(elf);
	for (size_t i = 0; i < elf->candidates->len && !elf->is_settled; i++) {
		elf->file = &g_array_index(elf->candidates, struct candidate, i);
		if (bare_guest_recognise(&elf->bare, observation))
			settle(elf);
	}
	return elf->is_settled;
}

const struct guest_system elf_guest_system = {
	true, create, destroy, observe, bare_guest_unwind, bare_guest_add_exit
};
