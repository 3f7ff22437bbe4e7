/* The file being recorded to. An earlier one is touched only when the recording has really started. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct output {
	int fd;
	bool pipe; /* It cannot seek: standard output, a FIFO or a device. */
	bool is_live; /* A file in memory, whose reader frees what it has read. */
	const char *path; /* Borrowed. */
	char *draft_path; /* Until it is committed. */
	int directory_fd; /* While there is a draft. */
	bool is_claimed; /* No other recorder can take its name, as long as @claim_fd is open. */
	int claim_fd;
};

/* It fails while another recorder writes to @path, whose file would be lost. */
struct error *output_init(struct output *output, const char *path);
/* Borrows @fd, a file that the caller will name. @path is for messages. */
struct error *output_init_draft(struct output *output, int fd, const char *path);
void output_init_live(struct output *output, int fd);
/* Removes a draft. */
void output_deinit(struct output *output);

/* Gives the file its name, and an earlier file of that name the ending ".old". */
struct error *output_commit(struct output *output);

/* The recording is whole: it goes to sudo's caller, and another recorder may take its name. */
void output_finish(struct output *output);

/* How much more may be written. */
uint64_t output_room(const struct output *output);
