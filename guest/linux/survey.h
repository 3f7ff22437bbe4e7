/* Looks up a running kernel's symbols, variables and members, while its struct linux_kernel_info is made. */
#pragma once

#include "guest/linux/image.h"

/* What is looked up only where it is needed. */
struct survey_extras {
	bool threads, devices, variables;
};

struct kernel_survey {
	struct page_walker *space; /* Of the image and the modules. */
	struct linux_image *image;
	uint64_t anchor_gpa;
	struct survey_extras extras;
};

/* A member whose offset is looked up in BTF. */
struct wanted_offset {
	size_t field; /* The offset of the uint32_t in the layout that takes it. */
	const char *paths; /* As for linux_types_offset(). */
	bool optional;
};

#define TASK_OFFSET(field) offsetof(struct linux_kernel_info, task.field)
#define PROCESS_OFFSET(field) offsetof(struct linux_kernel_info, process.field)

/* Fills @layout. @wanted ends with one that has no paths. */
static inline struct error *survey_offsets(const struct kernel_survey *survey,
					   const struct wanted_offset *wanted, void *layout)
{
	for (; wanted->paths; wanted++) {
		uint32_t offset = linux_types_offset(survey->image->types, wanted->paths);
		if (offset == NO_OFFSET && !wanted->optional)
			return error_new("its kernel's BTF has no %s", wanted->paths);
		memcpy((char *)layout + wanted->field, &offset, sizeof(offset));
	}
	return NULL;
}

/* The address of @name, or 0. */
static inline uint64_t survey_symbol(const struct kernel_survey *survey, const char *name)
{
	return linux_image_symbol(survey->image, name);
}

static inline uint64_t survey_variable(const struct kernel_survey *survey, const char *name,
				       uint64_t if_absent)
{
	uint64_t gva = survey_symbol(survey, name);

	return gva ? page_walker_word(survey->space, gva) : if_absent;
}
