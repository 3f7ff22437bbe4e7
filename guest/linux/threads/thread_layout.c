#include "guest/linux/threads/thread_layout.h"

#include "guest/linux/threads/wait_kinds.h"

#define AT(field) offsetof(struct thread_layout, field)

enum {
	LARGEST_TASK = 32 << 10,
	LARGEST_MEMBER = 16,
};

static const struct wanted_offset offsets[] = {
	{ AT(state), "task_struct.__state|task_struct.state" },
	{ AT(exit_state), "task_struct.exit_state" },
	{ AT(flags), "task_struct.flags" },
	{ AT(on_cpu), "task_struct.on_cpu" },
	{ AT(cpu), "task_struct.cpu|task_struct.thread_info.cpu" },
	{ AT(nvcsw), "task_struct.nvcsw" },
	{ AT(nivcsw), "task_struct.nivcsw" },
	{ AT(exec_start), "task_struct.se.exec_start" },
	{ AT(start_time), "task_struct.start_time" },
	{ AT(tasks), "task_struct.tasks" },
	{ AT(thread_node), "task_struct.thread_node" },
	{ AT(signal), "task_struct.signal" },
	{ AT(real_parent), "task_struct.real_parent" },
	{ AT(thread_head), "signal_struct.thread_head" },
	{ AT(rq_clock), "rq.clock" },
	{ AT(rq_clock_task), "rq.clock_task" },
	{ 0 },
};

static const struct wanted_offset log_offsets[] = {
	{ AT(log.count_bits), "printk_ringbuffer.desc_ring.count_bits" },
	{ AT(log.descs), "printk_ringbuffer.desc_ring.descs" },
	{ AT(log.infos), "printk_ringbuffer.desc_ring.infos" },
	{ AT(log.head_id), "printk_ringbuffer.desc_ring.head_id" },
	{ AT(log.size_bits), "printk_ringbuffer.text_data_ring.size_bits" },
	{ AT(log.data), "printk_ringbuffer.text_data_ring.data" },
	{ AT(log.state_var), "prb_desc.state_var" },
	{ AT(log.begin), "prb_desc.text_blk_lpos.begin" },
	{ AT(log.next), "prb_desc.text_blk_lpos.next" },
	{ AT(log.ts_nsec), "printk_info.ts_nsec" },
	{ AT(log.text_len), "printk_info.text_len" },
	{ 0 },
};

static uint64_t last_member(const struct thread_layout *at, const struct linux_kernel_info *info)
{
	const uint32_t members[] = { at->state,
				     at->exit_state,
				     at->flags,
				     at->in_iowait / 8,
				     at->on_cpu,
				     at->cpu,
				     at->nvcsw,
				     at->nivcsw,
				     at->exec_start,
				     at->start_time,
				     at->tasks,
				     at->thread_node,
				     at->signal,
				     at->real_parent,
				     info->process.saved_sp,
				     info->task.task_pid,
				     info->task.task_tgid,
				     info->task.task_comm,
				     info->task.task_mm,
				     info->task.task_stack,
				     info->task.task_thread_pointer,
				     info->task.task_cgroups == NO_OFFSET ? 0 : info->task.task_cgroups };
	uint64_t last = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		last = MAX(last, members[i]);
	return last;
}

struct error *thread_layout_create(const struct kernel_survey *survey, const struct linux_kernel_info *info,
				   struct thread_layout **ret)
{
	SCOPED(thread_layout_release) struct thread_layout *layout = g_new(struct thread_layout, 1);
	struct linux_types *types = survey->image->types;

	*layout = (struct thread_layout){
		survey_symbol(survey, "init_task"),  survey_symbol(survey, "runqueues"),
		survey_symbol(survey, "__schedule"), survey_symbol(survey, "total_forks"),
		survey_symbol(survey, "panic_cpu"),  survey_symbol(survey, "tainted_mask"),
		survey_symbol(survey, "prb"),	     .marks = wait_marks_create(survey->image)
	};
	TRY(survey_offsets(survey, offsets, layout));
	layout->in_iowait = linux_types_bit_offset(types, "task_struct.in_iowait");
	if (!layout->init_task_gva || !layout->schedule_gva || last_member(layout, info) > LARGEST_TASK)
		return error_new("its kernel's list of tasks was not found");
	layout->task_size = (uint32_t)last_member(layout, info) + LARGEST_MEMBER;
	if (!error_discard(survey_offsets(survey, log_offsets, layout))) {
		layout->log.sizeof_desc = linux_types_size(types, "prb_desc");
		layout->log.sizeof_info = linux_types_size(types, "printk_info");
	}
	*ret = TAKE(layout);
	return NULL;
}

void thread_layout_destroy(struct thread_layout *layout)
{
	g_array_unref(layout->marks);
	g_free(layout);
}
