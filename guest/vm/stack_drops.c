#include "guest/vm/stack_drops.h"

struct vm_state {
	bool is_test_program;
	uint64_t unfollowed_ns; /* Of the last sample with DROP_NO_KERNEL, or 0 if one was followed since. */
};

struct stack_drops {
	struct drop_tally *tally;
	GHashTable *vms; /* struct vm_state, by pid. */
};

struct stack_drops *stack_drops_create(struct drop_tally *tally)
{
	struct stack_drops *drops = g_new(struct stack_drops, 1);

	*drops = (struct stack_drops){ tally, g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	return drops;
}

void stack_drops_destroy(struct stack_drops *drops)
{
	g_hash_table_unref(drops->vms);
	g_free(drops);
}

static struct vm_state *state_of(struct stack_drops *drops, int32_t pid)
{
	struct vm_state *vm = g_hash_table_lookup(drops->vms, GINT_TO_POINTER(pid));

	if (!vm) {
		vm = g_new0(struct vm_state, 1);
		g_hash_table_insert(drops->vms, GINT_TO_POINTER(pid), vm);
	}
	return vm;
}

void stack_drops_add(struct stack_drops *drops, const struct record *sample, enum drop_cause cause)
{
	struct vm_state *vm = state_of(drops, sample->pid);
	struct drop drop = { sample->pid, cause, 1 };

	if (cause == DROP_NO_KERNEL && vm->is_test_program) {
		drop.cause = DROP_UNKNOWN_CODE;
	} else if (cause == DROP_NO_KERNEL && sample->time_ns > vm->unfollowed_ns) {
		drop.span_ns = vm->unfollowed_ns ? sample->time_ns - vm->unfollowed_ns : 0;
		vm->unfollowed_ns = sample->time_ns;
	}
	drop_tally_add(drops->tally, drop);
}

void stack_drops_add_followed(struct stack_drops *drops, int32_t pid, bool is_test_program)
{
	struct vm_state *vm = state_of(drops, pid);

	if (vm->unfollowed_ns)
		drop_tally_move(drops->tally, pid, DROP_NO_KERNEL,
				is_test_program ? DROP_UNKNOWN_CODE : DROP_BEFORE_KERNEL);
	*vm = (struct vm_state){ is_test_program };
}
