#include "host/output/report/call_tree.h"

#include "host/base/text.h"

#define ROOT UINT32_MAX

enum {
	FIGURES_WIDTH = 18,
	NARROWEST_NAME = 24,
};

struct node {
	struct counts total, self;
	struct loop_sums loop;
	uint32_t first_child, next_sibling; /* Plus one. Only those that are shown. */
	uint32_t heaviest_child; /* Plus one. */
	bool is_shown;
};

struct tree {
	const struct report *report;
	const struct table *table;
	struct intern keys; /* (parent, name) */
	GArray *nodes;
	uint32_t first_root;
	GStringChunk *owners;
	GString *indent;
	FILE *out;
};

static struct node *node_at(const struct tree *tree, uint32_t id)
{
	return &g_array_index(tree->nodes, struct node, id);
}

static uint32_t descend(struct tree *tree, uint32_t parent, const char *name, struct counts counts)
{
	uint32_t id = intern_add(&tree->keys, (uint64_t[]){ parent, (uintptr_t)name });

	if (id == tree->nodes->len)
		g_array_set_size(tree->nodes, id + 1);
	counts_add(&node_at(tree, id)->total, counts);
	return id;
}

static void add_path(struct tree *tree, struct paths *paths, uint32_t index)
{
	const struct path whole = paths_at(paths, index), *path = &whole;
	bool inverted = tree->report->tree == TREE_CALLEE;
	g_autofree char *owner = g_strconcat(path->machine, ": ", path->process, NULL);
	uint32_t id = descend(tree, ROOT, g_string_chunk_insert_const(tree->owners, owner), path->counts);

	for (size_t i = 0; i < path->depth; i++) {
		id = descend(tree, id, path->frames[inverted ? path->depth - 1 - i : i], path->counts);
		struct loop_sums loop = paths_loop(paths, index, inverted ? i : path->depth - 1 - i);
		node_at(tree, id)->loop.iterations += loop.iterations;
		node_at(tree, id)->loop.cycles += loop.cycles;
		if (i == (inverted ? 0 : path->depth - 1))
			counts_add(&node_at(tree, id)->self, path->counts);
	}
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct tree *tree = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	double a_share = table_percent(tree->table, node_at(tree, a)->total),
	       b_share = table_percent(tree->table, node_at(tree, b)->total);

	if (a_share != b_share)
		return a_share < b_share ? -1 : 1;
	return strcmp(intern_pointer(intern_row(&tree->keys, b)[1]),
		      intern_pointer(intern_row(&tree->keys, a)[1]));
}

static uint32_t parent_of(const struct tree *tree, uint32_t id)
{
	return (uint32_t)*intern_row(&tree->keys, id);
}

/* Returns how many more functions are shown with the node and all above it. A root is no function. */
static size_t show_node(struct tree *tree, uint32_t id)
{
	size_t added = 0;

	for (; id != ROOT && !node_at(tree, id)->is_shown; id = parent_of(tree, id)) {
		node_at(tree, id)->is_shown = true;
		added += parent_of(tree, id) != ROOT;
	}
	return added;
}

/* Shows the heaviest stack of each of the heaviest functions to its end: outer frames alone say little. */
static void show_heaviest_stacks(struct tree *tree, size_t shown, size_t wanted)
{
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t id = 0; id < tree->nodes->len; id++) {
		if (parent_of(tree, id) != ROOT)
			g_array_append_val(functions, id);
	}
	g_array_sort_with_data(functions, compare_nodes, tree);
	for (size_t i = 0; i < functions->len; i++) {
		uint32_t id = g_array_index(functions, uint32_t, i);
		node_at(tree, parent_of(tree, id))->heaviest_child = id + 1;
	}
	for (size_t i = functions->len; i-- && shown < wanted;) {
		uint32_t id = g_array_index(functions, uint32_t, i);
		while (node_at(tree, id)->heaviest_child)
			id = node_at(tree, id)->heaviest_child - 1;
		shown += show_node(tree, id);
	}
}

