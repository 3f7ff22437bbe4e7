#include "host/analysis/exits/vcpu_rows.h"
#include "host/analysis/overview.h"
#include "host/output/drop_listing.h"
#include "host/output/json_values.h"
#include "host/output/stat/stat.h"

#include <inttypes.h>

static json_t *make_rows(const struct stat_report *report, const struct exit_table *table)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < table->rows->len; i++) {
		const struct exit_row *row = exit_table_row(table, i);
		json_t *object = json_pack(
			"{so so so so so so so so}", "count", json_count(row->figures.count), "timed",
			json_count(row->figures.timed), "total_ns", json_count(row->figures.total_ns),
			"mean_ns", json_count(exit_figures_mean(row->figures)), "p50_ns",
			json_count(row->p50_ns), "p99_ns", json_count(row->p99_ns), "max_ns",
			json_count(row->figures.max_ns), "halted_ns",
			json_count(row->figures.total_ns - row->overhead.total_ns));
		json_object_set_new(object, "waited_ns",
				    report->pipeline->exits->context.traces.has_switches
					    ? json_count(row->figures.waited_ns)
					    : json_null());
		for (size_t k = 0; k < report->keys.count; k++)
			json_object_set_new(object, report->keys.at[k]->name,
					    json_key_value(report->keys.at[k], row->values[k]));
		json_array_append_new(rows, object);
	}
	return rows;
}

static json_t *make_preemptors(const GArray *preemptors)
{
	static const char *const kinds[] = { [PREEMPTOR_TASK] = "task",
					     [PREEMPTOR_VM] = "vm",
					     [PREEMPTOR_IDLE] = "idle",
					     [PREEMPTOR_UNKNOWN] = "unknown" };
	json_t *list = json_array();

	for (size_t i = 0; i < preemptors->len; i++) {
		const struct named_preemptor *preemptor =
			&g_array_index(preemptors, struct named_preemptor, i);
		json_array_append_new(list, json_pack("{ss ss? so? so}", "kind", kinds[preemptor->kind],
						      "name", preemptor->name, "pid",
						      preemptor->name ? json_integer(preemptor->pid) : NULL,
						      "ns", json_count(preemptor->ns)));
	}
	return list;
}

static json_t *make_vcpus(const struct stat_report *report)
{
	g_autoptr(GArray) rows = vcpu_rows_create(report->pipeline, report->filter, false);
	json_t *vcpus = json_array();

	for (size_t i = 0; i < rows->len; i++) {
		const struct vcpu_row *row = &g_array_index(rows, struct vcpu_row, i);
		json_t *object = json_pack("{ss so? so}", "vm", row->label, "vcpu",
					   row->vcpu == NO_VCPU ? NULL : json_integer(row->vcpu),
					   "elapsed_ns", json_count(row->elapsed_ns));
		for (int state = 0; state < STATE_COUNT; state++) {
			g_autofree char *name = g_strconcat(vcpu_state_names[state].name, "_ns", NULL);
			json_object_set_new(
				object, name,
				vcpu_state_is_told(&report->pipeline->exits->context.traces, state)
					? json_count(row->ns[state])
					: json_null());
		}
		json_object_set_new(object, "short_halts", json_count(row->short_halts));
		json_object_set_new(object, "behind", make_preemptors(row->preemptors));
		json_array_append_new(vcpus, object);
	}
	return vcpus;
}

/* Addresses are texts, since JSON's numbers do not hold 64 bits. */
static json_t *make_fault(const struct fault *fault)
{
	static const char *const kinds[] = { [FAULT_EXCEPTION] = "exception",
					     [FAULT_DELIVERING] = "delivering",
					     [FAULT_INJECTED] = "injected",
					     [FAULT_TRIPLE] = "triple",
					     [FAULT_MEMORY] = "memory" };

	if (!fault->kind)
		return json_null();
	return json_pack("{ss so? so? so?}", "kind", kinds[fault->kind], "vector",
			 fault->has_vector ? json_integer(fault->vector) : NULL, "error_code",
			 fault->has_error ? json_sprintf("0x%" PRIx64, fault->error) : NULL, "address",
			 fault->has_address ? json_sprintf("0x%" PRIx64, fault->address) : NULL);
}

static json_t *make_stack(struct names *names, const GArray *locations)
{
	json_t *stack = json_array();

	for (size_t i = 0; i < locations->len; i++) {
		uint32_t location = g_array_index(locations, uint32_t, i);
		json_array_append_new(stack, json_pack("{ss ss sb}", "symbol", names_symbol(names, location),
						       "srcline", names_source_line(names, location),
						       "inlined", names_frame(names, location)->is_inlined));
	}
	return stack;
}

