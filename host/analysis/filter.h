/* Which samples to show: those that have, for every key that was named, one of its values. */
#pragma once

#include "host/analysis/keys/keys.h"

struct filter {
	GArray *conditions;
	GPtrArray *flags; /* The flags that made the conditions, printable. */
	bool hide_host, hide_guests;
	bool off_cpu, idle; /* Waits in place of samples; also those that may only be for work. */
	bool hide_parentless; /* Hides samples that have no value for the key "parent". */
	struct shape shape; /* Applied to stacks before the conditions. */
};

void filter_init(struct filter *filter);
void filter_deinit(struct filter *filter);

void filter_allow(struct filter *filter, const struct key *key, const char *value);
/* Keeps --@name @value as the user gave it, for filter_describe(). */
void filter_remember_flag(struct filter *filter, const char *name, const char *value);
/* The flags by which it leaves samples out; empty if there are none. The caller frees it. */
char *filter_describe(const struct filter *filter);
bool filter_uses(const struct filter *filter, const struct key *key);

/* Adds the keys that it has conditions on. */
void filter_add_keys(const struct filter *filter, struct key_list *keys);

bool filter_accepts(const struct filter *filter, const struct pipeline *pipeline,
		    const struct attributed *sample);

/* Tests only the conditions that are about threads. */
bool filter_accepts_thread(const struct filter *filter, const struct pipeline *pipeline,
			   const struct thread *thread);

/* Tests only the conditions on the keys "machine" and "vm". @name may be NULL. */
bool filter_accepts_vm(const struct filter *filter, const char *name, int32_t pid);

/* Says which keys no sample got past, after all have been tried. */
void filter_explain_nothing(const struct filter *filter, const struct warnings *warnings);
