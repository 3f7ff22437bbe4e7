/* Splits a text file into lines of words, however a terminal or an editor has spaced and ended them. */
#pragma once

#include "host/base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum {
	MAX_WORDS = 8
};

struct text_lines {
	char *text, *next; /* Owned, and cut up in place. */
	size_t number; /* Of the current line, from 1. */
	size_t word_count; /* At most MAX_WORDS; later words are dropped. */
	char *words[MAX_WORDS];
	size_t last_word; /* Unless it is 0, the word of this number, from 1, takes the rest of its line. */
};

/* Reads all of @fd. Refuses what is not text, saying what it is. */
struct error *text_lines_init(struct text_lines *lines, int fd);
/* The same for a copy of @bytes. */
struct error *text_lines_init_bytes(struct text_lines *lines, GBytes *bytes);
void text_lines_deinit(struct text_lines *lines);

/* Steps to the next line that is not blank. */
bool text_lines_next(struct text_lines *lines);
/* After the last step: fails if they stopped at the limit on lines, and not at the end. */
struct error *text_lines_check_count(const struct text_lines *lines);

/* A whole word of hexadecimal digits, with or without 0x. */
bool word_parse_hex(const char *word, uint64_t *ret);
