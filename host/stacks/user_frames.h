/* Completes the user-space part of a host sample's stack, where the kernel's call chain lacks some of it. */
#pragma once

#include "host/names/dso_files.h"
#include "host/perfdata/chain.h"

struct user_frames;

/* Borrows its arguments. */
struct user_frames *user_frames_create(const struct machines *machines, struct dso_files *files,
				       const struct warnings *warnings);
void user_frames_destroy(struct user_frames *frames);

/* Whether the samples of @event may have frames beyond those in their call chains. */
bool event_has_user_frames(const struct event *event);

/*
 * The sample's chain, completed from its copy of the stack, its branch records or its link register. With
 * @stitch a full stack of branches goes on as the thread's previous one did. Valid until the next call.
 */
struct cursor user_frames_complete(struct user_frames *frames, const struct record *sample,
				   struct thread *thread, bool stitch);
