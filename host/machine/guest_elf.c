#include "host/machine/guest_elf.h"

#include "host/base/bytes.h"
#include "host/perfdata/notes/elf_note.h"

enum {
	SMALLEST_PAGE = 4096
};

uint64_t guest_elf_bias(const struct elf_file *file, struct load_address address)
{
	uint64_t lowest = UINT64_MAX;

	for (size_t i = 0; i < file->segments->len; i++)
		lowest = MIN(lowest, g_array_index(file->segments, GElf_Phdr, i).p_vaddr);
	return address.is_given ? address.value - lowest : 0;
}

struct note *guest_elf_note(int32_t pid, const char *path, uint64_t inode, const struct elf_file *file,
			    uint64_t bias)
{
	g_autoptr(GByteArray) segments = g_byte_array_new();

	for (size_t i = 0; i < file->segments->len; i++) {
		const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
		if (segment->p_flags & PF_X)
			bytes_put(
				segments,
				(uint64_t[]){ segment->p_vaddr + bias, segment->p_filesz, segment->p_offset },
				3 * sizeof(uint64_t));
	}
	return elf_note_encode(pid, 0,
			       &(struct elf_note){ path, file->build_id, inode,
						   cursor_make(segments->data, segments->len, false) });
}

/* The user's file stands for a recorded one unless it is another build, since it may have more symbols. */
bool guest_elf_apply(struct machines *machines, const struct note *note)
{
	struct machine *guest = machines_get(machines, note->pid);
	const struct dso *given = machines->default_guest->elf;
	struct elf_note elf;

	if (!elf_note_decode(note, &elf))
		return false;
	if (machine_is_host(guest) || (given && !build_id_contradicts(&given->build_id, &elf.build_id)))
		return true;
	struct dso *dso = dsos_add(
		&machines->dsos, machines->host,
		&(struct map_record){ .path = elf.path, .build_id = elf.build_id, .inode = elf.inode });
	dso->is_guest_elf = machines->has_guest_elf = true;
	dso->is_given |= guest == machines->default_guest;
	dso->mapper = guest->hypervisor;
	guest->elf = dso;
	while (cursor_left(&elf.segments)) {
		uint64_t start = cursor_u64(&elf.segments), size = cursor_u64(&elf.segments);
		struct mapping map = { start, range_end(start, size), cursor_u64(&elf.segments), dso->id,
				       true };
		dso->code_off = map.file_off & -(uint64_t)SMALLEST_PAGE;
		dso->code_size =
			(map.file_off % SMALLEST_PAGE + size + SMALLEST_PAGE - 1) & -(uint64_t)SMALLEST_PAGE;
		if (map.end > map.start)
			addr_space_insert(&guest->elf_code, &map);
	}
	return true;
}

const struct mapping *guest_elf_find(struct machines *machines, struct machine *guest, uint64_t address)
{
	const struct mapping *map =
		addr_space_find(&(guest->elf ? guest : machines->default_guest)->elf_code, address);

	return map->dso ? map : NULL;
}
