/* Machine instructions, decoded by capstone. That takes milliseconds to load, and few reports need it. */
#pragma once

#include "host/arch/instructions.h"
#include "host/base/error.h"

struct decoder;

/* @machine is an ELF header's e_machine, or an architecture's elf_machine. */
struct error *decoder_create(unsigned machine, struct decoder **ret);
void decoder_destroy(struct decoder *decoder);
DEFINE_RELEASE(decoder)

/* Steps over the instruction at @code. Returns its size, or 0 if there is no whole and valid one. */
size_t decoder_step(struct decoder *decoder, struct cursor *code);

/* Instead of AT&T's syntax, on an architecture that has both. */
void decoder_use_intel_syntax(struct decoder *decoder);
/* decoder_step() with the whole instruction, which lies at @address. */
struct instruction decoder_read(struct decoder *decoder, struct cursor *code, uint64_t address);
