/*
 * What the recorder needs of guests and the kernel cannot give: their kernels, and their samples' call
 * chains. The recorder calls it on its own thread, and no method waits for anything.
 */
#pragma once

#include "host/perfdata/notes/table_numbers.h"
#include "host/perfdata/record.h"
#include "host/stacks/guest_health.h"
#include "host/symbols/kernel/kernel_symbols.h"

struct traces;

/* Takes what is finished. All is borrowed. */
struct guest_sink {
	/* @sample has only the members that every record has. */
	void (*add_sample)(void *context, const struct record *sample, const uint8_t *bytes, size_t size);
	void (*add_note)(void *context, const struct note *note);
	/* @notes has the tables that are new, and then the kernel's own note. @outline has no symbols. */
	void (*add_kernel)(void *context, const struct kernel_symbols *outline, const GPtrArray *notes);
	/* One of the files that were asked for with INPUT_FILES. It may be NULL. */
	void (*add_file)(void *context, const char *path, struct cursor content);
	struct table_numbers *tables;
	void *context;
	/* A process of the recorded command has run a guest, though it may have no sample. It may be NULL. */
	void (*add_vm)(void *context, int32_t pid, uint64_t time_ns);
	/* For kvmprof ps. The log is not printable. It may be NULL. */
	void (*add_health)(void *context, int32_t pid, enum guest_health health, const char *log);
};

/* What perf does not say of a guest's sample. */
struct sample_mark {
	bool is_found;
	bool is_nested; /* It is of a guest of that guest's. */
	uint64_t host_ip; /* Unless it is 0, the host was there, in the interrupt that had ended the guest's
			     run, or in KVM's own work. */
	struct cursor
		host_callers; /* The rest of its call chain, if that is known. Valid until the next mark. */
};

struct guest_source {
	const struct guest_source_methods *methods;
	bool gives_stacks, marks_nested, counts_exits;
	const char *no_events; /* Why guests can have no verdict, or NULL. */
	int fd; /* Becomes readable when collect() should not wait for its turn. Or -1. */
	uint64_t due_ns; /* When collect() is due in any case, or 0. */
};

struct guest_source_methods {
	/* Before sampling starts, for each descriptor of each event. */
	struct error *(*attach)(struct guest_source *source, const struct event *event, int fd, uint32_t cpu);
	/* After that, if some events are counted. */
	void (*plan_counting)(struct guest_source *source, const struct event_list *events,
			      const struct traces *traces);
	/* Right after sampling has started, and stopped. */
	void (*set_running)(struct guest_source *source, bool running);
	/* From now on one sample in so many is taken, of all but tracepoints. Only with marks_nested. */
	void (*thin)(struct guest_source *source, uint32_t one_in);
	/* The hypervisor @pid runs a VM that is recorded, from @time_ns on. */
	void (*add_vm)(struct guest_source *source, int32_t pid, uint64_t time_ns);
	/* A process that may end before its maps can be read has mapped code. */
	void (*add_map)(struct guest_source *source, const struct map_record *map);
	/* Such a process has made another, with the same maps. */
	void (*add_fork)(struct guest_source *source, int32_t parent_pid, int32_t pid);
	/* The kernel had no room for some records on this CPU. */
	void (*add_loss)(struct guest_source *source, uint32_t cpu);
	/* It is asked of each guest's sample, in order. */
	struct sample_mark (*take_mark)(struct guest_source *source, const struct record *sample);
	/*
	 * Is shown each sample of a recorded guest. With @bytes, the sample is to be stored with a chain, and
	 * is the source's to give to the sink. Returns false if it is not taken.
	 */
	bool (*add_sample)(struct guest_source *source, const struct record *sample, bool is_nested,
			   const uint8_t *bytes);
	/* Is shown each recorded sample of the host's that has a call chain, and each change of a name. */
	void (*add_host_record)(struct guest_source *source, const struct record *record);
	/* It follows each drain of perf's rings. Returns when the oldest unfinished sample was taken, or
	 * UINT64_MAX. */
	uint64_t (*collect)(struct guest_source *source, const struct guest_sink *sink);
	/* Whether each VM's kernel has been looked for and, once sampling has stopped, all is collected. */
	bool (*is_ready)(struct guest_source *source);
	/* After sampling: stops waiting for guests' disks or, if none is waited for, for anything. */
	void (*give_up)(struct guest_source *source);
	/*
	 * The file is finished. The recorder may yet wait long for its command, so all that can be is
	 * freed.
	 */
	void (*close)(struct guest_source *source);
};
