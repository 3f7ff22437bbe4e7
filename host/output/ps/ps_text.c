#include "host/base/text.h"
#include "host/output/grid.h"
#include "host/output/listing.h"
#include "host/output/ps/ps.h"

static const char *text_of(json_t *object, const char *field)
{
	const char *text = json_string_value(json_object_get(object, field));

	return text ? text : NO_VALUE;
}

static long long number_of(json_t *object, const char *field)
{
	return json_integer_value(json_object_get(object, field));
}

static void write_heading(json_t *guest, size_t columns, FILE *out)
{
	static const char *const sentences[][2] = {
		{ "oops", "Its kernel has had an oops." },
		{ "hung-task", "A thread has been blocked for over two minutes, in state D." },
		{ "soft-lockup", "Its kernel has had a soft lockup." },
		{ "stopped",
		  "Its clock has stopped though it has work: it is paused, or hung with interrupts off." },
		{ "panic", "Its kernel has panicked." },
	};
	size_t count = json_array_size(json_object_get(guest, "threads"));
	g_autoptr(GString) text = g_string_new(text_of(guest, "vm"));

	if (json_is_null(json_object_get(guest, "problem")))
		g_string_append_printf(text, ": %zu thread%s.", count, text_plural(count));
	else
		g_string_append_printf(text, ": %s.", text_of(guest, "problem"));
	for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++) {
		if (g_str_equal(sentences[i][0], text_of(guest, "health")))
			g_string_append_printf(text, " %s", sentences[i][1]);
	}
	paragraph_write("", text->str, columns, out);
}

static void write_table(json_t *threads, size_t columns, FILE *out)
{
	static const char *const headings[] = { "PID", "TID",  "State",	   "Wait",
						"For", "Task", "Function", "Cgroup" };
	SCOPED(grid_deinit) struct grid grid;
	json_t *thread;
	size_t index;

	grid_init(&grid);
	for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
		grid_add_column(&grid, headings[i], i < 2 || i == 4 ? ALIGN_RIGHT : ALIGN_LEFT);
	json_array_foreach (threads, index, thread) {
		bool waits = !json_is_null(json_object_get(thread, "wait"));
		grid_add_cell(&grid, "%lld", number_of(thread, "pid"));
		grid_add_cell(&grid, "%lld", number_of(thread, "tid"));
		grid_add_cell(&grid, "%s", text_of(thread, "state"));
		grid_add_cell(&grid, "%s", text_of(thread, "wait"));
		grid_add_cell(&grid, "%s",
			      waits ? text_duration((uint64_t)number_of(thread, "waited_ns")).text
				    : NO_VALUE);
		grid_add_cell(&grid, "%s", text_of(thread, "comm"));
		grid_add_cell(&grid, "%s", text_of(thread, "function"));
		grid_add_cell(&grid, "%s", text_of(thread, "cgroup"));
	}
	grid_write(&grid, columns, out);
}

/* Threads with one stack are listed together, where the first of them comes. */
static void write_stacks(json_t *threads, size_t columns, FILE *out)
{
	json_auto_t *groups = json_object();
	json_t *thread, *group, *frame;
	const char *key;
	size_t index;

	json_array_foreach (threads, index, thread) {
		g_autofree char *stack = json_dumps(json_object_get(thread, "stack"), JSON_COMPACT);
		if (!json_object_get(groups, stack))
			json_object_set_new(groups, stack, json_array());
		json_array_append(json_object_get(groups, stack), thread);
	}
	json_object_foreach (groups, key, group) {
		fputc('\n', out);
		write_table(group, columns, out);
		json_array_foreach (json_object_get(json_array_get(group, 0), "stack"), index, frame) {
			bool has_file = !json_is_null(json_object_get(frame, "dso")) &&
					!g_str_equal(text_of(frame, "dso"), GUEST_KERNEL_NAME);
			fprintf(out, "    %s%s%s\n", text_of(frame, "symbol"), has_file ? "  " : "",
				has_file ? text_of(frame, "dso") : "");
		}
	}
}

void ps_text(json_t *guests, size_t columns, FILE *out)
{
	json_t *guest, *line;
	size_t index, number;

	json_array_foreach (guests, index, guest) {
		json_t *threads = json_object_get(guest, "threads"), *log = json_object_get(guest, "log");
		fputs(index ? "\n" : "", out);
		write_heading(guest, columns, out);
		if (json_object_get(json_array_get(threads, 0), "stack")) {
			write_stacks(threads, columns, out);
		} else if (json_array_size(threads)) {
			fputc('\n', out);
			write_table(threads, columns, out);
		}
		if (json_is_array(log))
			fputs(json_array_size(log) ? "\nThe end of its kernel's log:\n"
						   : "\nIts kernel's log cannot be read.\n",
			      out);
		json_array_foreach (log, number, line)
			fprintf(out, "%s\n", json_string_value(line));
	}
}

/* From the outermost frame on, as in a folded stack. */
static json_t *fold(json_t *stack)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = json_array_size(stack); i--;) {
		g_autofree char *name =
			g_strdelimit(g_strdup(text_of(json_array_get(stack, i), "symbol")), ";", ':');
		g_string_append_printf(text, "%s%s", name, i ? ";" : "");
	}
	return text->len ? json_string(text->str) : json_null();
}

void ps_csv(json_t *guests, bool stacks, FILE *out)
{
	json_auto_t *rows = json_array();
	json_t *guest, *thread;
	size_t index, number;

	json_array_foreach (guests, index, guest) {
		json_array_foreach (json_object_get(guest, "threads"), number, thread) {
			json_t *row = json_copy(thread);
			json_object_set(row, "vm", json_object_get(guest, "vm"));
			json_object_set_new(row, "stack", fold(json_object_get(thread, "stack")));
			json_array_append_new(rows, row);
		}
	}
	listing_write_csv(rows,
			  (const char *[]){ "vm", "pid", "tid", "ppid", "state", "comm", "exe", "cgroup",
					    "container", "wait", "waited_ns", "function",
					    stacks ? "stack" : NULL, NULL },
			  out);
}
