#include "host/cli/default_input.h"

#include <unistd.h>

#define PERF_GUESTS "perf.data.guest"
#define PERF_HOST "perf.data.host"
#define PERF_BOTH "perf.data.kvm"

static bool exists(const char *path)
{
	return path && !access(path, F_OK);
}

static const char *perf_kvm_name(struct sides sides)
{
	if (sides_hide_host(sides))
		return PERF_GUESTS;
	if (sides_hide_guests(sides))
		return PERF_HOST;
	return sides.host ? PERF_BOTH : NULL;
}

struct error *default_input_find(struct sides sides, const char **ret)
{
	static const char *const names[] = { PERF_GUESTS, PERF_HOST, PERF_BOTH };
	const char *found[G_N_ELEMENTS(names) + 1] = { 0 };
	size_t count = 0;

	*ret = exists(DEFAULT_RECORDING) ? DEFAULT_RECORDING : perf_kvm_name(sides);
	if (exists(*ret))
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (exists(names[i]))
			found[count++] = names[i];
	}
	*ret = found[0];
	if (!count)
		return error_new("there is no " DEFAULT_RECORDING
				 " here: run kvmprof record first, or give -i FILE%s",
				 exists("perf.data") ? ", such as -i perf.data" : "");
	g_autofree char *list = g_strjoinv(", ", (char **)found);
	return count > 1 ? error_new("there are several recordings here: give -i one of %s", list) : NULL;
}
