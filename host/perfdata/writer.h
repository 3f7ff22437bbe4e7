/*
 * Writes a recording that is valid after every flush: the header then covers all the records so far, and each
 * feature is also among them, as a note. A pipe gets perf's pipe format.
 */
#pragma once

#include "host/perfdata/event.h"
#include "host/perfdata/notes/note.h"
#include "host/perfdata/record.h"

struct writer;

/* Borrows @fd, which is empty. Nothing is written before the first flush. */
struct writer *writer_create(int fd, bool pipe, const struct event_list *events);
void writer_destroy(struct writer *writer);
DEFINE_RELEASE(writer)

/* What writer_add_bytes() is given from now on is compressed, at zstd's @level. */
void writer_compress(struct writer *writer, int level);

/* Adds whole records. */
void writer_add_bytes(struct writer *writer, const void *records, size_t size);
void writer_add_record(struct writer *writer, const struct record *record);
void writer_add_note(struct writer *writer, const struct note *note);
void writer_add_feature(struct writer *writer, unsigned feature, const GByteArray *content);
/* Adds a FINISHED_ROUND: no later record is older than those before the previous one. */
void writer_end_round(struct writer *writer);

/* What the file will hold at most after the next flush, and how much of that is not yet written. */
uint64_t writer_size(const struct writer *writer);
size_t writer_pending(const struct writer *writer);

/* After a failure the file stays as the previous flush left it, and the pending records are dropped. */
struct error *writer_flush(struct writer *writer);
/* Flushes, marks the recording as complete and writes the trailer. */
struct error *writer_finish(struct writer *writer);
