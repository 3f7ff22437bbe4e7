#include "host/machine/addr_space.h"

#include <glib.h>

/*
 * A treap ordered by start. A node with several owners is never changed: whoever needs to change it makes a
 * copy. The functions that take a tree consume that reference, and those that return one hand it over.
 */
struct map_node {
	struct mapping map;
	struct map_node *left, *right;
	uint32_t priority, owners;
};

static struct map_node *share(struct map_node *node)
{
	if (node)
		node->owners++;
	return node;
}

static void drop(struct map_node *node)
{
	if (!node || --node->owners)
		return;
	drop(node->left);
	drop(node->right);
	g_free(node);
}

/* The priority is random, so that no recording can choose addresses that unbalance the tree. */
static struct map_node *node_create(const struct mapping *map)
{
	struct map_node *node = g_new(struct map_node, 1);
	*node = (struct map_node){ .map = *map, .priority = g_random_int(), .owners = 1 };
	return node;
}

static struct map_node *make_own(struct map_node *node)
{
	if (node->owners == 1)
		return node;
	node->owners--;
	struct map_node *copy = g_new(struct map_node, 1);
	*copy = (struct map_node){ node->map, share(node->left), share(node->right), node->priority, 1 };
	return copy;
}

/* Into the mappings that start below @address, and the others. */
static void split(struct map_node *tree, uint64_t address, struct map_node **below, struct map_node **others)
{
	while (tree) {
		tree = make_own(tree);
		if (tree->map.start < address) {
			*below = tree;
			below = &tree->right;
			tree = tree->right;
		} else {
			*others = tree;
			others = &tree->left;
			tree = tree->left;
		}
	}
	*below = *others = NULL;
}

static struct map_node *join(struct map_node *low, struct map_node *high)
{
	if (!low || !high)
		return low ? low : high;
	if (low->priority > high->priority) {
		low = make_own(low);
		low->right = join(low->right, high);
		return low;
	}
	high = make_own(high);
	high->left = join(low, high->left);
	return high;
}

void addr_space_clear(struct addr_space *space)
{
	drop(space->root);
	*space = (struct addr_space){ .changes = space->changes + 1 };
}

struct addr_space addr_space_copy(const struct addr_space *space)
{
	return (struct addr_space){ .root = share(space->root) };
}

const struct mapping *addr_space_next(const struct addr_space *space, uint64_t address)
{
	const struct mapping *best = NULL;

	for (const struct map_node *node = space->root; node;) {
		if (node->map.end <= address) {
			node = node->right;
			continue;
		}
		best = &node->map;
		node = node->map.start <= address ? NULL : node->left;
	}
	return best;
}

void addr_space_insert(struct addr_space *space, const struct mapping *map)
{
	if (map->end <= map->start)
		return;
	struct mapping head = *addr_space_find(space, map->start), tail = *addr_space_find(space, map->end);
	bool has_head = head.end && head.start < map->start, has_tail = tail.end && tail.start < map->end;
	struct map_node *low, *covered, *high;

	split(space->root, has_head ? head.start : map->start, &low, &high);
	split(high, map->end, &covered, &high);
	drop(covered);
	if (has_head) {
		head.end = map->start;
		low = join(low, node_create(&head));
	}
	if (has_tail) {
		tail.file_off = mapping_file_off(&tail, map->end);
		tail.start = map->end;
		high = join(node_create(&tail), high);
	}
	*space = (struct addr_space){ .root = join(join(low, node_create(map)), high),
				      .changes = space->changes + 1 };
}

const struct mapping *addr_space_search(struct addr_space *space, uint64_t address)
{
	static const struct mapping miss;
	const struct mapping *map = addr_space_next(space, address);

	if (!map || map->start > address)
		return &miss;
	space->last_found = map;
	return map;
}
