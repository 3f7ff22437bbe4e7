#include "guest/worker/lent.h"

struct lent_files {
	struct file_source source;
	struct link *link;
	enum file_origin origin;
};

static struct error *list(struct link *link, enum request_kind kind, GArray *slots)
{
	struct cursor answer;

	TRY(link_ask(link, (struct request){ kind }, &answer));
	g_array_append_vals(slots, answer.data, (guint)(answer.size / sizeof(struct ram_slot)));
	return NULL;
}

static struct error *list_slots(void *link, GArray *slots)
{
	return list(link, ASK_RAM_SLOTS, slots);
}

static struct error *list_blocks(void *link, GArray *blocks)
{
	return list(link, ASK_RAM_BLOCKS, blocks);
}

static enum ram_state read_ram(void *link, uint64_t hva, void *buffer, size_t size)
{
	struct cursor answer;

	if (error_discard(link_ask(link, (struct request){ ASK_RAM, { hva, size } }, &answer)))
		return RAM_UNREADABLE;
	enum ram_state state = cursor_u32(&answer);
	return cursor_copy(&answer, buffer, size) ? state : RAM_UNREADABLE;
}

static void read_many(void *link, const uint64_t *hvas, size_t count, size_t size, void *buffer)
{
	struct cursor answer;

	if (!error_discard(link_ask(link,
				    (struct request){ ASK_RAM_PIECES, { size }, hvas, count * sizeof(*hvas) },
				    &answer)))
		cursor_copy(&answer, buffer, count * size);
}

static struct vcpu_paging read_paging(void *link)
{
	struct vcpu_paging paging = { 0 };
	struct cursor answer;

	if (!error_discard(link_ask(link, (struct request){ ASK_PAGING }, &answer)))
		cursor_copy(&answer, &paging, sizeof(paging));
	return paging;
}

struct ram_source lent_ram(struct link *link)
{
	return (struct ram_source){ list_slots, list_blocks, read_ram, link, read_many, read_paging };
}

static struct error *open_file(const struct file_source *source, const char *path, int *ret)
{
	const struct lent_files *files = (const struct lent_files *)source;

	return link_ask_for_file(
		files->link, (struct request){ ASK_FILE, { files->origin }, path, strlen(path) + 1 }, ret);
}

static void destroy_files(struct file_source *source)
{
	g_free(source->label);
	g_free(source);
}

struct error *lent_files_create(struct link *link, enum file_origin origin, struct file_source **ret)
{
	static const struct file_source_methods methods = { .open = open_file, .destroy = destroy_files };
	struct cursor answer;

	*ret = NULL;
	TRY(link_ask(link, (struct request){ ASK_FILE_SOURCE, { origin } }, &answer));
	if (!answer.size)
		return NULL;
	struct lent_files files = { { &methods, g_strdup(cursor_string(&answer)) }, link, origin };
	*ret = g_memdup2(&files, sizeof(files));
	return NULL;
}

int lent_download(void *link, const struct build_id *id, bool debug)
{
	int fd;

	return error_discard(link_ask_for_file(
		       link, (struct request){ ASK_DOWNLOAD, { debug }, id->bytes, id->size }, &fd))
		       ? -1
		       : fd;
}
