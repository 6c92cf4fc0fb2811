// The words that a tracepoint's format gives to the values of its fields. Its `print fmt` is C, with calls such as
//     __print_flags(REC->flags, "|", { (1U << 0), "SPIN" }, { (1U << 1), "READ" })
// Only those calls are read. libtraceevent's parser for the whole line is not safe on damaged text.
#pragma once

#include "base/cursor.h"
#include "base/text.h"

struct flag_word {
    uint64_t value;
    const char *word;
};

struct flag_words {
    const char *field;
    uint64_t mask;         // of the bits that the words describe
    const char *separator; // NULL if a word stands for a whole value, not for bits
    const char *none;      // the word for no bits, or NULL
    const struct flag_word *items;
    size_t count;
    const struct flag_words *next; // of another field
};

// A list in the pool; NULL if no field has words.
const struct flag_words *flag_words_parse(struct pool *pool, const char *print_format);
const struct flag_words *flag_words_of_field(const struct flag_words *list, const char *field);
// Appends the words as the kernel prints them: what has no word is in hexadecimal.
void flag_words_spell(const struct flag_words *words, uint64_t value, struct text *text);