static void choose_shown_nodes(struct tree *tree)
{
	size_t shown = 0;

	for (uint32_t id = 0; id < tree->nodes->len; id++) {
		if (table_percent(tree->table, node_at(tree, id)->total) >= tree->report->percent_limit)
			shown += show_node(tree, id);
	}
	size_t wanted = rows_to_show(shown, tree->report->limit_is_default);
	if (shown < wanted)
		show_heaviest_stacks(tree, shown, wanted);
}

/* Links each shown node in at the head of its parent's children, the lightest first. */
static void link_shown_nodes(struct tree *tree)
{
	g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (uint32_t id = 0; id < tree->nodes->len; id++) {
		if (node_at(tree, id)->is_shown)
			g_array_append_val(shown, id);
	}
	g_array_sort_with_data(shown, compare_nodes, tree);
	for (size_t i = 0; i < shown->len; i++) {
		uint32_t id = g_array_index(shown, uint32_t, i), parent = parent_of(tree, id);
		uint32_t *head = parent == ROOT ? &tree->first_root : &node_at(tree, parent)->first_child;
		node_at(tree, id)->next_sibling = *head;
		*head = id + 1;
	}
}

static void write_line(const struct tree *tree, uint32_t id, const char *branch)
{
	const struct node *node = node_at(tree, id);
	size_t columns =
		tree->report->columns ? MAX(tree->report->columns, FIGURES_WIDTH + NARROWEST_NAME) : SIZE_MAX;
	size_t indent = MIN(tree->indent->len, columns - FIGURES_WIDTH - NARROWEST_NAME);
	g_autofree char *name = text_shorten(intern_pointer(intern_row(&tree->keys, id)[1]),
					     columns - FIGURES_WIDTH - indent - strlen(branch));

	fprintf(tree->out, "%6.2f%%  ", table_percent(tree->table, node->total));
	if (node->self.samples)
		fprintf(tree->out, "%6.2f%%", table_percent(tree->table, node->self));
	fprintf(tree->out, "%*s%s%s%s", node->self.samples ? 2 : 9, "",
		tree->indent->str + tree->indent->len - indent, branch, name);
	if (node->loop.iterations)
		fprintf(tree->out, " %.1f iterations",
			(double)node->loop.iterations / (double)node->total.samples);
	if (node->loop.cycles)
		fprintf(tree->out, " of %.1f cycles",
			(double)node->loop.cycles / (double)node->loop.iterations);
	fputc('\n', tree->out);
}

/* An only child goes straight below its parent, so that a deep stack does not run off the screen. */
static void write_children(struct tree *tree, uint32_t id)
{
	uint32_t child = node_at(tree, id)->first_child;

	for (; child && !node_at(tree, child - 1)->next_sibling;
	     child = node_at(tree, child - 1)->first_child)
		write_line(tree, child - 1, "");
	for (; child; child = node_at(tree, child - 1)->next_sibling) {
		bool last = !node_at(tree, child - 1)->next_sibling;
		write_line(tree, child - 1, last ? "`-" : "|-");
		g_string_append(tree->indent, last ? "  " : "| ");
		write_children(tree, child - 1);
		g_string_truncate(tree->indent, tree->indent->len - 2);
	}
}

void call_tree_write(const struct report *report, const struct table *table, struct paths *paths, FILE *out)
{
	g_autoptr(GArray) nodes = g_array_new(FALSE, TRUE, sizeof(struct node));
	g_autoptr(GStringChunk) owners = g_string_chunk_new(1024);
	g_autoptr(GString) indent = g_string_new(NULL);
	struct tree tree = { report, table, .nodes = nodes, .owners = owners, .indent = indent, .out = out };

	intern_init(&tree.keys, 2, 0);
	for (uint32_t index = 0; index < paths_count(paths); index++)
		add_path(&tree, paths, index);
	choose_shown_nodes(&tree);
	link_shown_nodes(&tree);
	fprintf(out, "  Total     Self  %s\n",
		report->tree == TREE_CALLEE ? "Function, and below it its callers"
					    : "Function, and below it what it calls");
	for (uint32_t root = tree.first_root; root; root = node_at(&tree, root - 1)->next_sibling) {
		fputs(root == tree.first_root ? "" : "\n", out);
		write_line(&tree, root - 1, "");
		write_children(&tree, root - 1);
	}
	intern_deinit(&tree.keys);
}
