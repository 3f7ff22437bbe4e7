#include "host/output/pprof/pprof_profile.h"

const struct pprof_label pprof_labels[PPROF_LABELS] = {
	{ "host", "host" },
	{ "machine", "machine" },
	{ "vm", "vm", true },
	{ "vcpu", "vcpu" },
	{ "mode", "mode" },
	{ "comm", "comm" },
	{ "guest_pid", "guest-pid" },
	{ "guest_comm", "guest-comm" },
	{ "guest_exe", "guest-exe", true },
	{ "guest_cgroup", "guest-cgroup", true },
	{ "guest_container", "guest-container", true },
};

void pprof_profile_init(struct pprof_profile *profile, bool is_for_stores, bool frames_have_lines)
{
	*profile = (struct pprof_profile){ is_for_stores, .events = g_ptr_array_new_with_free_func(g_free),
					   .comments = g_ptr_array_new_with_free_func(g_free) };
	named_stacks_init(&profile->stacks, BY_MODE_AND_FILE | BY_GUEST | (frames_have_lines ? BY_LINE : 0));
	intern_init(&profile->label_sets, PPROF_LABELS, 0);
	intern_init(&profile->rows, 2, 2);
}

void pprof_profile_deinit(struct pprof_profile *profile)
{
	named_stacks_deinit(&profile->stacks);
	intern_deinit(&profile->label_sets);
	intern_deinit(&profile->rows);
	g_ptr_array_unref(profile->events);
	g_ptr_array_unref(profile->comments);
}

/* Returns its set of labels, and the root of its stack. */
static uint64_t find_owner(struct pprof_profile *profile, const struct pipeline *pipeline,
			   const struct attributed *sample)
{
	uint64_t texts[PPROF_LABELS] = { 0 };

	for (size_t i = 0; i < PPROF_LABELS; i++) {
		const char *text = key_find(pprof_labels[i].key)->value(pipeline, sample);
		if (!g_str_equal(text, NO_VALUE) &&
		    (pprof_labels[i].is_for_stores || !profile->is_for_stores))
			texts[i] = (uintptr_t)text;
	}
	return intern_pair(intern_add(&profile->label_sets, texts),
			   named_stacks_add_label(&profile->stacks, NO_NODE,
						  key_find("machine")->value(pipeline, sample)));
}

void pprof_profile_add(struct pprof_profile *profile, const struct report_input *input)
{
	const struct pipeline *pipeline = input->pipeline;
	uint32_t count = pipeline->recording->metadata.events.events->len;
	g_autofree guint *events = g_new0(guint, count);
	SCOPED(intern_deinit) struct intern owners;

	for (size_t i = 0; i < input->summary.events->len; i++) {
		if (!g_ptr_array_find_with_equal_func(profile->events, input->summary.events->pdata[i],
						      g_str_equal, NULL))
			g_ptr_array_add(profile->events, g_strdup(input->summary.events->pdata[i]));
	}
	for (uint32_t i = 0; i < count; i++)
		g_ptr_array_find_with_equal_func(profile->events, pipeline_event(pipeline, i)->name,
						 g_str_equal, &events[i]);
	intern_init(&owners, 3, 1);
	named_stacks_begin(&profile->stacks, pipeline);
	FOR_EACH_BUCKET (bucket, input) {
		const struct attributed *sample = &bucket->sample;
		const struct frame *frame = names_frame(pipeline->names, sample->location);
		uint32_t known = owners.count,
			 space = locations_at(&pipeline->locations, sample->location).space;
		uint32_t id = intern_add(
			&owners,
			(uint64_t[]){ intern_pair(sample->thread, sample->task), (uintptr_t)frame->machine,
				      intern_pair(space << 8 | frame->mode, sample->cause) });
		if (id == known)
			*intern_value(&owners, id) = find_owner(profile, pipeline, sample);
		uint64_t owner = *intern_value(&owners, id);
		uint32_t node = named_stacks_add(&profile->stacks, sample, (uint32_t)owner);
		id = intern_add(&profile->rows,
				(uint64_t[]){ intern_pair(owner >> 32, node), events[sample->event] });
		counts_add((struct counts *)intern_value(&profile->rows, id), bucket->counts);
	}
}
