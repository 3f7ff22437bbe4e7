/* The parsers that flags.h declares. */
#include "host/base/suggest.h"
#include "host/cli/flags/flags.h"
#include "host/system/procfs.h"

struct unit {
	const char *suffix;
	double factor;
};

/* @units ends with a NULL suffix. The result is at least 1. */
static bool parse_with_unit(const char *text, const struct unit *units, uint64_t *ret)
{
	char *suffix;
	double number = g_ascii_strtod(text, &suffix);

	for (; suffix != text && units->suffix; units++) {
		double value = number * units->factor;
		if (!g_ascii_strcasecmp(suffix, units->suffix) && value >= 1 && value < 9e18) {
			*ret = (uint64_t)value;
			return true;
		}
	}
	return false;
}

struct error *flag_set_true(const struct flag *flag, const char *value, void *field)
{
	*(bool *)field = true;
	return NULL;
}

struct error *flag_ignore(const struct flag *flag, const char *value, void *field)
{
	return NULL;
}

struct error *flag_set_text(const struct flag *flag, const char *value, void *field)
{
	*(const char **)field = value;
	return *value ? NULL : error_new("the value is empty");
}

struct error *flag_add_text(const struct flag *flag, const char *value, void *field)
{
	g_ptr_array_add(*(GPtrArray **)field, (char *)value);
	return NULL;
}

struct error *flag_set_count(const struct flag *flag, const char *value, void *field)
{
	if (!g_ascii_string_to_unsigned(value, 10, 1, INT64_MAX, field, NULL))
		return error_new("\"%s\" is not a whole number above 0", value);
	return NULL;
}

struct error *flag_set_size(const struct flag *flag, const char *value, void *field)
{
	static const struct unit units[] = {
		{ "", 1 },	    { "B", 1 },	       { "K", 1 << 10 },   { "KB", 1 << 10 },
		{ "KiB", 1 << 10 }, { "M", 1 << 20 },  { "MB", 1 << 20 },  { "MiB", 1 << 20 },
		{ "G", 1 << 30 },   { "GB", 1 << 30 }, { "GiB", 1 << 30 }, { 0 },
	};
	return parse_with_unit(value, units, field)
		       ? NULL
		       : error_new("\"%s\" is not a size such as 500K, 200M or 2G", value);
}

struct error *flag_set_seconds(const struct flag *flag, const char *value, void *field)
{
	static const struct unit units[] = { { "", 1e9 },     { "ms", 1e6 },	{ "s", 1e9 }, { "m", 60e9 },
					     { "h", 3600e9 }, { "d", 86400e9 }, { 0 } };
	return parse_with_unit(value, units, field)
		       ? NULL
		       : error_new("\"%s\" is not a time such as 10, 0.5s or 2m", value);
}

struct error *flag_set_microseconds(const struct flag *flag, const char *value, void *field)
{
	static const struct unit units[] = { { "", 1e3 },   { "ns", 1 },  { "us", 1e3 },
					     { "ms", 1e6 }, { "s", 1e9 }, { 0 } };
	return parse_with_unit(value, units, field)
		       ? NULL
		       : error_new("\"%s\" is not a time such as 100, 50us or 2ms", value);
}

struct error *flag_choose(const char *value, const char *const *words, void *field)
{
	g_autofree char *known = g_strjoinv(", ", (char **)words);
	g_autoptr(GPtrArray) others = g_ptr_array_new();

	for (unsigned i = 0; words[i]; i++) {
		if (g_str_equal(value, words[i])) {
			*(unsigned *)field = i;
			return NULL;
		}
		g_ptr_array_add(others, (char *)words[i]);
	}
	g_autofree char *suggestion = suggest_text(value, others);
	return error_new("\"%s\" is not one of %s%s", value, known, suggestion);
}

struct error *flag_set_percent(const struct flag *flag, const char *value, void *field)
{
	char *end;
	double percent = g_ascii_strtod(value, &end);

	if (end == value || end[*end == '%'] || !(percent >= 0 && percent <= 100))
		return error_new("\"%s\" is not a number from 0 to 100", value);
	*(double *)field = percent;
	return NULL;
}

struct error *flag_add_numbers(const struct flag *flag, const char *value, void *field)
{
	return number_list_parse(value, *(GArray **)field);
}
