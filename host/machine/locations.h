/*
 * Attribution: turns an address of a sample into a location, which is what the address meant at that moment,
 * in a form that stays true whatever is mapped later. Equal locations get one dense id.
 */
#pragma once

#include "host/arch/address.h"
#include "host/base/intern.h"
#include "host/machine/machines.h"

/* The address space that a sample or a chain's marker claims for an address. */
enum space {
	SPACE_HOST_KERNEL,
	SPACE_HOST_USER,
	SPACE_GUEST_KERNEL,
	SPACE_GUEST_USER,
	SPACE_FOREIGN,
	SPACE_MARK, /* A marker in a guest's stack, such as CONTEXT_CUT, which is the address. */
	SPACE_EXIT, /* A VM exit. The address points to the reason's name, in the machines' pool. */
	SPACE_HOST_MARK, /* A marker in the host's stack: CONTEXT_CUT or MARK_LOOP. */
};

#define MARK_LOOP 0

enum location_kind {
	LOCATION_EXACT,
	LOCATION_RETURN, /* A return address: the call instruction ends one byte before. */
	LOCATION_DATA,
	/* Data in anonymous memory that directly follows a file's map, and may be its .bss. */
	LOCATION_BEHIND_FILE,
};

enum {
	MAX_INLINE_LEVEL = 255,
	MAX_KERNELS = 500000, /* A location has 19 bits for its kernel's id. The pipeline refuses more. */
};

struct location {
	uint64_t address; /* 0 in a process's own file, unless addresses are kept. */
	uint64_t file_off; /* For a guest's address in no file: 1 if its process is known. */
	/* For a guest this may be its hypervisor's file, which counts only in a test program. */
	uint32_t dso;
	struct kernel *kernel; /* The machine's at that moment. */
	enum space space;
	enum location_kind kind;
	/*
	 * With inlining expanded: 1 for the outer function, 2 for what is inlined into it, and so on. 0 is
	 * the whole address, not expanded.
	 */
	unsigned level;
	uint64_t samples; /* Those taken exactly here. */
};

struct locations {
	_Alignas(INTERN_ALIGNMENT) struct intern table;
	_Alignas(INTERN_ALIGNMENT) struct machines *machines; /* Borrowed. */
	bool keep_addresses; /* Tell apart the addresses at which processes have one file. */
	/* Host programs' return addresses that lie in no map, mostly junk, are all one location. */
	bool merge_unmapped;
};

void locations_init(struct locations *locations, struct machines *machines);
void locations_deinit(struct locations *locations);

/* A location that has no id yet. */
struct location_key {
	uint64_t words[3];
};

static inline uint32_t location_key_dso(const struct location_key *key)
{
	return (uint32_t)(key->words[2] >> 32);
}

static inline uint64_t location_key_file_off(const struct location_key *key)
{
	return key->words[1];
}

/* All of the key but its address and offset. */
static inline uint64_t location_key_owner(const struct location_key *key)
{
	return key->words[2];
}

/* Such a key has no address. */
static inline bool location_key_is_in_own_file(const struct location_key *key)
{
	return !key->words[0] && location_key_dso(key);
}

enum space location_key_space(const struct location_key *key);

void locations_find(struct locations *locations, struct thread *thread, enum space space, uint64_t address,
		    enum location_kind kind, struct location_key *ret);
/* For a branch or data address of a sample in @space, which need not be in that space itself. */
void locations_find_modeless(struct locations *locations, struct thread *thread, enum space space,
			     uint64_t address, enum location_kind kind, struct location_key *ret);
struct location_key location_key_of_loop(uint32_t iterations, uint32_t cycles);
/* The words of the note that has its latest sample's user stack. They are empty without one. */
struct cursor thread_user_chain(const struct thread *thread);
enum space sample_space(const struct record *sample);
/* The host thread that ran, and where the sample's own address is. */
struct thread *locations_find_sample(struct locations *locations, const struct record *sample,
				     struct location_key *ret);

void locations_add(struct locations *locations, const struct location_key *keys, size_t count,
		   uint32_t *ret_ids);
/* Also counts a sample at each. */
void locations_add_samples(struct locations *locations, const struct location_key *keys, size_t count,
			   uint32_t *ret_ids);
uint32_t locations_add_sample(struct locations *locations, const struct location_key *key);

uint32_t locations_add_level(struct locations *locations, uint32_t location, unsigned level);

struct location locations_at(const struct locations *locations, uint32_t id);

static inline const struct location_key *locations_key(const struct locations *locations, uint32_t id)
{
	return (const struct location_key *)intern_row(&locations->table, id);
}

static inline void locations_prefetch(const struct locations *locations, uint32_t id)
{
	__builtin_prefetch(intern_row(&locations->table, id) + 2);
}

/* What to subtract from the address to be inside its instruction. */
static inline unsigned location_step_back(const struct location *location)
{
	return location->kind == LOCATION_RETURN;
}

static inline bool location_is_data(const struct location *location)
{
	return location->kind >= LOCATION_DATA;
}

static inline bool location_is_in_guest_task(const struct location *location)
{
	return location->dso == DSO_UNKNOWN && location->file_off;
}

static inline bool location_is_loop(const struct location *location)
{
	return location->space == SPACE_HOST_MARK && location->address == MARK_LOOP;
}

static inline uint32_t location_loop_iterations(const struct location *location)
{
	return (uint32_t)(location->file_off >> 32);
}

/* Of all the iterations together. */
static inline uint32_t location_loop_cycles(const struct location *location)
{
	return (uint32_t)location->file_off;
}

static inline bool space_is_mark(enum space space)
{
	return space >= SPACE_MARK;
}

static inline bool space_is_guest(enum space space)
{
	return space == SPACE_GUEST_KERNEL || space == SPACE_GUEST_USER || space == SPACE_MARK;
}
