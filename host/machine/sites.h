/*
 * Attribution: turns an address of a sample into a site, which is what the address meant at that moment, in a
 * form that stays true whatever is mapped later. Equal sites get one dense id.
 */
#pragma once

#include "host/base/intern.h"
#include "host/machine/machines.h"

/* The address space that a sample or a chain's marker claims for an address. */
enum space {
	SPACE_HOST_KERNEL,
	SPACE_HOST_USER,
	SPACE_GUEST_KERNEL,
	SPACE_GUEST_USER,
	SPACE_FOREIGN,
	SPACE_MARK, /* No code, but a word about a guest's stack. The address is the chain's marker. */
	SPACE_EXIT, /* The step from a guest to the host. The address points to its name, in the machines'
		       pool. */
	SPACE_HOST_MARK, /* A word about the host's stack: CONTEXT_CUT or MARK_LOOP. */
};

#define MARK_LOOP 0

enum site_kind {
	SITE_EXACT,
	SITE_RETURN, /* The call is one byte before. */
	SITE_DATA,
	SITE_BEHIND_FILE, /* Data in anonymous memory that follows the file's map, and may be its zeroed
			     variables. */
};

enum {
	MAX_INLINE_LEVEL = 255
};

struct site {
	uint64_t address; /* 0 in a process's own file, unless addresses are kept. */
	uint64_t file_off; /* For a guest's address in no file: 1 if its process is known. */
	uint32_t
		dso; /* For a guest this may be its hypervisor's file, which counts only in a test program. */
	struct kernel *kernel; /* The machine's at that moment. */
	enum space space;
	enum site_kind kind;
	/* 0 for all that is at the address. Where that is taken apart: 1 for the function, 2 for what is
	 * inlined into it, and so on. */
	unsigned level;
	uint64_t samples; /* Those taken exactly here. */
};

struct sites {
	struct machines *machines; /* Borrowed. */
	bool keep_addresses; /* Tell apart the addresses at which processes have one file. */
	bool merge_strays; /* Host programs' return addresses that lie in no map are all one site. Most are
			      junk. */
	struct intern table;
};

void sites_init(struct sites *sites, struct machines *machines);
void sites_deinit(struct sites *sites);

/* A site that has no id yet. */
struct site_key {
	uint64_t words[3];
};

static inline bool site_key_is_in_file(const struct site_key *key)
{
	return key->words[2] >> 32 != DSO_UNKNOWN;
}

void sites_locate(struct sites *sites, struct thread *thread, enum space space, uint64_t address,
		  enum site_kind kind, struct site_key *ret);
/* For a branch or data address of a sample in @space, which need not be in that space itself. */
void sites_locate_modeless(struct sites *sites, struct thread *thread, enum space space, uint64_t address,
			   enum site_kind kind, struct site_key *ret);
struct site_key site_key_of_loop(uint32_t iterations, uint32_t cycles);
enum space sample_space(const struct record *sample);
/* The host thread that ran, and where the sample's own address is. */
struct thread *sites_locate_sample(struct sites *sites, const struct record *sample, struct site_key *ret);

void sites_add(struct sites *sites, const struct site_key *keys, size_t count, uint32_t *ret_ids);
/* Also counts a sample at each. */
void sites_add_samples(struct sites *sites, const struct site_key *keys, size_t count, uint32_t *ret_ids);

uint32_t sites_add_level(struct sites *sites, uint32_t site, unsigned level);

struct site sites_at(const struct sites *sites, uint32_t id);

/* What to take from an address to be inside its instruction. */
static inline unsigned site_step_back(const struct site *site)
{
	return site->kind == SITE_RETURN;
}

static inline bool site_is_data(const struct site *site)
{
	return site->kind >= SITE_DATA;
}

static inline bool site_is_in_guest_task(const struct site *site)
{
	return site->dso == DSO_UNKNOWN && site->file_off;
}

static inline bool site_is_loop(const struct site *site)
{
	return site->space == SPACE_HOST_MARK && site->address == MARK_LOOP;
}

static inline uint32_t site_loop_iterations(const struct site *site)
{
	return (uint32_t)(site->file_off >> 32);
}

/* Of all the iterations together. */
static inline uint32_t site_loop_cycles(const struct site *site)
{
	return (uint32_t)site->file_off;
}

static inline bool space_is_mark(enum space space)
{
	return space >= SPACE_MARK;
}

static inline bool space_is_guest(enum space space)
{
	return space == SPACE_GUEST_KERNEL || space == SPACE_GUEST_USER || space == SPACE_MARK;
}

/* On 64-bit machines Linux keeps the upper half of the address space to itself. */
static inline bool address_is_high(uint64_t address)
{
	return address >> 63;
}

/* Where x86-64 Linux puts its image, whatever the slide. */
static inline bool address_is_in_image_area(uint64_t address)
{
	return address >= 0xffffffff80000000 && address < 0xffffffffc0000000;
}
