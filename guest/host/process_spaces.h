/* The address spaces of the host's own processes, in the form that a guest's have. Any call may block. */
#pragma once

#include "guest/capture/capture.h"
#include "guest/unwind/address_space.h"
#include "guest/worker/guest.h"

struct process_spaces;

/* Borrows @guest, whose user_stacks owns the files. */
struct process_spaces *process_spaces_create(struct guest *guest);
void process_spaces_destroy(struct process_spaces *spaces);

/* That of the captured process, if it maps a Python. It is valid until the next call. A capture whose task
 * has no mm_start_stack gets that, and has the maps read anew. */
struct address_space *process_spaces_find(struct process_spaces *spaces, struct capture *capture);
