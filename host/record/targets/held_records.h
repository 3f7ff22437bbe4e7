/*
 * The records that describe processes which are no target yet: their forks, names and maps. A process is
 * known to run a VM only after it has mapped its code, so they wait in memory, within a limit, and most never
 * reach the file.
 */
#pragma once

#include "host/perfdata/record.h"

struct held_records;

struct held_records *held_records_create(void);
void held_records_destroy(struct held_records *held);

/* Copies @record, which describes @pid and was parsed from @bytes. Records may come in any order. */
void held_records_add(struct held_records *held, int32_t pid, const struct record *record,
		      const uint8_t *bytes, size_t size);

/*
 * Appends those of the program that has @pid at @time_ns, and forgets them. None is dated before @time_ns,
 * since readers have passed that point. Returns false if /proc has more to tell: they hold no exec.
 */
bool held_records_release(struct held_records *held, int32_t pid, uint64_t time_ns, GByteArray *out);

/* Forgets the processes that ended well before @time_ns. */
void held_records_expire(struct held_records *held, uint64_t time_ns);
