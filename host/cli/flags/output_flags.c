#include "host/cli/flags/output_flags.h"

#include "host/base/suggest.h"

#include <sys/ioctl.h>

static GPtrArray *keys_of(bool exits)
{
	GPtrArray *keys = g_ptr_array_new();

	for (const struct key *key = exit_keys; exits && key->name; key++)
		g_ptr_array_add(keys, (void *)key);
	for (const struct key *key = all_keys; key->name; key++)
		g_ptr_array_add(keys, (void *)key);
	for (const struct key *key = detail_keys; !exits && key->name; key++)
		g_ptr_array_add(keys, (void *)key);
	return keys;
}

static struct error *parse_keys(const char *value, bool exits, struct key_list *keys)
{
	g_auto(GStrv) names = g_strsplit(value, ",", -1);
	g_autoptr(GPtrArray) known = keys_of(exits);

	keys->count = 0;
	for (char **name = names; *name; name++) {
		const struct key *key = key_find(g_strstrip(*name));
		if (!g_ptr_array_find(known, key, NULL)) {
			g_autoptr(GPtrArray) list = g_ptr_array_new();
			for (size_t i = 0; i < known->len; i++)
				g_ptr_array_add(list, (void *)((const struct key *)known->pdata[i])->name);
			return key ? error_new("\"%s\" is a key of kvmprof %sreport", *name,
					       exits ? "" : "stat ")
				   : error_unknown_name("key", *name, list);
		}
		key_list_add(keys, key);
	}
	return keys->count ? NULL : error_new("the list is empty");
}

struct error *flag_set_sample_keys(const struct flag *flag, const char *value, void *field)
{
	return parse_keys(value, false, field);
}

struct error *flag_set_exit_keys(const struct flag *flag, const char *value, void *field)
{
	return parse_keys(value, true, field);
}

/* perf's longer form, such as "graph,0.5,caller", is read for its order. */
struct error *flag_set_tree(const struct flag *flag, const char *value, void *field)
{
	static const char *const orders[] = {
		[TREE_NONE] = "none", [TREE_CALLER] = "caller", [TREE_CALLEE] = "callee"
	};
	g_auto(GStrv) words = g_strsplit(value ? value : "caller", ",", -1);

	for (size_t order = 0; order < G_N_ELEMENTS(orders); order++) {
		if (g_strv_contains((const char *const *)words, orders[order])) {
			*(enum tree_order *)field = (enum tree_order)order;
			return NULL;
		}
	}
	return error_new("give none, caller or callee");
}

static void print_keys(bool exits)
{
	g_autoptr(GPtrArray) keys = keys_of(exits);

	puts("\nKeys:");
	for (size_t i = 0; i < keys->len; i++)
		printf("  %-17s%s\n", ((const struct key *)keys->pdata[i])->name,
		       ((const struct key *)keys->pdata[i])->help);
}

void print_sample_keys(void)
{
	print_keys(false);
}

void print_exit_keys(void)
{
	print_keys(true);
}

char *output_key_names(void)
{
	const struct key *const tables[] = { exit_keys, all_keys, detail_keys };
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		for (const struct key *key = tables[i]; key->name; key++)
			g_string_append_printf(names, "%s%s", names->len ? " " : "", key->name);
	}
	return g_string_free(names, FALSE);
}

size_t output_columns(FILE *out)
{
	const char *setting = g_getenv("COLUMNS");
	struct winsize window;
	guint64 columns;

	if (setting && g_ascii_string_to_unsigned(setting, 10, 1, 100000, &columns, NULL))
		return columns;
	return !out || ioctl(fileno(out), TIOCGWINSZ, &window) ? 0 : window.ws_col;
}
