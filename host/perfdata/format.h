/* The numbers of the perf.data format that linux/perf_event.h does not have. */
#pragma once

#include <linux/perf_event.h>

#define FILE_MAGIC 0x32454c4946524550ULL /* "PERFILE2" on a little-endian machine. */
#define OLD_FILE_MAGIC "PERFFILE"

enum {
	PIPE_HEADER_SIZE = 16,
	OLD_FILE_HEADER_SIZE = 72, /* Without the feature bits. */
	FILE_HEADER_SIZE = 104,
	SECTION_SIZE = 16, /* An offset and a size. */
	RECORD_HEADER_SIZE = 8,
	RECORD_MAX_SIZE = 0xfff8,
};

/* Linux 6.19 can unwind a sample's user stack later, when its thread returns to user mode. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* Ends a chain. The cookie of such a record follows. */
enum {
	RECORD_CALLCHAIN_DEFERRED = 22
};

/* Records that a tool writes, not the kernel. */
enum {
	RECORD_FIRST_TOOL_TYPE = 64,
	RECORD_ATTR = 64,
	RECORD_NOTE = 65, /* Retired by perf, which skips it. See note.h. */
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
	RECORD_FIRST_SIMPLEPERF_TYPE = 32768,
};

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OS_RELEASE = 4,
	FEATURE_TOOL_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_CPU_COUNT = 7,
	FEATURE_CPU_DESCRIPTION = 8,
	FEATURE_CPU_ID = 9,
	FEATURE_TOTAL_MEMORY = 10,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_CLOCKID = 23,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_COMPRESSION = 27,
	FEATURE_CPU_CAPABILITIES = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_PMU_CAPABILITIES = 31,
	FEATURE_COUNT = 256,
};

enum {
	BUILD_ID_HAS_SIZE = 1 << 15, /* In the misc field of an entry of the build id table. */
	EVENT_UPDATE_NAME = 2,
};

/* The pids that stand for machines in kernel map records and in the build id table. */
enum {
	HOST_PID = -1,
	DEFAULT_GUEST_PID = 0,
};

#define HOST_KERNEL_NAME "[kernel.kallsyms]"
#define GUEST_KERNEL_NAME "[guest.kernel.kallsyms]"
#define GUEST_KERNEL_PREFIX "[guest.kernel.kallsyms"
#define TRAMPOLINE_NAME "__entry_SYSCALL_64_trampoline"
