#include "host/analysis/annotation.h"

#include "host/analysis/annotation_lines.h"

static const struct hot_spot *spot_at(const struct annotation *annotation, size_t index)
{
	return &g_array_index(annotation->function->spots, struct hot_spot, index);
}

static uint64_t last_offset(const struct annotation *annotation)
{
	return spot_at(annotation, annotation->function->spots->len - 1)->offset;
}

static void add_note(struct annotation *annotation, const char *note)
{
	g_ptr_array_add(annotation->notes, (void *)note);
}

static struct annotated_row decode_row(const struct function_code *code, struct decoder *decoder,
				       uint64_t offset)
{
	struct cursor bytes = cursor_make(code->bytes + offset, code->known - offset, false);
	struct annotated_row row = { offset,
				     .instruction = decoder_read(decoder, &bytes, code->address + offset) };
	struct instruction *instruction = &row.instruction;

	row.size = instruction->size;
	if (instruction->mnemonic) {
		instruction->mnemonic = names_format(code->names, "%s", instruction->mnemonic);
		instruction->operands = names_format(code->names, "%s", instruction->operands);
	}
	row.target = instruction->has_target
			     ? function_code_name(code, instruction->target, instruction->is_branch)
			     : NULL;
	return row;
}

/*
 * After bytes that cannot be decoded, variable-length instructions could be read in several ways. So decoding
 * goes on only where one is known to start: at a counted address, or at the target of a branch.
 */
static GArray *decode_rows(const struct annotation *annotation, struct decoder *decoder)
{
	const struct function_code *code = &annotation->code;
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct annotated_row));
	size_t end = MIN(code->known, code->size ? code->size : last_offset(annotation) + 1);
	g_autofree bool *starts = g_new0(bool, end + 1);

	for (size_t i = 0; i < annotation->function->spots->len; i++)
		starts[MIN(spot_at(annotation, i)->offset, end)] = true;
	starts[end] = true;
	for (size_t offset = 0; offset < end;) {
		struct annotated_row row = decode_row(code, decoder, offset);
		if (row.instruction.is_branch)
			starts[MIN(row.instruction.target - code->address, end)] = true;
		if (!row.size) {
			for (row.size = 1; !starts[offset + row.size];)
				row.size++;
		}
		g_array_append_val(rows, row);
		offset += row.size;
	}
	return rows;
}

/* kallsyms gives no sizes, so a function reaches to the next one. */
static void drop_padding(const struct annotation *annotation, GArray *rows)
{
	while (rows->len) {
		const struct annotated_row *row = &g_array_index(rows, struct annotated_row, rows->len - 1);
		const char *mnemonic = row->instruction.mnemonic;
		if (row->offset <= last_offset(annotation) || !mnemonic ||
		    !(g_str_has_prefix(mnemonic, "nop") || g_str_equal(mnemonic, "int3")))
			return;
		g_array_set_size(rows, rows->len - 1);
	}
}

struct fit {
	size_t addresses; /* That have samples or exits. */
	size_t inside, beyond; /* Those of them in the middle of an instruction, and past the last one. */
};

/* Makes the annotation's rows of the @decoded ones, and one more for each counted address that has none. */
static struct fit place_counts(struct annotation *annotation, const GArray *decoded)
{
	const struct annotated_row *rows = (const struct annotated_row *)decoded->data;
	size_t spot = 0, spots = annotation->function->spots->len;
	uint64_t decoded_end = 0;
	struct fit fit = { 0 };

	g_array_set_size(annotation->rows, 0);
	for (size_t next = 0; next < decoded->len || spot < spots;) {
		struct annotated_row row = { 0 };
		if (next < decoded->len &&
		    (spot == spots || rows[next].offset <= spot_at(annotation, spot)->offset)) {
			row = rows[next++];
			decoded_end = row.offset + row.size;
		} else {
			row.offset = spot_at(annotation, spot)->offset;
			++*(row.offset < decoded_end ? &fit.inside : &fit.beyond);
		}
		fit.addresses += spot < spots && spot_at(annotation, spot)->offset == row.offset;
		for (; spot < spots && spot_at(annotation, spot)->offset == row.offset; spot++) {
			tally_add(&row.tally, spot_at(annotation, spot)->tally);
			if (spot_at(annotation, spot)->reason && !row.exit_kinds++)
				row.exits = spot_at(annotation, spot);
		}
		g_array_append_val(annotation->rows, row);
	}
	return fit;
}

