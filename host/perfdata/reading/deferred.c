#include "host/perfdata/reading/deferred.h"

struct deferred_chain {
	uint64_t cookie;
	uint64_t time_ns;
	GBytes *addresses;
	int32_t tid;
	bool swap;
};

struct exec {
	int32_t tid;
	uint64_t time_ns;
};

struct deferred_chains {
	GHashTable *by_cookie; /* A set of struct deferred_chain. */
	GHashTable *distinct; /* A set of GBytes. */
	GTree *execs;
};

/* A cookie is a CPU's number and a count of that CPU's, each in one half. */
static guint chain_hash(const void *chain)
{
	return (guint)(((const struct deferred_chain *)chain)->cookie * 0x9e3779b97f4a7c15 >> 32);
}

static gboolean chain_equal(const void *left, const void *right)
{
	const struct deferred_chain *a = left, *b = right;
	return a->cookie == b->cookie && a->tid == b->tid;
}

static int compare_execs(const void *left, const void *right, void *context)
{
	const struct exec *a = left, *b = right;

	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

struct deferred_chains *deferred_chains_create(void)
{
	struct deferred_chains chains = {
		g_hash_table_new_full(chain_hash, chain_equal, g_free, NULL),
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
		g_tree_new_full(compare_execs, NULL, g_free, NULL),
	};

	return g_memdup2(&chains, sizeof(chains));
}

void deferred_chains_destroy(struct deferred_chains *chains)
{
	g_hash_table_unref(chains->by_cookie);
	g_hash_table_unref(chains->distinct);
	g_tree_unref(chains->execs);
	g_free(chains);
}

static void add_chain(struct deferred_chains *chains, const struct record *record)
{
	const struct cursor *addresses = &record->deferred.addresses;
	g_autoptr(GBytes) bytes = g_bytes_new(addresses->data, addresses->size);

	if (!g_hash_table_contains(chains->distinct, bytes))
		g_hash_table_add(chains->distinct, g_bytes_ref(bytes));
	struct deferred_chain chain = { record->deferred.cookie, record->time_ns,
					g_hash_table_lookup(chains->distinct, bytes), record->tid,
					addresses->swap };
	g_hash_table_add(chains->by_cookie, g_memdup2(&chain, sizeof(chain)));
}

void deferred_chains_observe(struct deferred_chains *chains, const struct record *record)
{
	if (record->type == RECORD_CALLCHAIN_DEFERRED) {
		add_chain(chains, record);
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		struct exec exec = { record->comm.tid, record->time_ns };
		g_tree_insert(chains->execs, g_memdup2(&exec, sizeof(exec)), NULL);
	}
}

bool deferred_chains_find(const struct deferred_chains *chains, const struct record *sample, uint64_t cookie,
			  struct cursor *ret)
{
	const struct deferred_chain *chain = g_hash_table_lookup(
		chains->by_cookie, &(struct deferred_chain){ .cookie = cookie, .tid = sample->tid });

	if (!chain)
		return false;
	GTreeNode *node = g_tree_upper_bound(chains->execs, &(struct exec){ sample->tid, sample->time_ns });
	const struct exec *next = node ? g_tree_node_key(node) : NULL;
	if (next && next->tid == sample->tid && next->time_ns <= chain->time_ns)
		return false;
	*ret = cursor_make(g_bytes_get_data(chain->addresses, NULL), g_bytes_get_size(chain->addresses),
			   chain->swap);
	return true;
}
