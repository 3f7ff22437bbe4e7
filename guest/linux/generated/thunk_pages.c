#include "guest/linux/generated/thunk_pages.h"

#include "host/machine/ksymbols.h"

enum {
	MAX_SAMPLED_PAGES = 1 << 14,
};

void thunk_pages_init(struct thunk_pages *pages, const struct linux_arch *arch)
{
	*pages = (struct thunk_pages){ arch, g_hash_table_new(NULL, NULL),
				       g_array_new(FALSE, FALSE, sizeof(uint64_t)),
				       g_array_new(FALSE, FALSE, sizeof(struct guest_program)) };
}

void thunk_pages_deinit(struct thunk_pages *pages)
{
	g_hash_table_unref(pages->sampled);
	g_array_unref(pages->unread);
	g_array_unref(pages->found);
}

void thunk_pages_add_sample(struct thunk_pages *pages, uint64_t ip)
{
	uint64_t gva = ip - ip % GUEST_PAGE;

	if (pages->arch->name_thunk_page && g_hash_table_size(pages->sampled) < MAX_SAMPLED_PAGES &&
	    g_hash_table_add(pages->sampled, GSIZE_TO_POINTER(gva)))
		g_array_append_val(pages->unread, gva);
}

void thunk_pages_list(struct thunk_pages *pages, struct page_walker *space, GArray *programs)
{
	for (size_t i = 0; i < pages->unread->len; i++) {
		uint64_t gva = g_array_index(pages->unread, uint64_t, i);
		const char *name = pages->arch->name_thunk_page(space, gva);
		if (!name)
			continue;
		struct guest_program page = { gva, gva + GUEST_PAGE };
		g_strlcpy(page.name, name, sizeof(page.name));
		g_array_append_val(pages->found, page);
	}
	g_array_set_size(pages->unread, 0);
	g_array_append_vals(programs, pages->found->data, pages->found->len);
}

void thunk_pages_forget(struct thunk_pages *pages)
{
	g_hash_table_remove_all(pages->sampled);
	g_array_set_size(pages->unread, 0);
	g_array_set_size(pages->found, 0);
}