static void note_doubts(struct annotation *annotation, struct fit fit)
{
	const struct function_code *code = &annotation->code;

	if (code->origin == CODE_IMAGE)
		add_note(annotation, "This is the code as it was built. A running kernel has patched and "
				     "relocated some instructions");
	if (fit.inside)
		add_note(annotation, names_format(code->names,
						  "%zu of the %zu counted addresses lie inside an "
						  "instruction, so other code ran there",
						  fit.inside, fit.addresses));
	if (fit.beyond || code->known < code->size)
		add_note(annotation, "Only the first part of the function's code could be had");
	else if (!code->size)
		add_note(
			annotation,
			"The file does not say where the function ends, so it is shown up to its last count");
}

/* Returns why the function could not be disassembled, or NULL. */
static const char *disassemble(struct annotation *annotation, const struct annotator *annotator)
{
	const struct function_code *code = &annotation->code;
	SCOPED(decoder_release) struct decoder *decoder = NULL;
	SCOPED(error_release)
	struct error *err = code->problem ? NULL : decoder_create(code->elf_machine, &decoder);

	if (!decoder)
		return err ? names_format(code->names, "%s", error_message(err)) : code->problem;
	if (annotator->intel_syntax)
		decoder_use_intel_syntax(decoder);
	g_autoptr(GArray) decoded = decode_rows(annotation, decoder);
	if (code->layout)
		drop_padding(annotation, decoded);
	struct fit fit = place_counts(annotation, decoded);
	if (fit.inside * 2 > fit.addresses)
		return names_format(code->names,
				    "%zu of the %zu counted addresses lie inside an instruction, so this is "
				    "not the code that ran. It was patched, or is another build",
				    fit.inside, fit.addresses);
	note_doubts(annotation, fit);
	return NULL;
}

void annotation_init(struct annotation *annotation, const struct annotator *annotator,
		     const struct hot_function *function)
{
	struct function_code *code = &annotation->code;

	*annotation = (struct annotation){
		.function = function,
		.rows = g_array_new(FALSE, FALSE, sizeof(struct annotated_row)),
		.lines = g_ptr_array_new_with_free_func(g_free),
		.notes = g_ptr_array_new(),
	};
	function_code_init(code, annotator->pipeline->names, &annotator->pipeline->locations,
			   function->location, last_offset(annotation));
	code->problem = disassemble(annotation, annotator);
	if (code->problem) {
		g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct annotated_row));
		/* If the file's code does not fit the samples, its line table cannot be trusted either. */
		if (annotation->rows->len)
			code->binary = NULL;
		code->origin = CODE_NONE;
		place_counts(annotation, none);
		add_note(annotation, names_format(code->names, "No instructions: %s", code->problem));
	}
	if (annotator->sources)
		annotation_add_lines(annotation, annotator->sources);
}

void annotation_deinit(struct annotation *annotation)
{
	function_code_deinit(&annotation->code);
	g_array_unref(annotation->rows);
	g_ptr_array_unref(annotation->lines);
	g_ptr_array_unref(annotation->notes);
}

char *annotation_bytes(const struct annotation *annotation, const struct annotated_row *row)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < row->size; i++)
		g_string_append_printf(text, "%s%02x", i ? " " : "", annotation->code.bytes[row->offset + i]);
	return g_string_free(text, FALSE);
}

char *annotation_instruction(const struct annotated_row *row)
{
	const struct instruction *instruction = &row->instruction;

	return instruction->mnemonic
		       ? g_strchomp(g_strconcat(instruction->mnemonic, " ", instruction->operands, NULL))
		       : NULL;
}
