/*
 * What a VM's worker and the recorder say to each other, over one socket. The worker asks, and the recorder
 * answers. All that the worker learns is in those answers, so they can be saved and played again.
 */
#pragma once

#include "host/base/build_id.h"
#include "host/stacks/guest_health.h"

#include <stdint.h>

#define WORKER_FLAG "--worker"
#define WORKER_MEMORY_LIMIT (UINT64_C(1) << 30)

enum {
	WORKER_SOCKET = 3,
	WORKER_SPOOL, /* A nameless file, for the stacks that wait for a disk. */
	MAX_REQUEST_SIZE = 64 << 20,
	MAX_FINDINGS_SIZE = 16 << 20,
};

/* Each with its arguments, its payload if it has one, and after "->" its answer. */
enum request_kind {
	ASK_OPTIONS, /* -> struct worker_options */
	ASK_INPUTS, /* Whether not to wait; how many stacks wait for the disks -> messages of enum input_kind
		     */
	ASK_RAM_SLOTS, /* -> a struct ram_slot for each of KVM's slots that is RAM */
	ASK_RAM_BLOCKS, /* -> a struct ram_slot for each block of the hypervisor's memory that may be RAM */
	ASK_RAM, /* hva; size -> u32 enum ram_state, the bytes */
	ASK_RAM_PIECES, /* A size; a u64 hva for each piece -> their bytes in order, or zeros */
	ASK_VM_EXISTS, /* -> fails once the hypervisor has closed its VM */
	ASK_FILE_SOURCE, /* enum file_origin -> its label, or nothing if this guest has no such source */
	ASK_FILE, /* enum file_origin; a path -> a descriptor */
	ASK_DOWNLOAD, /* Whether for debug information; a build id -> a descriptor */
	ASK_AGENT_OPEN, /* A path -> the agent's answer, like the next two */
	ASK_AGENT_READ, /* A handle */
	ASK_AGENT_CLOSE, /* A handle */
	ASK_HYPERVISOR_MAPS, /* -> a struct hypervisor_map for each executable map of a file */
	ASK_HYPERVISOR_FILE, /* A map's start -> a descriptor */
	ASK_GUEST_ELFS, /* -> a u32 index for each ELF file that the guest may be */
	ASK_GUEST_ELF, /* Such an index -> a descriptor */
	TELL_RESULTS, /* Messages of enum result_kind. It has no answer. */
	ASK_PAGING, /* -> struct vcpu_paging */
	ASK_FINDINGS, /* -> what was last kept for this VM */
	ASK_TO_KEEP, /* Bytes for the next worker of this VM */
};

struct request_header {
	uint32_t kind, size;
	uint64_t arguments[2];
};

/* The payload of a failure is its message. */
struct answer_header {
	uint32_t size;
	uint16_t has_failed, code;
	uint64_t time_ns; /* The worker's only clock. */
};

struct worker_options {
	uint64_t since_ns; /* From when the VM is recorded. */
	uint8_t wants_stacks, wants_variables;
	uint8_t wants_threads, wants_waits; /* For INPUT_THREADS and INPUT_WAITS. */
	uint8_t wants_devices;
	uint8_t may_read_memory, may_ask_agent, may_download;
	uint8_t is_domain; /* Of libvirt's. */
	uint8_t disks_are_given;
	uint8_t is_live; /* A file on the disks fails with EAGAIN until it has been fetched in the background.
			  */
	uint8_t mode_is_stale; /* See host/arch. */
	uint8_t keeps_findings;
	/* Where the symbols that flags give put the kernel's text. An image's, which are of no boot, have
	 * only the first. */
	uint64_t has_given_kernel, given_stext, given_end;
	uint64_t has_elf_address, elf_address; /* By --guest-elf. */
};

enum file_origin {
	FILES_GUESTMOUNT,
	FILES_BUILD_ID_CACHE,
	FILES_HOST, /* Its programs and libraries that anyone may read. */
	FILES_DISK_COPIES, /* As an earlier run fetched them. */
	FILES_DISKS,
	FILE_ORIGINS,
};

struct hypervisor_map {
	uint64_t start, size, file_off;
	uint64_t file_id; /* The same for the maps of one file. */
	struct build_id build_id; /* If it is known. */
};

/* Inputs and results are series of messages. Each is this header and its payload, padded to 8 bytes. */
struct message_header {
	uint32_t kind, size;
	uint64_t time_ns;
};

enum input_kind {
	INPUT_CAPTURE, /* struct capture, with its bytes. One at an exit is owed a RESULT_EXIT_CHAIN, unless
			  it is CAPTURE_NOTABLE. */
	INPUT_SAMPLE, /* struct guest_sample */
	INPUT_POLL, /* Look for a kernel, or for changes to it. */
	INPUT_END, /* No more samples will come. */
	INPUT_DISKS, /* The disks may be read, until no stack waits for them. */
	INPUT_CODE, /* A struct code_request for each function to be saved. */
	INPUT_FILES, /* Give the kernel's files, as the guest would show them. */
	INPUT_WAITS, /* Look at the threads that wait. INPUT_END brings the last look. */
	INPUT_THREADS, /* A u32, 1 for user stacks too: give a RESULT_WAIT for each thread, and a
			  RESULT_HEALTH. */
};

struct guest_sample {
	uint64_t ip;
	uint32_t cpu, tid;
	uint16_t cpumode;
	uint16_t wants_chain; /* It is owed a RESULT_CHAIN. */
	uint16_t is_nested;
	uint16_t follows_loss; /* Samples before it on its CPU may be missing, though their captures came. */
};

struct code_request {
	uint64_t address;
	uint32_t size, is_in_module;
};

enum result_kind {
	RESULT_CHAIN, /* struct chain_result, then the words. They come in the order of their samples. */
	RESULT_EXIT_CHAIN,
	RESULT_NOTE, /* u32 kind, then its payload. Its numbers are the worker's own, and count from 1. */
	RESULT_SETTINGS, /* struct guest_settings, then each struct cpu_area; nothing if the kernel has gone
			  */
	RESULT_WARNING, /* A string. */
	RESULT_LIMIT, /* A string: what its samples will lack for want of something in its kernel. */
	RESULT_BACKLOG_DROP,
	RESULT_COMPARISON, /* struct sp_comparison */
	RESULT_FILE, /* A path as a string, then the content. */
	RESULT_GUEST_ELF, /* The u32 index of the file that the guest is, then its note's payload with no
			     path. */
	RESULT_WAIT, /* struct wait_result, then the words of its chain. */
	RESULT_HEALTH, /* A u32 enum guest_health, then the end of the kernel's log as a string. */
};

struct wait_result {
	uint64_t period_ns, details; /* See host/perfdata/guest_waits.h. */
	uint64_t has_woken;
};

/* A kernel that has work, and no tick for so long, has stopped. */
#define STILL_CLOCK_NS UINT64_C(250000000)

struct chain_result {
	uint16_t cpumode;
	uint16_t is_test_program;
	uint32_t drop_cause; /* Or 0. */
};

/* Stacks that were recovered without the stack pointer, against those that were unwound with it. */
struct sp_comparison {
	struct sp_verdicts {
		uint64_t equal, cut, wrong;
	} kernel, user;
};
