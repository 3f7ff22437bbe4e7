#include "host/perfdata/reading/tournament.h"

#include <string.h>

static tournament_key *make_empty_nodes(size_t width)
{
	return memset(g_new(tournament_key, 2 * width), 0xff, 2 * width * sizeof(tournament_key));
}

void tournament_init(struct tournament *tournament)
{
	*tournament = (struct tournament){ 1, make_empty_nodes(1) };
}

void tournament_deinit(struct tournament *tournament)
{
	g_free(tournament->nodes);
}

void tournament_widen(struct tournament *tournament, uint32_t number)
{
	while (number >= tournament->width) {
		size_t width = 2 * tournament->width;
		tournament_key *nodes = make_empty_nodes(width);
		memcpy(nodes + width, tournament->nodes + width / 2, width / 2 * sizeof(*nodes));
		for (size_t at = width; --at;)
			nodes[at] = MIN(nodes[2 * at], nodes[2 * at + 1]);
		g_free(tournament->nodes);
		*tournament = (struct tournament){ width, nodes };
	}
}