static json_t *make_exit(struct pipeline *pipeline, const struct exit *exit)
{
	static const char *const keys[] = { "vm", "vcpu", "tid", "reason", "detail", "handler" };
	g_autoptr(GArray) stack = pipeline_whole_stack(pipeline, exit->at);
	json_t *object = json_pack("{so so?}", "time_ns", json_count(exit->time_ns), "duration_ns",
				   exit->duration_ns == NO_DURATION ? NULL : json_count(exit->duration_ns));

	for (size_t k = 0; k < G_N_ELEMENTS(keys); k++)
		json_object_set_new(
			object, keys[k],
			json_key_value(key_find(keys[k]), key_find(keys[k])->value(pipeline, &exit->at)));
	json_object_update_new(object, json_pack("{so ss? sb so}", "fault", make_fault(&exit->fault), "ucall",
						 exit->ucall, "address_is_earlier", exit->borrows_address,
						 "stack", make_stack(pipeline->names, stack)));
	return object;
}

static json_t *make_verdict(struct names *names, const struct verdict *verdict)
{
	static const char *const kinds[EVENT_KINDS] = {
		[EVENT_RUNNING] = "running",	       [EVENT_HALTED] = "halted",
		[EVENT_ASSERTION] = "assertion",       [EVENT_FAULT] = "fault",
		[EVENT_TRIPLE_FAULT] = "triple-fault", [EVENT_FAILURE_EXIT] = "failure-exit"
	};
	const struct event_note *note = &verdict->event.note;
	g_autofree char *what = verdict_describe(verdict);
	struct fault fault = note->fault;

	fault.kind = note->kind == EVENT_FAULT		? FAULT_EXCEPTION
		     : note->kind == EVENT_TRIPLE_FAULT ? FAULT_TRIPLE
							: FAULT_NONE;
	json_t *object =
		json_pack("{ss so? sb so ss ss}", "vm", verdict->vm, "vcpu",
			  verdict->vcpu == NO_VCPU ? NULL : json_integer(verdict->vcpu), "nested",
			  note->flags & EVENT_IS_NESTED, "time_ns", json_count(verdict->event.time_ns),
			  "kind", kinds[note->kind], "what", what);
	json_object_update_new(
		object,
		json_pack("{ss? ss? so? ss? so?}", "function", verdict->function, "file", verdict->path,
			  "line", verdict->path ? json_integer(verdict->line) : NULL, "source",
			  verdict->source, "loop",
			  verdict->loop_last ? json_pack("[ii]", verdict->loop_first, verdict->loop_last)
					     : NULL));
	json_object_update_new(
		object,
		json_pack("{ss? ss? so so? sb so}", "expression", *note->expression ? note->expression : NULL,
			  "message", *note->message ? note->message : NULL, "fault", make_fault(&fault),
			  "wild_jump",
			  note->flags & EVENT_IS_WILD ? json_sprintf("0x%" PRIx64, note->target) : NULL,
			  "stack_overflow", note->flags & EVENT_IS_OVERFLOW, "stack",
			  make_stack(names, verdict->stack)));
	return object;
}

static json_t *make_verdicts(const struct stat_report *report)
{
	json_t *verdicts = json_array();

	for (size_t i = 0; report->verdicts && i < report->verdicts->len; i++)
		json_array_append_new(verdicts,
				      make_verdict(report->pipeline->names,
						   &g_array_index(report->verdicts, struct verdict, i)));
	return verdicts;
}

void stat_json_verdicts(const struct stat_report *report, FILE *out)
{
	json_write_document(json_pack("{so}", "verdicts", make_verdicts(report)), out);
}

void stat_json(const struct stat_report *report, FILE *out)
{
	const GArray *listed = report->profile->listed;
	SCOPED(exit_table_deinit) struct exit_table table;
	g_autoptr(GArray) unresolved = exit_profile_unresolved(report->profile, report->pipeline);
	json_t *keys = json_array(), *exits = json_array(), *unnamed = json_array();

	exit_table_init(&table, report->pipeline, report->profile,
			&(struct exit_request){ &report->keys, ALL_EXITS, report->ranking });
	for (size_t k = 0; k < report->keys.count; k++)
		json_array_append_new(keys, json_string(report->keys.at[k]->name));
	for (size_t i = 0; i < listed->len; i++)
		json_array_append_new(exits,
				      make_exit(report->pipeline, &g_array_index(listed, struct exit, i)));
	for (size_t i = 0; i < unresolved->len; i++) {
		const struct unresolved_count *entry = &g_array_index(unresolved, struct unresolved_count, i);
		json_array_append_new(unnamed, json_pack("{so ss}", "count", json_count(entry->samples),
							 "reason", entry->reason));
	}
	json_write_document(
		json_pack("{so so so so so so so so so so so so}", "verdicts", make_verdicts(report), "count",
			  json_count(table.total.count), "timed", json_count(table.total.timed), "elapsed_ns",
			  json_count(report->elapsed_ns), "lost", json_count(report->lost), "vcpus",
			  make_vcpus(report), "disks", stat_describe_disks(report), "keys", keys, "rows",
			  make_rows(report, &table), "exits", exits, "unnamed", unnamed, "dropped",
			  drops_describe(report->pipeline->recording->drops, report->filter)),
		out);
}
