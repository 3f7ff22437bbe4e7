#include "host/system/procfs.h"

#include "host/base/text.h"

#include <string.h>

enum {
	MAX_RANGE = 65536
};

char *procfs_read(size_t *ret_size, const char *format, ...)
{
	char *content = NULL;

	g_autofree char *path = FORMAT_ARGUMENTS(format);

	return g_file_get_contents(path, &content, ret_size, NULL) ? content : NULL;
}

static int compare_numbers(const void *left, const void *right)
{
	int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
	return (a > b) - (a < b);
}

static bool parse_number(const char *text, int32_t *ret)
{
	guint64 number = 0;
	bool valid = g_ascii_string_to_unsigned(text, 10, 0, INT32_MAX, &number, NULL);

	*ret = (int32_t)number;
	return valid;
}

static GArray *list_numbers(const char *path)
{
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	int32_t number;

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		if (parse_number(name, &number))
			g_array_append_val(numbers, number);
	}
	g_array_sort(numbers, compare_numbers);
	return numbers;
}

GArray *procfs_processes(void)
{
	return list_numbers("/proc");
}

GArray *procfs_threads(int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	return list_numbers(path);
}

size_t procfs_count_own_fds(void)
{
	g_autoptr(GArray) fds = list_numbers("/proc/self/fd");
	return fds->len;
}

GArray *procfs_online_cpus(void)
{
	GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int32_t));
	g_autofree char *list = procfs_read(NULL, "/sys/devices/system/cpu/online");

	error_destroy(number_list_parse(list ? list : "", cpus));
	return cpus;
}

char *procfs_comm(int32_t tid)
{
	size_t size = 0;
	char *comm = procfs_read(&size, "/proc/%d/comm", tid);

	if (comm && size) /* A kworker's name is longer in /proc than in perf's records. */
		comm[MIN(size - 1, 15)] = '\0';
	return comm;
}

int32_t procfs_status_number(int32_t tid, const char *field)
{
	g_autofree char *status = procfs_read(NULL, "/proc/%d/status", tid);
	g_autofree char *label = g_strdup_printf("\n%s:", field);
	const char *line = status ? strstr(status, label) : NULL;
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return tab ? (int32_t)g_ascii_strtoll(tab, NULL, 10) : -1;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
uint64_t procfs_start_ticks(int32_t pid)
{
	const guint field = 20; /* Behind the process's name. */
	g_autofree char *stat = procfs_read(NULL, "/proc/%d/stat", pid);
	const char *name_end = stat ? strrchr(stat, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(name_end ? name_end : "", " ", -1);

	return g_strv_length(fields) > field ? g_ascii_strtoull(fields[field], NULL, 10) : 0;
}

bool procfs_next_map(char **rest, struct procfs_map *ret)
{
	char *at = strsep(rest, "\n");

	if (!at)
		return false;
	ret->start = g_ascii_strtoull(at, &at, 16);
	ret->size = g_ascii_strtoull(at + (*at == '-'), &at, 16) - ret->start;
	if (strlen(at) < strlen(" rwxp "))
		return false;
	ret->writable = at[2] == 'w';
	ret->executable = at[3] == 'x';
	ret->file_off = g_ascii_strtoull(at + strlen(" rwxp "), &at, 16);
	ret->major = (uint32_t)g_ascii_strtoull(at, &at, 16);
	ret->minor = (uint32_t)g_ascii_strtoull(at + (*at == ':'), &at, 16);
	ret->inode = g_ascii_strtoull(at, &at, 10);
	ret->path = at + strspn(at, " ");
	return true;
}

struct error *number_list_parse(const char *text, GArray *numbers)
{
	g_auto(GStrv) items = g_strsplit_set(text, ", \t\n", -1);
	size_t before = numbers->len;

	for (char **item = items; *item; item++) {
		g_auto(GStrv) ends = g_strsplit(*item, "-", 2);
		int32_t first, last;
		if (!ends[0])
			continue;
		if (!parse_number(ends[0], &first) || !parse_number(ends[1] ? ends[1] : ends[0], &last) ||
		    last < first)
			return error_new("\"%s\" is not a number or a range such as 2-5", *item);
		if (last - first > MAX_RANGE)
			return error_new("the range %s is longer than the limit of %d", *item, MAX_RANGE);
		for (int64_t i = first; i <= last; i++)
			g_array_append_vals(numbers, &(int32_t){ (int32_t)i }, 1);
	}
	return numbers->len > before ? NULL : error_new("the list is empty");
}

bool number_list_has(const GArray *numbers, int32_t number)
{
	for (size_t i = 0; i < numbers->len; i++) {
		if (g_array_index(numbers, int32_t, i) == number)
			return true;
	}
	return false;
}
