#include "host/record/periods/period_list.h"

#include "host/base/clock.h"
#include "host/record/periods/period_dir.h"

#define RECORDING_ENDING ".data"

enum {
	TIME_LENGTH = sizeof("20260131T235900Z") - 1,
	SLACK_S = 60, /* A period whose name is taken gets a later second's. */
};

static size_t time_offset(const char *name)
{
	return strlen(name) - strlen(RECORDING_ENDING) - TIME_LENGTH;
}

/* 0 if it is no date. */
static int64_t start_s(const char *name)
{
	g_autofree char *text = g_strndup(name + time_offset(name), TIME_LENGTH);
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);

	return time ? g_date_time_to_unix(time) : 0;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A period has ended when its host's next one starts. */
static bool is_outside(const char *name, const char *next, uint64_t since_ns, uint64_t until_ns)
{
	bool has_successor =
		next && time_offset(next) == time_offset(name) && !strncmp(name, next, time_offset(name));

	return (until_ns && start_s(name) - SLACK_S > (int64_t)(until_ns / SECOND_NS)) ||
	       (has_successor && start_s(next) && start_s(next) + SLACK_S < (int64_t)(since_ns / SECOND_NS));
}

struct error *period_list(const char *path, uint64_t since_ns, uint64_t until_ns, GPtrArray *paths,
			  bool *ret_has_periods)
{
	g_autoptr(GRegex) period =
		g_regex_new("^kvmprof-.*-" PERIOD_TIME_PATTERN "\\.(data|pb\\.gz)\\z", G_REGEX_RAW, 0, NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GDir) entries = g_str_equal(path, "-") ? NULL : g_dir_open(path, 0, NULL);
	bool has_profiles = false;

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		if (!g_regex_match(period, name, 0, NULL))
			continue;
		if (g_str_has_suffix(name, RECORDING_ENDING))
			g_ptr_array_add(names, g_strdup(name));
		else
			has_profiles = true;
	}
	if (has_profiles && !names->len)
		return error_new("%s holds profiles, and no recordings: merge those with go tool pprof, or "
				 "record without --format pprof",
				 path);
	g_ptr_array_sort(names, compare_names);
	for (size_t i = 0; i < names->len; i++) {
		if (!is_outside(names->pdata[i], i + 1 < names->len ? names->pdata[i + 1] : NULL, since_ns,
				until_ns))
			g_ptr_array_add(paths, g_build_filename(path, names->pdata[i], NULL));
	}
	*ret_has_periods = names->len;
	return NULL;
}
