/*
 * Finds the earliest of some numbered entries, whose times change. Unlike in a heap, a change walks a path
 * that is known beforehand and takes no branch, which matters when 256 CPUs' samples are merged.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* From its highest bits down: a time, a rank that decides between equal times, and the entry's number. */
typedef unsigned __int128 tournament_key;

#define NO_ENTRY (~(tournament_key)0)

struct tournament {
	size_t width; /* A power of two. */
	tournament_key *nodes; /* A tree with its root at 1, and the entries from @width on. */
};

void tournament_init(struct tournament *tournament);
void tournament_deinit(struct tournament *tournament);
/* Makes room for the entries up to @number. */
void tournament_widen(struct tournament *tournament, uint32_t number);

static inline tournament_key tournament_key_make(uint64_t time_ns, uint32_t rank, uint32_t number)
{
	return (tournament_key)time_ns << 64 | ((uint64_t)rank << 32 | number);
}

/* NO_ENTRY if there is none. */
static inline tournament_key tournament_winner(const struct tournament *tournament)
{
	return tournament->nodes[1];
}

/* @key is NO_ENTRY to take the entry out. Returns the winner. */
static inline tournament_key tournament_set(const struct tournament *tournament, uint32_t number,
					    tournament_key key)
{
	tournament_key *nodes = tournament->nodes;
	size_t at = tournament->width + number;

	for (nodes[at] = key; at > 1; nodes[at] = key) {
		key = MIN(key, nodes[at ^ 1]);
		at /= 2;
	}
	return key;
}
