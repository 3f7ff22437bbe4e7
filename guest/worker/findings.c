#include "guest/worker/findings.h"

#include "host/base/bytes.h"

#include <zlib.h>

/* They are kept as a CRC-32 of the rest, and then a key, a u32 size and the bytes for each. */
struct findings {
	struct link *link;
	GHashTable *by_key; /* GBytes */
	bool has_news;
};

static uint32_t checksum(const uint8_t *bytes, size_t size)
{
	return (uint32_t)crc32_z(0, bytes, size);
}

static void decode(struct findings *findings, struct cursor kept)
{
	uint32_t expected = cursor_u32(&kept);

	if (kept.overrun || checksum(kept.data + kept.pos, cursor_left(&kept)) != expected)
		return;
	while (cursor_left(&kept) && !kept.overrun) {
		const char *key = cursor_string(&kept);
		struct cursor bytes = cursor_slice(&kept, cursor_u32(&kept), 1);
		g_hash_table_insert(findings->by_key, g_strdup(key), g_bytes_new(bytes.data, bytes.size));
	}
	if (kept.overrun)
		findings_clear(findings);
}

struct findings *findings_fetch(struct link *link)
{
	struct findings *findings = g_new(struct findings, 1);
	struct cursor kept;

	*findings = (struct findings){ link, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								   (GDestroyNotify)g_bytes_unref) };
	if (link && !error_discard(link_ask(link, (struct request){ ASK_FINDINGS }, &kept)))
		decode(findings, kept);
	return findings;
}

void findings_destroy(struct findings *findings)
{
	g_hash_table_unref(findings->by_key);
	g_free(findings);
}

void findings_keep(struct findings *findings)
{
	g_autoptr(GByteArray) out = g_byte_array_new();
	GHashTableIter iter;
	void *key, *bytes;

	if (!findings->link || !findings->has_news)
		return;
	findings->has_news = false;
	bytes_put_u32(out, 0);
	for (g_hash_table_iter_init(&iter, findings->by_key); g_hash_table_iter_next(&iter, &key, &bytes);) {
		if (out->len + strlen(key) + 1 + sizeof(uint32_t) + g_bytes_get_size(bytes) >
		    MAX_FINDINGS_SIZE)
			return;
		bytes_put_string(out, key);
		bytes_put_u32(out, (uint32_t)g_bytes_get_size(bytes));
		bytes_put(out, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
	}
	uint32_t sum = checksum(out->data + sizeof(sum), out->len - sizeof(sum));
	memcpy(out->data, &sum, sizeof(sum));
	error_destroy(
		link_ask(findings->link, (struct request){ ASK_TO_KEEP, { 0 }, out->data, out->len }, NULL));
}

void findings_clear(struct findings *findings)
{
	g_hash_table_remove_all(findings->by_key);
}

static char *key_of(const char *kind, const char *subject)
{
	return g_strconcat(kind, " ", subject, NULL);
}

bool findings_get(const struct findings *findings, const char *kind, const char *subject, struct cursor *ret)
{
	g_autofree char *key = key_of(kind, subject);
	GBytes *bytes = g_hash_table_lookup(findings->by_key, key);

	if (bytes)
		*ret = cursor_make(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), false);
	return bytes;
}

void findings_put(struct findings *findings, const char *kind, const char *subject, const void *data,
		  size_t size)
{
	g_hash_table_insert(findings->by_key, key_of(kind, subject), g_bytes_new(data, size));
	findings->has_news = true;
}

bool findings_get_number(const struct findings *findings, const char *kind, const char *subject,
			 uint64_t *ret)
{
	struct cursor bytes;

	return findings_get(findings, kind, subject, &bytes) && cursor_copy(&bytes, ret, sizeof(*ret));
}

void findings_put_number(struct findings *findings, const char *kind, const char *subject, uint64_t number)
{
	findings_put(findings, kind, subject, &number, sizeof(number));
}
