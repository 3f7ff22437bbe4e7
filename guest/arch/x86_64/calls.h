/* Whether a return address can belong to a call that led to a given function,
 * by the guest kernel's own code. */
#pragma once

#include "guest/arch/x86_64/branches.h"
#include "guest/linux/functions.h"
#include "guest/linux/reader.h"

/* Remembers what it has read. It borrows the reader. */
struct calls;

struct calls *calls_create(struct linux_reader *reader);
void calls_destroy(struct calls *calls);
DEFINE_RELEASE(calls)

enum call_link calls_link(struct calls *calls, uint64_t return_address, const struct kernel_function *callee);
/* For a kernel with frame pointers: whether the function has pointed RBP at its own frame when it is at @pc.
 */
bool calls_has_frame(struct calls *calls, uint64_t pc);
