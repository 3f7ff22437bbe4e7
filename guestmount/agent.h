/*
 * Reads a guest's files through QEMU's guest agent. libvirt marks a domain as tainted once this is used on
 * it. The agent's answers are handed on as they are, for a worker to parse.
 */
#pragma once

#include "host/base/error.h"

#include <stdint.h>

enum {
	AGENT_TOTAL_SECONDS = 120
};

struct agent;

/* The domain is as domain_find_running() takes it. A hung agent or libvirt costs bounded time, and fails with
 * ETIMEDOUT. */
struct error *agent_create(const char *uri, const char *name, const char *uuid, struct agent **ret);
void agent_destroy(struct agent *agent);
DEFINE_RELEASE(agent)

/* The caller frees the answers. A file is opened for reading only. */
struct error *agent_open_file(struct agent *agent, const char *path, char **ret);
struct error *agent_read_file(struct agent *agent, int64_t handle, char **ret);
struct error *agent_close_file(struct agent *agent, int64_t handle, char **ret);
