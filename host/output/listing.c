#include "host/output/listing.h"

#include "host/base/scoped.h"
#include "host/output/csv_field.h"
#include "host/output/grid.h"

char *listing_value_text(json_t *value)
{
	if (json_is_string(value))
		return g_strdup(json_string_value(value));
	if (json_is_integer(value))
		return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	if (json_is_boolean(value))
		return g_strdup(json_is_true(value) ? "yes" : "no");
	if (!json_is_object(value))
		return g_strdup("-");

	GString *text = g_string_new(NULL);
	const char *name;
	json_t *count;
	json_object_foreach (value, name, count)
		g_string_append_printf(text, "%s%" JSON_INTEGER_FORMAT " %s", text->len ? ", " : "",
				       json_integer_value(count), name);
	return g_string_free(text, FALSE);
}

static bool holds_numbers(json_t *list, const char *field)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (json_is_integer(json_object_get(json_array_get(list, i), field)))
			return true;
	}
	return false;
}

void listing_write_text(const char *title, json_t *list, const char *const *fields, FILE *out)
{
	SCOPED(grid_deinit) struct grid grid;

	grid_init(&grid);
	for (const char *const *field = fields; *field; field++) {
		g_autofree char *heading = g_strdelimit(g_strdup(field == fields ? title : *field), "_", ' ');
		grid_add_column(&grid, heading, holds_numbers(list, *field) ? ALIGN_RIGHT : ALIGN_LEFT);
	}
	for (size_t i = 0; i < json_array_size(list); i++) {
		for (const char *const *field = fields; *field; field++) {
			g_autofree char *text =
				listing_value_text(json_object_get(json_array_get(list, i), *field));
			grid_add_cell(&grid, "%s", text);
		}
	}
	grid_write(&grid, 0, out);
}

void listing_write_csv(json_t *list, const char *const *fields, FILE *out)
{
	for (const char *const *field = fields; *field; field++)
		fprintf(out, "%s%c", *field, field[1] ? ',' : '\n');
	for (size_t i = 0; i < json_array_size(list); i++) {
		for (const char *const *field = fields; *field; field++) {
			g_autofree char *text =
				listing_value_text(json_object_get(json_array_get(list, i), *field));
			csv_write_field(out, text);
			fputc(field[1] ? ',' : '\n', out);
		}
	}
}

void listing_write_other_names(json_t *machines, FILE *out)
{
	json_auto_t *named = json_array();
	json_t *machine;
	size_t index;

	json_array_foreach (machines, index, machine) {
		json_t *id = json_object_get(machine, "id"),
		       *shown = json_object_get(machine, "display_name");
		if (json_is_string(id) || json_is_string(shown))
			json_array_append_new(named, json_pack("{sO sO? sO? sO?}", "name",
							       json_object_get(machine, "name"), "id", id,
							       "display_name", shown, "uuid",
							       json_object_get(machine, "uuid")));
	}
	if (!json_array_size(named))
		return;
	fputc('\n', out);
	listing_write_text("name", named, (const char *[]){ "name", "id", "display_name", "uuid", NULL },
			   out);
}
