#include "host/stacks/shape.h"

enum {
	LEVELS, /* How many frames the location becomes; 0 until that is known. */
	FIRST_LEVEL, /* The location of level 1, which the others follow. */
	MATCHES,
	LOCATION_WORDS,
};

void shaper_init(struct shaper *shaper, const struct shape *shape, struct stacks *stacks, struct names *names)
{
	*shaper = (struct shaper){ *shape, stacks, names,
				   .locations = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
	intern_init(&shaper->done, 1, 1);
	intern_init(&shaper->of_location, 1, LOCATION_WORDS);
}

void shaper_deinit(struct shaper *shaper)
{
	intern_deinit(&shaper->done);
	intern_deinit(&shaper->of_location);
	g_array_unref(shaper->locations);
}

/* Valid until the next location is asked for. */
static const uint64_t *facts_of(struct shaper *shaper, uint32_t location)
{
	uint64_t *facts =
		intern_value(&shaper->of_location, intern_add(&shaper->of_location, &(uint64_t){ location }));

	if (facts[LEVELS])
		return facts;
	const char *symbol = names_frame(shaper->names, location)->symbol;
	bool is_whole = !locations_at(shaper->stacks->locations, location).level;
	unsigned depth = shaper->shape.inlines && is_whole ? names_inline_depth(shaper->names, location) : 0;
	facts[MATCHES] = symbol && shaper->shape.ignore_callees &&
			 g_regex_match(shaper->shape.ignore_callees, symbol, 0, NULL);
	facts[LEVELS] = MIN(depth + 1, MAX_INLINE_LEVEL);
	facts[FIRST_LEVEL] = location;
	for (unsigned level = 1; depth && level <= facts[LEVELS]; level++) {
		uint32_t id = locations_add_level(shaper->stacks->locations, location, level);
		facts[FIRST_LEVEL] = level == 1 ? id : facts[FIRST_LEVEL];
		names_frame(shaper->names, id);
	}
	return facts;
}

/* Appends from the innermost frame on. */
static void add_frames(struct shaper *shaper, uint32_t location)
{
	const uint64_t *facts = facts_of(shaper, location);
	uint32_t first = (uint32_t)facts[FIRST_LEVEL];

	for (uint32_t id = first + (uint32_t)facts[LEVELS]; id-- > first;) {
		if (shaper->shape.hide_unnamed && !names_frame(shaper->names, id)->symbol)
			continue;
		if (shaper->shape.ignore_callees && facts_of(shaper, id)[MATCHES])
			g_array_set_size(shaper->locations, 0);
		g_array_append_val(shaper->locations, id);
	}
}

static uint64_t reshape(struct shaper *shaper, const struct attributed *sample)
{
	uint32_t callers = NO_STACK;

	g_array_set_size(shaper->locations, 0);
	add_frames(shaper, sample->location);
	if (!shaper->locations->len)
		return intern_pair(NO_STACK, NO_LOCATION);
	for (uint32_t stack = sample->callers; stack != NO_STACK;
	     stack = stacks_caller(shaper->stacks, stack))
		add_frames(shaper, stacks_location(shaper->stacks, stack));
	size_t depth = shaper->shape.max_depth ? MIN(shaper->locations->len, shaper->shape.max_depth)
					       : shaper->locations->len;
	while (--depth)
		callers = stacks_push(shaper->stacks, callers,
				      g_array_index(shaper->locations, uint32_t, depth));
	return intern_pair(callers, g_array_index(shaper->locations, uint32_t, 0));
}

bool shaper_apply(struct shaper *shaper, struct attributed *sample)
{
	const struct shape *shape = &shaper->shape;

	if (!shape->inlines && !shape->hide_unnamed && !shape->ignore_callees && !shape->max_depth)
		return true;
	uint32_t known = shaper->done.count,
		 id = intern_add(&shaper->done,
				 &(uint64_t){ intern_pair(sample->callers, sample->location) });
	uint64_t *result = intern_value(&shaper->done, id);
	if (id == known)
		*result = reshape(shaper, sample);
	sample->callers = (uint32_t)(*result >> 32);
	sample->location = (uint32_t)*result;
	return sample->location != NO_LOCATION;
}
