/* The process that runs libtraceevent for a trace_printer, and the packets that the two exchange. */
#pragma once

#include "host/perfdata/tracing/trace_format.h"

enum {
	TRACE_PACKET_MAX = 1 << 16
};

enum trace_packet_kind {
	/* To the child: the address of a format, valid there since the fork, and a raw sample. */
	PACKET_SAMPLE,
	PACKET_POINTER, /* From the child: an address to name. */
	PACKET_FUNCTION, /* To the child: the function's start and name, which is empty if there is none. */
	PACKET_TEXT, /* From the child: the printed sample. */
};

struct trace_packet {
	uint64_t kind, address;
	size_t size;
	char bytes[TRACE_PACKET_MAX + 1]; /* A NUL follows those received. */
};

/* Bytes beyond TRACE_PACKET_MAX are dropped. Both return false if the other process has gone. */
bool trace_packet_send(int fd, enum trace_packet_kind kind, uint64_t address, const void *bytes, size_t size);
bool trace_packet_receive(int fd, struct trace_packet *ret);

struct trace_child {
	pid_t pid; /* 0 while there is none. */
	int fd;
};

bool trace_child_start(struct trace_child *child, bool big_endian, int long_size);
void trace_child_stop(struct trace_child *child);
