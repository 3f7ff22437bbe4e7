#include "host/output/report/perf_fields.h"

#include "host/base/suggest.h"

static const struct {
	const char *name, *heading;
} figures[FIGURE_COUNT] = {
	[MODE_GUEST_KERNEL] = { "overhead_guest_sys", "guest sys" },
	[MODE_GUEST_USER] = { "overhead_guest_us", "guest usr" },
	[MODE_HOST_KERNEL] = { "overhead_sys", "sys" },
	[MODE_HOST_USER] = { "overhead_us", "usr" },
	[FIGURE_OVERHEAD] = { "overhead", "Overhead" },
	[FIGURE_CHILDREN] = { "overhead_children", "Children" },
	[FIGURE_SAMPLES] = { "sample", "Samples" },
	[FIGURE_PERIOD] = { "period", "Period" },
};

bool perf_fields_have(const struct perf_fields *fields, struct perf_field field)
{
	for (size_t i = 0; i < fields->count; i++) {
		if (fields->at[i].key == field.key && fields->at[i].figure == field.figure)
			return true;
	}
	return false;
}

void perf_fields_add(struct perf_fields *fields, struct perf_field field)
{
	if (!perf_fields_have(fields, field))
		fields->at[fields->count++] = field;
}

static struct error *find_field(const char *name, struct perf_field *ret)
{
	const struct key *const tables[] = { all_keys, detail_keys };
	g_autoptr(GPtrArray) known = g_ptr_array_new();

	for (unsigned figure = 0; figure < FIGURE_COUNT; figure++) {
		*ret = (struct perf_field){ .figure = figure };
		if (g_str_equal(name, figures[figure].name))
			return NULL;
		g_ptr_array_add(known, (char *)figures[figure].name);
	}
	*ret = (struct perf_field){ key_find(name) };
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		for (const struct key *key = tables[i]; key->name; key++) {
			if (key == ret->key)
				return NULL;
			g_ptr_array_add(known, (char *)key->name);
		}
	}
	return error_unknown_name("field", name, known);
}

struct error *perf_fields_parse(struct perf_fields *fields, const char *list)
{
	g_auto(GStrv) names = g_strsplit(list + (*list == '+'), ",", -1);

	fields->replace_defaults |= *list != '+';
	for (char **name = names; *name; name++) {
		struct perf_field field;
		TRY(find_field(g_strstrip(*name), &field));
		perf_fields_add(fields, field);
	}
	return *names ? NULL : error_new("the list is empty");
}

void perf_fields_add_keys(const struct perf_fields *fields, struct key_list *keys)
{
	for (size_t i = 0; i < fields->count; i++) {
		if (fields->at[i].key)
			key_list_add(keys, fields->at[i].key);
	}
}

const char *perf_field_heading(struct perf_field field)
{
	return field.key ? field.key->heading : figures[field.figure].heading;
}

char *perf_figure_names(void)
{
	GString *names = g_string_new(NULL);

	for (unsigned figure = 0; figure < FIGURE_COUNT; figure++)
		g_string_append_printf(names, "%s%s", figure ? ", " : "", figures[figure].name);
	return g_string_free(names, FALSE);
}
