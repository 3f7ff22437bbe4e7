#include "host/analysis/filter.h"

#include "host/base/text.h"

struct condition {
	const struct key *key;
	GHashTable *values;
	const char *example; /* A value that the condition rejected. */
	bool met;
};

static void condition_clear(void *pointer)
{
	g_hash_table_unref(((struct condition *)pointer)->values);
}

void filter_init(struct filter *filter)
{
	*filter = (struct filter){ .conditions = g_array_new(FALSE, FALSE, sizeof(struct condition)),
				   .flags = g_ptr_array_new_with_free_func(g_free) };
	g_array_set_clear_func(filter->conditions, condition_clear);
}

void filter_deinit(struct filter *filter)
{
	g_array_unref(filter->conditions);
	g_ptr_array_unref(filter->flags);
}

static struct condition *condition_at(const struct filter *filter, size_t index)
{
	return &g_array_index(filter->conditions, struct condition, index);
}

static struct condition *condition_for(const struct filter *filter, const struct key *key)
{
	for (size_t i = 0; i < filter->conditions->len; i++) {
		if (condition_at(filter, i)->key == key)
			return condition_at(filter, i);
	}
	return NULL;
}

void filter_allow(struct filter *filter, const struct key *key, const char *value)
{
	if (!condition_for(filter, key)) {
		struct condition added = {
			.key = key, .values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)
		};
		g_array_append_val(filter->conditions, added);
	}
	g_hash_table_add(condition_for(filter, key)->values, g_strdup(value));
}

void filter_remember_flag(struct filter *filter, const char *name, const char *value)
{
	g_autofree char *flag = g_strdup_printf("--%s %s", name, value);

	g_ptr_array_add(filter->flags, text_printable(flag));
}

char *filter_describe(const struct filter *filter)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < filter->flags->len; i++)
		g_string_append_printf(text, "%s ", (const char *)filter->flags->pdata[i]);
	g_string_append(text, filter->hide_host ? "--guest " : filter->hide_guests ? "--host " : "");
	g_string_append(text, filter->hide_parentless ? "--exclude-other " : "");
	g_string_append(text, filter->shape.hide_unnamed ? "--hide-unresolved" : "");
	return g_strchomp(g_string_free(text, FALSE));
}

bool filter_uses(const struct filter *filter, const struct key *key)
{
	return condition_for(filter, key) != NULL;
}

void filter_add_keys(const struct filter *filter, struct key_list *keys)
{
	for (size_t i = 0; i < filter->conditions->len; i++)
		key_list_add(keys, condition_at(filter, i)->key);
	if (filter->hide_parentless)
		key_list_add(keys, key_find("parent"));
}

static bool meets(struct condition *condition, const struct pipeline *pipeline,
		  const struct attributed *sample)
{
	const struct key *key = condition->key;
	const char *value = key->value(pipeline, sample);
	const char *other = key->other_value ? key->other_value(pipeline, sample) : NULL;
	bool met = g_hash_table_contains(condition->values, value) ||
		   (other && g_hash_table_contains(condition->values, other));

	condition->met |= met;
	if (!met)
		condition->example = value;
	return met;
}

bool filter_accepts(const struct filter *filter, const struct pipeline *pipeline,
		    const struct attributed *sample)
{
	if ((filter->hide_guests || filter->hide_host) &&
	    (space_is_guest(locations_at(&pipeline->locations, sample->location).space) ? filter->hide_guests
											: filter->hide_host))
		return false;
	if (filter->hide_parentless && g_str_equal(key_find("parent")->value(pipeline, sample), NO_VALUE))
		return false;
	for (size_t i = 0; i < filter->conditions->len; i++) {
		if (!meets(condition_at(filter, i), pipeline, sample))
			return false;
	}
	return true;
}

bool filter_accepts_thread(const struct filter *filter, const struct pipeline *pipeline,
			   const struct thread *thread)
{
	for (size_t i = 0; i < filter->conditions->len; i++) {
		if (condition_at(filter, i)->key->of_thread &&
		    !meets(condition_at(filter, i), pipeline,
			   &(struct attributed){ thread->id, NO_LOCATION }))
			return false;
	}
	return true;
}

bool filter_accepts_vm(const struct filter *filter, const char *name, int32_t pid)
{
	const struct condition *conditions[] = { condition_for(filter, key_find("machine")),
						 condition_for(filter, key_find("vm")) };
	g_autofree char *by_pid = g_strdup_printf("guest/%d", pid);

	for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++) {
		if (conditions[i] && !g_hash_table_contains(conditions[i]->values, by_pid) &&
		    !(name && g_hash_table_contains(conditions[i]->values, name)))
			return false;
	}
	return true;
}

void filter_explain_nothing(const struct filter *filter, const struct warnings *warnings)
{
	for (size_t i = 0; i < filter->conditions->len; i++) {
		const struct condition *condition = condition_at(filter, i);
		if (!condition->met && condition->example)
			warnings_add(warnings,
				     "no sample has that %s; one has \"%s\", and a report by %s without this "
				     "filter lists them all",
				     condition->key->name, condition->example, condition->key->name);
	}
}
