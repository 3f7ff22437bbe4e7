/* Looks up a running kernel's symbols, variables and members, while its struct linux_kernel_info is made. */
#pragma once

#include "guest/linux/image.h"

struct kernel_survey {
	struct page_walker *space; /* Of the image and the modules. */
	const struct linux_image *image;
	uint64_t anchor_gpa;
};

/* A member whose offset is looked up in BTF. */
struct wanted_offset {
	size_t field; /* The offset of the uint32_t in struct linux_kernel_info that takes it. */
	const char *paths; /* As for linux_types_offset(). */
	bool optional;
};

#define TASK_OFFSET(field) offsetof(struct linux_kernel_info, task.field)
#define PROCESS_OFFSET(field) offsetof(struct linux_kernel_info, process.field)

/* The address of @name, or 0. */
static inline uint64_t survey_symbol(const struct kernel_survey *survey, const char *name)
{
	return kallsyms_list_find(&survey->image->kallsyms, name);
}

static inline uint64_t survey_variable(const struct kernel_survey *survey, const char *name,
				       uint64_t if_absent)
{
	uint64_t gva = survey_symbol(survey, name);

	return gva ? page_walker_word(survey->space, gva) : if_absent;
}
